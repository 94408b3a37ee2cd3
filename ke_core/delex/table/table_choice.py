"""KE-DELEX on a whole KB: each dialogue goes to the table that explains the most of it."""

from collections import defaultdict
from dataclasses import replace

from ke_core.base.dialogue import Dialogue
from ke_core.base.english import singular
from ke_core.base.mentions import MentionFinder, Value, words
from ke_core.delex.rejections import Shortfall
from ke_core.delex.table.delex import delex
from ke_core.kb.corpus import CONTRADICTED, Corpus
from ke_core.kb.table import Table
from ke_core.kb.tables import KB, joined
from ke_core.templates.template import Template


def delex_corpus(corpus: Corpus, both_outcomes: bool = False) -> tuple[list[Template], list[Shortfall]]:
    kb, dialogues = corpus.kb, [one for one in corpus.splits["train"] if one.hints.get("rows") != []]
    candidates = _candidates(dialogues, kb)
    readings: dict[str, list[Template]] = defaultdict(list)
    obstacles: dict[tuple[str, str], Shortfall] = {}
    outcomes: dict[tuple[str, str], list[Template]] = defaultdict(list)
    source = ""
    for table in kb:
        # A dialogue whose table is known is read without the others, whose values would only be in its way.
        known = [one for one in dialogues if one.hints.get("table") == table.name]
        open_ = [one for one in dialogues if table.name in candidates.get(one.id, ())]
        others = [other for other in kb if other is not table]
        attempts = [(table, known, []), (table, open_, others), (joined(table, kb) if open_ else None, open_, others)]
        for view, group, foreign in attempts:
            if view is None or not group:
                continue
            templates, shortfalls = delex(group, view, corpus.absent_values, corpus.synonyms, foreign, both_outcomes)
            stopped = {shortfall.source_id: shortfall for shortfall in shortfalls}
            obstacles |= {(source, ""): shortfall for source, shortfall in stopped.items() if shortfall.rejected}
            for template in templates:
                if template.variant_of:
                    outcomes[source, readings[source][-1].query].append(replace(template, table=table.name))
                    continue
                source = str(template.source_id)
                readings[source].append(replace(template, table=table.name))
                if source in stopped:
                    obstacles[source, template.query] = stopped[source]
    chosen = [_best(one, readings[one.id], obstacles) for one in dialogues]
    examples = [template for template, _ in chosen if template]
    others = [other for example in examples for other in outcomes[str(example.source_id), example.query]]
    contradicted = [
        Shortfall(
            dialogue.id, True, "it contradicts the KB, and is not trained on", dialogue.annotation["contradiction"]
        )
        for dialogue in corpus.splits.get(CONTRADICTED, [])
    ]
    return examples + others, [shortfall for _, shortfall in chosen if shortfall] + contradicted


def _best(
    dialogue: Dialogue, readings: list[Template], obstacles: dict[tuple[str, str], Shortfall]
) -> tuple[Template | None, Shortfall | None]:
    opening = dialogue.messages[0]["content"]
    if not readings:
        return None, obstacles.get((dialogue.id, ""), Shortfall(dialogue.id, True, "it is about no table", opening))
    best = max(readings, key=lambda template: len(template.messages))
    if any(other.table != best.table and len(other.messages) == len(best.messages) for other in readings):
        return None, Shortfall(dialogue.id, True, "it could be about several tables", opening)
    return best, obstacles.get((dialogue.id, best.query))


def _candidates(dialogues: list[Dialogue], kb: KB) -> dict[str, set[str]]:
    """For a dialogue whose table is not known: the tables that it names, or names a row of. Failing that, all."""
    unknown = [one for one in dialogues if "table" not in one.hints]
    if len(kb.tables) == 1 or not unknown:
        return {one.id: set(kb.frames) for one in unknown}
    finder = MentionFinder(Value(table.name, name) for table in kb for name in table.frame[table.name_column])
    candidates = {}
    for dialogue in unknown:
        text = "\n".join(turn["content"] for turn in dialogue.messages if turn["role"] != "system")
        named = {value.column for mention in finder.find(text) for value in mention.values}
        candidates[dialogue.id] = named | {table.name for table in kb if _is_named(table, text)} or set(kb.frames)
    return candidates


def _is_named(table: Table, text: str) -> bool:
    return set(map(singular, words(table.name))) <= set(map(singular, words(text)))
