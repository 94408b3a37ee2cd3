"""Every reply that an imprinted model can give, as steps between places.

A value is always read from the row that was found before it, and a search repeats what it searched by. So a request
that the reader misunderstands gets a true answer to another question.

Each method is given the steps that follow its part of a reply, and returns the steps that begin it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from ke_core.models.imprint.trained.blueprint import (
    BOUNDS,
    LOWER_BOUNDS,
    NAME,
    SPANS,
    WHOLE,
    Blueprint,
    Derivation,
    Place,
    Slot,
    Step,
    faq_plan,
)
from ke_core.templates import wordings

MAX_LISTED, MAX_DESCRIBED, MAX_STEPS = 10, 8, 128
NO_NAME = "Please give me a name that I know."
DECLINES = {
    "name": wordings.UNKNOWN_NAME,
    "fact": "Sorry, that is not on record.",
    "search": "Sorry, I found none like that. I can search by {labels}.",
    "subject": "Sorry, I can't help with that.",
}
WORDS_FOR_DATES = {
    "under": "before",
    "at most": "up to",
    "over": "after",
    "at least": "from",
    "lowest": "earliest",
    "highest": "latest",
}

Steps = list[Step]
Phrase = list[str | Slot]
Part = Callable[[Steps], Steps]
OptionalPart = tuple[list[dict[str, bool]], str, str, Part]
"""The needs of which any one makes it due, its lead as the first part, its lead as a later one, and the part."""


@dataclass
class Voice:
    """What the owner and the example dialogues say in place of the built-in words."""

    declines: dict[str, str]
    talk: dict[str, str]
    facts: dict[int, Phrase] = field(default_factory=dict)
    descriptions: list[Phrase] = field(default_factory=list)
    offers: dict[str, Phrase] = field(default_factory=dict)
    results: dict[str, list[Derivation]] = field(default_factory=dict)


def say(text: str, steps: Steps) -> Steps:
    return [replace(step, text=text + step.text) for step in steps]


def when(needs: Mapping[str, bool], steps: Steps) -> Steps:
    return [replace(step, needs={**needs, **step.needs}) for step in steps if not _contradict(needs, step.needs)]


def when_any(conditions: Iterable[str], steps: Steps) -> Steps:
    return [step for condition in conditions for step in when({condition: True}, steps)]


def _contradict(first: Mapping[str, bool], second: Mapping[str, bool]) -> bool:
    return any(second.get(condition, truth) != truth for condition, truth in first.items())


def columns_in(phrase: Phrase) -> set[int]:
    return {piece.column for piece in phrase if isinstance(piece, Slot)} - {NAME}


class Replies:
    def __init__(self, blueprint: Blueprint, voice: Voice) -> None:
        self._blueprint, self._columns, self._voice = blueprint, blueprint.columns, voice
        self._slot_numbers: dict[str, int] = {}
        self._end = self._place(Slot("end"))
        self._stop = say(".", self._end)
        self._bounds = BOUNDS if blueprint.ordered else ()
        self._declined = {kind: say(text, self._end) for kind, text in voice.declines.items()}

    def add_plans(self) -> None:
        plans = {f"decline {kind}": self._declined[kind] for kind in ("fact", "search", "subject")}
        plans |= {plan: say(text, self._end) for plan, text in self._voice.talk.items()}
        plans |= self._about_the_kb()
        for plan, derivations in self._voice.results.items():
            plans[plan] = self._result(derivations)
        self._blueprint.plans = {plan: self._only_one_of(steps) for plan, steps in plans.items()}
        self._blueprint.declines = [*self._voice.declines.values(), NO_NAME, self._voice.talk["talk_vague"]]

    def _about_the_kb(self) -> dict[str, Steps]:
        plans = self._facts() | self._links()
        plans["about"] = self._named(self._description(self._second(self._description(self._end)) + self._end))
        for table in self._blueprint.tables:
            plans |= self._answers(table) if table in self._blueprint.faqs else self._searches(table)
        return plans

    def _answers(self, table: str) -> dict[str, Steps]:
        lacking, (column,) = self._declined["fact"], self._blueprint.tables[table]
        whole = self._place(Slot("value", column=column, forms=[WHOLE]), ["cells"], self._end, lacking)
        return {f"fact {column}": self._named(whole)} | {
            faq_plan(table, question): self._place(Slot("answer", table, forms=[question]), [], self._end, lacking)
            for question in self._blueprint.faqs[table]
        }

    def _place(
        self, slot: Slot | None, gates: Sequence[str] = (), then: Steps | None = None, otherwise: Steps | None = None
    ) -> Steps:
        slots, places = self._blueprint.slots, self._blueprint.places
        if slot and self._slot_numbers.setdefault(repr(slot), len(slots)) == len(slots):
            slots.append(slot)
        otherwise = self._only_one_of(otherwise or []) if slot else otherwise
        places.append(Place(self._slot_numbers.get(repr(slot)), list(gates), then or [], otherwise or []))
        return [Step("", {}, len(places) - 1)]

    def _pause(self, steps: Steps) -> Steps:
        return self._place(None, otherwise=steps)

    def _only_one_of(self, steps: Steps) -> Steps:
        """Where steps compete with other tokens, their order among themselves would be lost in rounding."""
        are_exclusive = all(_contradict(first.needs, second.needs) for first, second in combinations(steps, 2))
        return steps if are_exclusive else self._pause(steps)

    def _row(self, gates: Sequence[str], then: Steps, otherwise: Steps | None = None) -> Steps:
        return self._place(Slot("row"), gates, then, otherwise)

    def _phrase(self, phrase: Phrase, rest: Steps) -> Steps:
        for piece in reversed(phrase):
            if isinstance(piece, str):
                rest = say(piece, rest)
            else:
                lacking = say(wordings.NO_VALUE, rest) if piece.column != NAME else None
                rest = self._place(piece, ["cells"], rest, lacking)
        return rest

    def _own_phrase(self, phrase: Phrase | None, rest: Steps) -> Steps:
        filled = {f"empty {column}": False for column in sorted(columns_in(phrase or []))}
        return when(filled, self._phrase(phrase, rest)) if phrase else []

    def _worded(self, wording: str, column: int, rest: Steps) -> Steps:
        slots = {"name": Slot("value"), "value": Slot("value", column=column)}
        parts = self._words(wording, column).split("\0")
        return self._phrase([slots[part] if place % 2 else part for place, part in enumerate(parts)], rest)

    def _words(self, wording: str, column: int) -> str:
        return wordings.word_for(wording, self._columns[column].label, "\0name\0", "\0value\0")

    def _chain(self, parts: Sequence[OptionalPart], rest: Steps, bare: str = "") -> Steps:
        """Each part that is due, or else the text `bare`."""
        first, later = say(bare, rest), rest
        for alternatives, first_lead, later_lead, part in reversed(parts):
            # A part that is only words repeats all that follows it, which would double with each column.
            later = self._pause(later) if len(later) > MAX_STEPS else later
            steps = part(later)
            first = [step for needs in alternatives for step in when(needs, say(first_lead, steps))] + first
            later = [step for needs in alternatives for step in when(needs, say(later_lead, steps))] + later
        return first

    # A row that the request names.

    def _named(self, rest: Steps) -> Steps:
        unknown = self._declined["name"]
        by_token = when({"name": True}, self._row(["by name", "first name"], rest, unknown))
        which = when({"several": True}, self._worded("Which one do you mean: <name>?", NAME, self._end))
        near = when({"far": False}, which + rest)
        by_letters = when({"plain name": False}, by_token) + unknown
        for number, (*_, names) in reversed(list(enumerate(SPANS))):
            gates = ["by letters", f"span {number}"]
            check = self._place(None, [*gates, f"checks {number}"], None, near + by_letters)
            by_letters = self._row(list(dict.fromkeys([*gates, names])), check)
        # A film may be called Up. In "look up Bldhand", other words look more like the name.
        cases = [
            ({"name": True, "plain name": False}, by_token),
            ({"name": True, "plain name": True, "tagged": False}, by_token),
            ({"name": True, "plain name": True, "tagged": True}, by_letters),
            ({"name": False, "tagged": True}, by_letters),
            ({"name": False, "tagged": False}, say(NO_NAME, self._end)),
        ]
        exact = [step for needs, steps in cases for step in when(needs, steps)]
        return when({"loose": True}, by_letters) + when({"loose": False}, exact)

    def _second(self, rest: Steps) -> Steps:
        row = self._row(["by name", "second name"], rest, say("I don't know the other name.", self._end))
        return when({"second": True}, say(" ", row))

    def _fact(self, column: int, rest: Steps) -> Steps:
        if self._columns[column].kind != "yes_no":
            own = self._own_phrase(self._voice.facts.get(column), rest)
            return own + self._worded(wordings.ANSWERS[0], column, rest)
        cases = {
            f"is yes {column}": "Yes, <claim>.",
            f"is no {column}": "No, <name> <denial>.",
            f"empty {column}": wordings.YES_NO_NO_VALUE,
            f"is as typed {column}": wordings.YES_NO_ODD,
        }
        steps = [step for case, text in cases.items() for step in when({case: True}, self._worded(text, column, rest))]
        return steps + self._worded("That depends on which <name>: <value>.", column, rest)

    def _facts(self) -> dict[str, Steps]:
        plans, further = {}, self._end
        for column in reversed(self._blueprint.facts):
            fact = self._fact(column, self._second(self._fact(column, self._end)) + further)
            plans[f"fact {column}"] = self._named(self._verdict(column, fact) + fact)
            further = when({f"ask {column}": True}, say(" ", self._pause(self._fact(column, further)))) + further
        return plans

    def _verdict(self, column: int, fact: Steps) -> Steps:
        """Yes or no, where the request says what the value may be."""
        if not self._columns[column].is_typed:
            return []
        gates, needs = ["search", "last name", "lo", "hi"], {f"empty {column}": False, "second": False}
        roughly = self._row([*gates, "roughly"], fact, say("No. ", fact))
        check = self._row([*gates, "strictly"], say("Yes. ", fact), roughly)
        steps = when({f"want {column}": True} | dict.fromkeys(self._bounds, False), check)
        if self._columns[column].is_ordered:
            steps += when(
                {f"range {column}": True, f"unranked {column}": False} | {f"bad {bound}": False for bound in BOUNDS},
                when_any(BOUNDS, check),
            )
        return when(needs, steps)

    def _description(self, rest: Steps) -> Steps:
        described = {column for columns in self._blueprint.tables.values() for column in columns[:MAX_DESCRIBED]}
        parts = []
        for column in sorted(described, key=lambda column: (self._columns[column].kind == "yes_no", column)):
            if self._columns[column].kind == "yes_no":
                parts.append(([{f"is yes {column}": True}], " ", ". It ", self._part("<trait>", column)))
                parts.append(([{f"is no {column}": True}], " ", ". It ", self._part("<denial>", column)))
            else:
                parts.append(([{f"empty {column}": False}], " has ", ", ", self._part("the <column> <value>", column)))
        own = [step for phrase in self._voice.descriptions for step in self._own_phrase(phrase, rest)]
        return own + self._worded("<name>", NAME, self._chain(parts, say(".", rest), " has nothing on record"))

    def _part(self, wording: str, column: int) -> Part:
        return lambda rest: self._worded(wording, column, rest)

    def _links(self) -> dict[str, Steps]:
        plans = {}
        for column in self._blueprint.facts:
            for far in self._blueprint.tables.get(self._columns[column].link or "", []):
                onward = self._row(["by name", "last name"], say(" ", self._fact(far, self._end)), self._end)
                steps = self._fact(column, when({f"empty {column}": False}, onward) + self._end)
                plans[f"link {column} {far}"] = self._named(steps)
        return plans

    # Rows that fit conditions.

    def _conditions(self, column: int) -> list[str]:
        kind = self._columns[column]
        has = {"want": kind.is_typed, "avoid": kind.can_be_avoided, "range": kind.is_ordered}
        has |= dict.fromkeys(["yes", "no"], kind.kind == "yes_no")
        return [f"{condition} {column}" for condition, is_possible in has.items() if is_possible]

    def _traits(self, column: int, first: str, later: str) -> list[OptionalPart]:
        cases = {"yes": "<trait>", "no": "<denial>"} if self._columns[column].kind == "yes_no" else {}
        return [([{f"{case} {column}": True}], first, later, self._part(text, column)) for case, text in cases.items()]

    def _shown(self, table: str) -> Steps:
        """The row's name, and its own values in the columns that were searched."""
        parts = []
        for column in self._blueprint.tables[table]:
            needs = [{condition: True} for condition in self._conditions(column)]
            shown = (needs, ", with ", " and ", self._part("the <column> <value>", column))
            parts += self._traits(column, ", which ", ", and it ") or [shown]
        return self._worded("<name>", NAME, self._chain(parts, self._stop))

    def _searched(self, table: str, rest: Steps, lead: str = "", bare: str = "") -> Steps:
        """The conditions, as the request gave them."""
        parts = []
        for column in self._blueprint.tables[table]:
            parts += self._traits(column, f"{lead} where it ", " and it ")
            avoided = "that not among the <column>" if self._columns[column].kind == "list" else "another <column>"
            makers = {"want": self._wanted(column), "avoid": self._part(avoided, column), "range": self._range(column)}
            for use, part in makers.items():
                if f"{use} {column}" in self._conditions(column):
                    parts.append(([{f"{use} {column}": True}], f"{lead} with ", " and ", part))
        return self._chain(parts, rest, bare)

    def _wanted(self, column: int) -> Part:
        def part(rest: Steps) -> Steps:
            value = self._place(Slot("value", column=column), ["search"], rest, say("that you gave", rest))
            return say(self._words("the <column> ", column), value)

        return part

    def _range(self, column: int) -> Part:
        def number(bound: str) -> Part:
            gate = "lo" if bound in LOWER_BOUNDS else "hi"
            return lambda rest: self._place(Slot("number"), [gate], rest, say("that", rest))

        words = {bound: self._word_for(bound, column) for bound in BOUNDS}
        parts = [([{bound: True}], f" {word} ", f" and {word} ", number(bound)) for bound, word in words.items()]
        return lambda rest: say(self._words("the <column>", column), self._chain(parts, rest))

    def _word_for(self, word: str, column: int) -> str:
        return WORDS_FOR_DATES[word] if "has_dates" in self._columns[column].rules else word

    def _searches(self, table: str) -> dict[str, Steps]:
        columns, shown = self._blueprint.tables[table], self._shown(table)
        searched = self._searched(table, self._stop)
        unsure_of_none = when({"overreach": True}, self._declined["search"])
        none, nearest = unsure_of_none + say(wordings.NONE_FOUND, searched), say("The nearest that I found is ", shown)

        def find(then: Steps, otherwise: Steps, *gates: str) -> Steps:
            return self._row(["search", f"table {table}", "lo", "hi", *gates], then, otherwise)

        def find_or_nearest(then: Steps, otherwise: Steps, *gates: str) -> Steps:
            """Many distinct numbers share a bucket, and one that a bound cuts through is searched last."""
            roughly = when_any(self._bounds, find(nearest, otherwise, "roughly", *gates))
            return find(then, roughly + otherwise, "strictly", *gates)

        maybe = say(". There may be more", self._stop)
        unsure = when({"overreach": True}, maybe) + when_any(self._bounds, find(maybe, self._stop, "roughly", "unsaid"))
        ending = self._only_one_of(unsure + self._stop)
        listed = find(say(" and more", self._stop), ending, "strictly", "unsaid")
        for _ in range(MAX_LISTED - 1):
            listed = find(self._worded(", <name>", NAME, listed), ending, "strictly", "unsaid")
        listing = find_or_nearest(
            say("I found these", self._searched(table, self._worded(": <name>", NAME, listed))), none
        )

        counted = self._searched(table, self._stop, bare=" in all")
        is_plain = dict.fromkeys(["avoid", *self._bounds], False)
        count = when(is_plain, self._place(Slot("count", table), ["search"], counted, listing)) + listing

        best = []
        for column in (column for column in columns if self._columns[column].is_ordered):
            value = self._searched(table, self._worded(": <value>.", column, self._end), " of those")
            on_record = self._worded(" whose <column> <is> on record.", column, self._end)
            unranked = unsure_of_none + say(wordings.NONE_FOUND, self._searched(table, on_record))
            for end in ("lowest", "highest"):
                claim = self._worded(f"<name> has the {self._word_for(end, column)} <column>", column, value)
                checked = when({"overreach": True}, nearest) + when_any(
                    BOUNDS, find(claim, nearest, "strictly", "last name")
                )
                best += when({f"{end} {column}": True}, find(checked + claim, unranked, "roughly", f"{end} {column}"))

        phrase = self._voice.offers.get(table)
        unshown = [
            condition
            for column in columns
            if column not in columns_in(phrase or [])
            for condition in self._conditions(column)
        ]
        offered = when(dict.fromkeys(unshown, False), self._own_phrase(phrase, self._end)) + say("I found ", shown)
        # A request whose only condition was not understood must not get just any row.
        unconditioned = {condition: False for column in columns for condition in self._conditions(column)}
        vague = when(unconditioned, say(self._voice.talk["talk_vague"], self._end))
        plans = {
            "offer": vague + find_or_nearest(offered, none),
            "another": vague
            + find_or_nearest(
                say("I also found ", shown), unsure_of_none + say("I found no more", searched), "unsaid", "anywhere"
            ),
            "list": listing,
            "count": count,
            "best": best + self._declined["fact"],
        }
        return {f"{plan} {table}": self._unusable(columns) + steps for plan, steps in plans.items()}

    def _unusable(self, columns: list[int]) -> Steps:
        """A condition that no column takes must not be dropped."""
        ranges = {f"range {column}": False for column in columns if self._columns[column].is_ordered}
        avoided = {f"avoid {column}": False for column in columns if self._columns[column].can_be_avoided}
        cases = [{bound: True} | ranges for bound in self._bounds] + [{"avoid": True} | avoided]
        cases += [{f"bad {bound}": True} for bound in self._bounds]
        return [step for needs in cases for step in when(needs, self._declined["search"])]

    def _result(self, derivations: list[Derivation]) -> Steps:
        """A template's own reply, if the request has its conditions and no others."""
        inputs = set(derivations[0].inputs.values())
        needs = {pointer: False for pointer in self._blueprint.pointers if pointer != "name"}
        needs |= {"name" if column == NAME else f"want {column}": True for column in inputs}
        gates = ["search", *["first name"] * (NAME in inputs)]
        result = self._place(Slot("result", derivations=derivations), gates, self._end, self._declined["fact"])
        return when(needs, result) + self._declined["search"]
