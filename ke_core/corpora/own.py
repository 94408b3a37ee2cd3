"""The user's own files: a table, a folder of them or a graph, and example dialogues."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.corpora.dialogue_files import read_dialogues
from ke_core.corpora.spec import CorpusSpec
from ke_core.delex.graph.subgraph import with_subgraph
from ke_core.delex.table.contradictions import ContradictionFinder
from ke_core.kb.corpus import CONTRADICTED, Corpus
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb, read_kb
from ke_core.templates.vocabulary import kb_finder

logger = logging.getLogger(__name__)

EARLIER_KB = "earlier_kb"
SPLITS = {"train": "dialogues", "dev": "held_out"}


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus[KB]:
    earlier = load_kb(files[EARLIER_KB]) if EARLIER_KB in files else None
    is_alike = isinstance(earlier, Graph) == settings.graph
    kb = read_kb(files["kb"], settings, files.values(), earlier if is_alike else None)
    splits: dict[str, list[Dialogue]] = {"train": []} | {
        split: _about(kb, files, role) for split, role in SPLITS.items() if role in files
    }
    if isinstance(kb, Graph):
        return Corpus(with_subgraph(kb, splits, settings), splits)
    return Corpus(kb, splits | _without_contradictions(splits["train"], kb, files.get("dialogues")))


def _without_contradictions(dialogues: list[Dialogue], kb: KB, origin: Path | None) -> dict[str, list[Dialogue]]:
    finders = [ContradictionFinder(table) for table in kb] if dialogues else []
    splits: dict[str, list[Dialogue]] = {"train": []}
    for dialogue in dialogues:
        if contradiction := next(filter(None, (finder.find(dialogue) for finder in finders)), None):
            logger.warning("%s, %s is not trained on: %s", origin, dialogue.id.replace("-", " "), contradiction)
            splits.setdefault(CONTRADICTED, []).append(replace(dialogue, annotation={"contradiction": contradiction}))
        else:
            splits["train"].append(dialogue)
    return splits


def _about(kb: KB, files: Mapping[str, Path], role: str) -> list[Dialogue]:
    dialogues = read_dialogues(files[role])
    texts = [turn["content"] for dialogue in dialogues for turn in dialogue.messages]
    if not any(any(map(kb_finder(table).find, texts)) for table in kb):
        first = kb.tables[0]
        raise InputError(
            f"{files[role]}: no dialogue mentions anything in {files['kb']}. "
            f"Write values as the KB does, such as {first.frame[first.name_column][0]!r}."
        )
    return dialogues


# The audit and the gate give all the scores.
SPEC = CorpusSpec(read, score=lambda corpus, split, replies: [])
GRAPH_SPEC = replace(SPEC, settings={"kb.graph": True})
