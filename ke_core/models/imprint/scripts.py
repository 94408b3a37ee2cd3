"""The built-in dialogues of any KB's reader: facts, follow-ups, searches and steps along links."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from ke_core.kb.tables import Tables, links_of
from ke_core.models.imprint.blueprint import NAME, Answer, Blank, Blueprint, Column, Piece, Script
from ke_core.templates import wordings

NONE_FOUND = "Sorry, I found none."
NOT_ON_RECORD = "That is not on record."
SHARES = {"fact": 30, "follow-up": 12, "pair": 5, "search": 16, "link": 8, "small talk": 2}
VARIATIONS = 4
"""How often each wording is combined with other columns and wordings."""
FOLLOW_UP_NAMES = ["And <name>?", "What about <name>?", "How about <name>?", "Same for <name>, please."]
TWO_CONDITIONS = [
    "Which one has the <column> <value> and the <other>?",
    "Find me something whose <column> is <value>, with the <other>.",
    "<column> <value>, <other>",
    "Do you have anything with <value> as the <column> and the <other>?",
]
ALONG_A_LINK = [
    "What is the <column> of <name>'s <link>?",
    "Tell me the <column> of the <link> of <name>.",
    "<name> <link> <column>",
    "For the <link> of <name>, what is the <column>?",
]
SMALL_TALK = {
    "Hello! What would you like to know?": ["Hello", "Hi!", "hey there", "Good morning."],
    "You're welcome.": ["Thanks!", "Thank you", "ok thanks", "Great, cheers."],
    "Goodbye.": ["Bye", "Goodbye!", "See you"],
}


def empty_blueprint(kb: Tables) -> Blueprint:
    """The KB's schema, with no scripts yet."""
    blueprint = Blueprint([Column("", "name", "name")], {})
    for table in kb:
        links = {column: other.name for column, other in links_of(table, kb)}
        columns = [Column(name, label, table.kind(name), links.get(name)) for name, label in table.labels.items()]
        blueprint.columns += [column for column in columns if column not in blueprint.columns]
        blueprint.tables[table.name] = list(map(blueprint.columns.index, columns))
    return blueprint


class Phrases:
    """Requests and replies about one table, as pieces of a script."""

    def __init__(self, blueprint: Blueprint, table: str) -> None:
        self._blueprint, self._table = blueprint, table

    def typed_name(self, ref: str) -> Blank:
        return Blank(ref, self._blueprint.name_features(self._table))

    def typed_value(self, ref: str, column: int) -> Blank:
        return Blank(ref, self._blueprint.value_features(column))

    def found(self, ref: str, wants: list[tuple[int, str | None]], otherwise: str = NONE_FOUND) -> Blank:
        answer = self._blueprint.number_of(Answer("name", self._table))
        return replace(self.typed_name(ref), answer=answer, wants=wants, otherwise=otherwise)

    def echo(self, ref: str) -> Blank:
        return self.found(ref, [(NAME, ref)], otherwise="")

    def value(self, ref: str, column: int, subject: str, forms: list[str], otherwise: str = wordings.NO_VALUE) -> Blank:
        answer = self._blueprint.number_of(Answer("value", column=column, forms=forms))
        return replace(self.typed_value(ref, column), answer=answer, subject=subject, otherwise=otherwise)

    def fact(self, column: int, name: str, ref: str = "") -> list[Piece]:
        """The reply that gives a row's value in a column."""
        if self._blueprint.columns[column].kind != "yes_no":
            value = self.value(ref or f"{name}-{column}", column, name, [])
            return self.say(wordings.ANSWERS[0], column, name=self.echo(name), value=value)
        answer = self._blueprint.number_of(Answer("verdict", column=column))
        history = self.say("Yes, it <trait>.", column)
        return [Blank("", self._blueprint.reply_features, answer, name, otherwise=NOT_ON_RECORD, as_history=history)]

    def offer(self, ref: str, wants: list[tuple[int, str | None]]) -> list[Piece]:
        """The name comes first, since only there can the reply still turn into a denial. Its values are its row's."""
        pieces: list[Piece] = [self.found(ref, wants)]
        for place, (column, _) in enumerate(wants):
            pieces += [" and"] if place else []
            if self._blueprint.columns[column].kind == "yes_no":
                pieces += self.say(" <trait>", column)
            else:
                pieces += self.say(
                    " has the <column> <value>", column, value=self.value(f"{ref}-{column}", column, ref, [])
                )
        return [*pieces, "."]

    def say(self, wording: str, column: int, **blanks: Piece) -> list[Piece]:
        marks = {role: f"\0{role}\0" for role in ("name", "value")}
        marked = re.sub(r"<(other|link)>", "\0\\1\0", wording)
        parts = wordings.word_for(marked, self._blueprint.columns[column].label, **marks).split("\0")
        return [blanks.get(part, "it") if place % 2 else part for place, part in enumerate(parts) if part]


def built_in_scripts(blueprint: Blueprint) -> list[Script]:
    groups: dict[str, list[Script]] = {group: [] for group in SHARES}
    for table in blueprint.tables:
        for group, turns in _dialogues(blueprint, table):
            groups[group].append(Script(turns))
    groups["small talk"] = [
        Script([[request], [reply]]) for reply, requests in SMALL_TALK.items() for request in requests
    ]
    return [
        replace(script, weight=SHARES[group] / len(scripts)) for group, scripts in groups.items() for script in scripts
    ]


def _dialogues(blueprint: Blueprint, table: str) -> Iterator[tuple[str, list[list[Piece]]]]:
    phrases, columns, rng = Phrases(blueprint, table), blueprint.tables[table], random.Random(0)
    name = phrases.typed_name("row")

    def is_yes_no(column: int) -> bool:
        return blueprint.columns[column].kind == "yes_no"

    def follow_up(column: int, subject: str = "row", about: Phrases = phrases) -> list[list[Piece]]:
        wording = rng.choice(wordings.YES_NO_FOLLOW_UPS if is_yes_no(column) else wordings.FOLLOW_UPS)
        return [about.say(wording, column), about.fact(column, subject)]

    for column in columns:
        questions = wordings.YES_NO_TRAINING if is_yes_no(column) else wordings.TRAINING
        for place in range(len(wordings.TRAINING)):
            exchange = [phrases.say(questions[place % len(questions)], column, name=name), phrases.fact(column, "row")]
            yield "fact", exchange
            other = rng.choice(columns)
            if place % 4:
                yield "follow-up", exchange + follow_up(other)
            else:
                request = phrases.say(rng.choice(FOLLOW_UP_NAMES), column, name=phrases.typed_name("next"))
                yield "follow-up", [*exchange, request, phrases.fact(column, "next")]
            if other != column and not (is_yes_no(column) or is_yes_no(other)):
                both = questions[place].replace("<column>", "<column> and <other>")
                request = phrases.say(both, column, name=name, other=blueprint.columns[other].label)
                yield "pair", [request, [*exchange[1], " ", *phrases.fact(other, "row")]]
        for turns in _searches(blueprint, phrases, columns, column, rng):
            yield "search", turns + (follow_up(rng.choice(columns), "found") if rng.random() < 0.3 else [])
        if link := blueprint.columns[column].link:
            linked, step = Phrases(blueprint, link), phrases.fact(column, "row", "linked")
            for far in blueprint.tables[link]:
                for wording in [] if is_yes_no(far) else ALONG_A_LINK:
                    request = phrases.say(wording, far, name=name, link=blueprint.columns[column].label)
                    yield "link", [request, [*step, " ", *linked.fact(far, "linked")]]
                if far not in columns:  # Else "its" would mean the first row's.
                    asked = phrases.say(rng.choice(questions), column, name=name)
                    yield "link", [asked, step, *follow_up(far, "linked", linked)]


def _searches(
    blueprint: Blueprint, phrases: Phrases, columns: list[int], column: int, rng: random.Random
) -> Iterator[list[list[Piece]]]:
    kind, value = blueprint.columns[column].kind, phrases.typed_value("wanted", column)
    choices = {"yes_no": wordings.YES_NO_SEARCHES, "list": wordings.LIST_SEARCHES, "text": []}.get(
        kind, wordings.SEARCHES
    )
    wish = (column, None if kind == "yes_no" else "wanted")
    for wording in choices * VARIATIONS:
        yield [phrases.say(wording, column, value=value), phrases.offer("found", [wish])]
    others = [other for other in columns if other != column and blueprint.columns[other].kind not in ("yes_no", "text")]
    for wording in TWO_CONDITIONS * VARIATIONS if others and kind not in ("yes_no", "text") else []:
        other = rng.choice(others)
        head, _, tail = wording.partition("<other>")
        second = phrases.say(f"<column> <value>{tail}", other, value=phrases.typed_value("also", other))
        yield [phrases.say(head, column, value=value) + second, phrases.offer("found", [wish, (other, "also")])]
