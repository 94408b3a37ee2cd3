"""OpenDialKG (Moon et al., 2019): talk about books, films, music and sport, on a graph. It has no official split."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from ahocorasick_rs import AhoCorasick

from ke_core.base.dialogue import Dialogue, Turn
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import parse_json, read_text, tidy
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.delex.graph.subgraph import with_subgraph
from ke_core.kb.corpus import Corpus, Replies, split_by_seed
from ke_core.kb.graph import COLUMNS, Graph, as_triple
from ke_core.kb.graph_file import make_graph
from ke_core.metrics.bleu import bleu
from ke_core.metrics.score import Score, bootstrap

PUBLISHER = "https://github.com/facebookresearch/opendialkg"
FOLDER = "https://raw.githubusercontent.com/facebookresearch/opendialkg/e596daeaf599028aba82c71a488f7abce3099d80/data"
DIALOGUES, TRIPLES, ENTITIES = "opendialkg.csv", "opendialkg_triples.txt", "opendialkg_entities.txt"
SIGNATURE = "ke-paper|match:substring|gold:2-hop+reference{}|average:replies"
MIN_LENGTH = 5
NOT_ENTITIES = {"author", "no problem", "you again", "watch", "information", "haven", "review"}
NEVER_OOV = {"check it out", "for you"}


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus[Graph]:
    graph = make_graph(_triples(files[TRIPLES]), settings, files[TRIPLES])
    nodes = {node.lower(): node for node in graph.degrees}
    rows = csv.DictReader(io.StringIO(read_text(files[DIALOGUES])))
    if "Messages" not in (rows.fieldnames or []):
        raise InputError(f"{files[DIALOGUES]}: it has no column Messages.")
    records = (parse_json(row["Messages"] or "", files[DIALOGUES], rows.line_num) for row in rows)
    dialogues = [_dialogue(str(number), record, nodes, settings.as_input) for number, record in enumerate(records)]
    splits = split_by_seed([dialogue for dialogue in dialogues if dialogue.replies()])
    entities = [tidy(name) for name in read_text(files[ENTITIES]).split("\n") if name.strip()]
    return Corpus(with_subgraph(graph, splits, settings), splits, scored_entities=entities)


def _triples(path: Path) -> pl.DataFrame:
    rows = [line.split("\t") for line in read_text(path).rstrip("\n").split("\n")]
    if broken := [number for number, cells in enumerate(rows, start=1) if len(cells) != len(COLUMNS)]:
        raise InputError(f"{path}, line {broken[0]}: expected a subject, a relation and an object, between tabs.")
    return pl.DataFrame([list(map(tidy, cells)) for cells in rows], schema=COLUMNS, orient="row")


def _dialogue(name: str, events: list[dict[str, Any]], nodes: dict[str, str], with_paths: bool) -> Dialogue:
    """With `with_paths`, the path that the assistant chose stands before its reply."""
    messages: list[Turn] = []
    edges = []
    chosen: list[str] = []
    for event in events:
        if event["type"] == "chat" and (text := tidy(event["message"])):
            if event["sender"] == "user" or messages:
                messages += [{"role": "system", "content": ", ".join(chosen)}] if chosen and with_paths else []
                messages.append({"role": event["sender"], "content": text})
            chosen = []
        elif path := event.get("metadata", {}).get("path"):
            for subject, role, target in path[1]:
                subject, target = (nodes.get(tidy(end).lower(), end) for end in (subject, target))
                edges.append(as_triple(subject, role, target))
                chosen += [f"{subject} {role} {target}"] if event["sender"] == "assistant" else []
    return Dialogue(name, messages, {"hints": {"edges": edges}})


def score(corpus: Corpus[Graph], split: str, replies: Replies) -> list[Score]:
    dialogues = corpus.splits[split]
    predicted, wanted = (
        [[text.lower() for text in talk] for talk in group] for group in (replies, map(Dialogue.replies, dialogues))
    )
    return [
        bleu(predicted, wanted),
        *hop_precision(replies, dialogues, corpus.splits["train"], corpus.kb, corpus.scored_entities),
    ]


SPEC = CorpusSpec(
    read,
    score,
    files=[RemoteFile(name, f"{FOLDER}/{name}", None, PUBLISHER) for name in (DIALOGUES, TRIPLES, ENTITIES)],
    settings={
        "kb.graph": True,
        "kb.subgraph_nodes": 3000,
        "generate.dialogues": 12_000,
        # Its users chat, and never ask as the built-in wordings do.
        "generate.drills_per_fact": 0,
        "generate.refusals_per_row": 0,
        # Replies must be able to repeat any name, in or outside the subgraph.
        "model.name_tokens": False,
        "model.trim_vocabulary": False,
    },
    recipes={
        "tiny": {"generate.dialogues": 200, "evaluate.max_audit_facts": 20},
        "cpu": {
            "train.max_real_passes": 1,
            "train.chain_share": 0,
            "polish.dialogues": 1200,
            "polish.unsaid_only": True,
            "polish.direct_share": 0,
            "polish.batch_tokens": 512,
            "evaluate.max_reply_tokens": 48,
            "evaluate.max_audit_facts": 200,
        },
        "paper": {"kb.subgraph_nodes": 5691},
    },
    caveat="Our copy is a subset whose graph favours the annotated paths, so the paper's figures are not comparable.",
    headline=["precision", "oov_precision", "bleu", "subgraph_recall", "kb_recall"],
    published={"ke": [78.59, 2.11, 4.64], "no_ke": [76.85, 0.66, 4.89], "kb_input": [86.41, 5.55, 7.32]},
)


class EntityMatcher:
    """The authors' matcher: any name that is a substring, whatever its case, unless it lies within a longer match."""

    def __init__(self, names: Iterable[str]) -> None:
        lowered = {name.lower() for name in names}
        # A shorter name can hide only numbers, which have no such limit.
        self._automaton = AhoCorasick(
            sorted(name for name in lowered if len(name) >= MIN_LENGTH or any(map(str.isnumeric, name)))
        )

    def __call__(self, text: str) -> set[str]:
        found = set(self._automaton.find_matches_as_strings(text.lower(), overlapping=True))
        longest = {name for name in found if not any(name in other and name != other for other in found)}
        return {name for name in longest if name.isnumeric() or len(name) >= MIN_LENGTH} - NOT_ENTITIES


def hop_precision(
    replies: list[list[str]],
    dialogues: Sequence[Dialogue],
    training: Sequence[Dialogue],
    graph: Graph,
    names: Sequence[str],
) -> list[Score]:
    """`precision`, and `oov_precision`, whose gold entities are in no training dialogue."""
    entities_in, nodes = EntityMatcher(names), {node.lower(): node for node in graph.degrees}
    seen = {
        name
        for talk in training
        for turn in talk.messages
        if turn["role"] != "system"
        for name in entities_in(turn["content"])
    }
    seen |= {
        end.lower() for talk in training for edge in talk.hints.get("edges", []) for end in (edge[0], edge[2])
    } | NEVER_OOV

    @cache
    def neighbours(name: str) -> frozenset[str]:
        return frozenset(other.lower() for other in graph.links(nodes[name])) if name in nodes else frozenset()

    counts: dict[str, list[tuple[float, int]]] = {"precision": [], "oov_precision": []}
    for dialogue, said in zip(dialogues, replies, strict=True):
        marks: dict[str, list[float]] = {name: [] for name in counts}
        for history, reference, reply in zip(dialogue.histories(), dialogue.replies(), said, strict=True):
            request = next((turn["content"] for turn in reversed(history) if turn["role"] == "user"), "")
            if not (near := set().union(*map(neighbours, entities_in(request)))):
                continue
            gold, predicted = near.union(*map(neighbours, near), entities_in(reference)), entities_in(reply)
            unseen = {name for name in gold - seen if name.isnumeric() or len(name) >= MIN_LENGTH} - NOT_ENTITIES
            for name, right in {"precision": gold, "oov_precision": unseen}.items():
                marks[name] += [len(predicted & right) / max(1, len(predicted))] if right else []
        for name in counts:
            counts[name].append((sum(marks[name]), len(marks[name])))
    return [
        bootstrap(name, rows, SIGNATURE.format("-training" if "oov" in name else "")) for name, rows in counts.items()
    ]
