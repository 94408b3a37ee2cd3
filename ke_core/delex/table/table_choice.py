"""KE-DELEX on a whole KB: each dialogue goes to the table that explains the most of it."""

from collections import defaultdict
from dataclasses import replace

from ke_core.base.dialogue import Dialogue
from ke_core.base.english import singular
from ke_core.base.mentions import MentionFinder, Value, words
from ke_core.base.settings import GenerateSettings
from ke_core.delex.rejections import Rejection
from ke_core.delex.table.delex import TrackerMaker, delex
from ke_core.kb.corpus import CONTRADICTED, Corpus
from ke_core.kb.table import Table
from ke_core.kb.tables import Tables, joined
from ke_core.templates.template import Template


def delex_for_wordings(corpus: Corpus, settings: GenerateSettings) -> tuple[list[Template], list[Rejection]]:
    """For a compiled model, which takes the words of a request as a lesson."""
    return delex_tables(corpus, settings, teaches_wordings=True)


def delex_tables(
    corpus: Corpus,
    settings: GenerateSettings,
    make_tracker: TrackerMaker = lambda *_: None,
    teaches_wordings: bool = False,
) -> tuple[list[Template], list[Rejection]]:
    kb, dialogues = corpus.kb, [split for split in corpus.splits["train"] if split.hints.get("rows") != []]
    candidates = _candidates(dialogues, kb)
    readings: dict[str, list[Template]] = defaultdict(list)
    obstacles: dict[tuple[str, str], Rejection] = {}
    outcomes: dict[tuple[str, str], list[Template]] = defaultdict(list)
    source = ""
    for table in kb:
        # A dialogue whose table is known is read without the others, whose values would only be in its way.
        known = [dialogue for dialogue in dialogues if dialogue.hints.get("table") == table.name]
        open_ = [dialogue for dialogue in dialogues if table.name in candidates.get(dialogue.id, ())]
        others = [other for other in kb if other is not table]
        attempts = [(table, known, []), (table, open_, others), (joined(table, kb) if open_ else None, open_, others)]
        for view, group, foreign in attempts:
            if view is None or not group:
                continue
            templates, rejections = delex(
                group,
                view,
                corpus.absent_values,
                corpus.synonyms,
                foreign,
                settings.searches_per_fact > 0,
                make_tracker,
                teaches_wordings,
            )
            stopped = {rejection.source_id: rejection for rejection in rejections}
            obstacles |= {(source, ""): rejection for source, rejection in stopped.items() if rejection.rejected}
            for template in templates:
                if template.variant_of:
                    outcomes[source, readings[source][-1].query].append(replace(template, table=table.name))
                    continue
                source = str(template.source_id)
                readings[source].append(replace(template, table=table.name))
                if source in stopped:
                    obstacles[source, template.query] = stopped[source]
    chosen = [_best(dialogue, readings[dialogue.id], obstacles) for dialogue in dialogues]
    examples = [template for template, _ in chosen if template]
    opposites = [opposite for example in examples for opposite in outcomes[str(example.source_id), example.query]]
    contradicted = [
        Rejection(
            dialogue.id, True, "it contradicts the KB, and is not trained on", dialogue.annotation["contradiction"]
        )
        for dialogue in corpus.splits.get(CONTRADICTED, [])
    ]
    return examples + opposites, [rejection for _, rejection in chosen if rejection] + contradicted


def _best(
    dialogue: Dialogue, readings: list[Template], obstacles: dict[tuple[str, str], Rejection]
) -> tuple[Template | None, Rejection | None]:
    opening = dialogue.messages[0]["content"]
    if not readings:
        return None, obstacles.get((dialogue.id, ""), Rejection(dialogue.id, True, "it is about no table", opening))
    best = max(readings, key=lambda template: len(template.messages))
    if any(other.table != best.table and len(other.messages) == len(best.messages) for other in readings):
        return None, Rejection(dialogue.id, True, "it could be about several tables", opening)
    return best, obstacles.get((dialogue.id, best.query))


def _candidates(dialogues: list[Dialogue], kb: Tables) -> dict[str, set[str]]:
    """For a dialogue whose table is not known: the tables that it names, or names a row of. Failing that, all."""
    unknown = [dialogue for dialogue in dialogues if "table" not in dialogue.hints]
    if len(kb.tables) == 1 or not unknown:
        return {example.id: set(kb.frames) for example in unknown}
    finder = MentionFinder(Value(table.name, name) for table in kb for name in table.frame[table.name_column])
    candidates = {}
    for dialogue in unknown:
        text = "\n".join(turn["content"] for turn in dialogue.messages if turn["role"] != "system")
        named = {value.column for mention in finder.find(text) for value in mention.values}
        candidates[dialogue.id] = named | {table.name for table in kb if _is_named(table, text)} or set(kb.frames)
    return candidates


def _is_named(table: Table, text: str) -> bool:
    return set(map(singular, words(table.name))) <= set(map(singular, words(text)))
