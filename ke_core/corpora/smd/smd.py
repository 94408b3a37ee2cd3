"""The Stanford Multi-Domain dialogues (Eric et al., 2017), in which each dialogue has a small KB of its own.

Models learn from the original files. The preprocessed copy supplies the references and their gold entities.
"""

import ast
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ke_core.base.dialogue import Dialogue, Hints, Turn, assistant, user
from ke_core.base.errors import InputError
from ke_core.base.mentions import MentionFinder, Spelling, Value
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import parse_json, read_text, tidy
from ke_core.corpora.smd import hints, tables
from ke_core.corpora.smd.tracker import delex_own_kbs
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.kb.corpus import Corpus, Replies
from ke_core.metrics.bleu import bleu
from ke_core.metrics.entity_f1 import entity_f1, respace
from ke_core.metrics.score import Score

PUBLISHER = "https://nlp.stanford.edu/blog/a-new-multi-turn-multi-domain-task-oriented-dialogue-dataset/"
ARCHIVE = "http://nlp.stanford.edu/projects/kvret/kvret_dataset_public.zip"
PREPROCESSED = "jasonwu0731/GLMP/{}8758ef689aefb8841baf07cb5a70acf7e4b2decd/data/KVR"
ORIGINAL_CHECKSUMS = {
    "train": "38967f783340726088bed8903b0926b911761c8c0b915955279dedfdc5dbaa68",
    "dev": "6dba98a6947c85ac01e384d45fdbd455f95203cd2f402031252177a5a62e4b26",
    "test": "9dfbd7b7c9763a67bfe3fc092a1b81449443186aa1e0dd2e98cd75918f5ae791",
}
PREPROCESSED_CHECKSUMS = {
    "dev.txt": "56a8c7038256310c654104cab685dd95a120f14bf86d51c49b2ff4703ea16015",
    "test.txt": "c055478607da0f4ab3bae7d9152aecc458997ea26fc1c4d139e63370647a463b",
    "kvret_entities.json": "6eb41b6caacd31969e39e618498fb8f457cfc097aba743affd587a1660362650",
}
SPLIT_FILES = {split: f"kvret_{split}_public.json" for split in ORIGINAL_CHECKSUMS}
FILES = [RemoteFile(SPLIT_FILES[split], ARCHIVE, sha, PUBLISHER) for split, sha in ORIGINAL_CHECKSUMS.items()] + [
    RemoteFile(
        f"glmp/{name}",
        f"https://raw.githubusercontent.com/{PREPROCESSED.format('')}/{name}",
        checksum,
        f"https://github.com/{PREPROCESSED.format('tree/')}",
    )
    for name, checksum in PREPROCESSED_CHECKSUMS.items()
]

Record = dict[str, Any]


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    records = {split: parse_json(read_text(files[name]), files[name]) for split, name in SPLIT_FILES.items()}
    training = [_training_dialogue(f"train-{number}", one) for number, one in enumerate(records["train"])]
    splits = {"train": [dialogue for dialogue in training if dialogue.replies()]}
    for split in ("dev", "test"):
        path = files[f"glmp/{split}.txt"]
        blocks = read_text(path).strip().split("\n\n")
        scored = [[line.split("\t") for line in block.split("\n") if "\t" in line] for block in blocks]
        talks = list(map(_scored_turns, records[split]))
        if [2 * len(lines) for lines in scored] != list(map(len, talks)):
            raise InputError(f"{path}: its dialogues are not those of {SPLIT_FILES[split]}.")
        splits[split] = [
            Dialogue(f"{split}-{number}", talk, {"hints": _own_kb(record), **_references(lines)})
            for number, (record, talk, lines) in enumerate(zip(records[split], talks, scored, strict=True))
        ]
    kb = tables.all_rows([dialogue.hints for dialogue in splits["train"]])
    entities = _entities(files["glmp/kvret_entities.json"])
    return Corpus(kb, splits, hints.UNKNOWN_DATES, hints.synonyms(kb), entities)


def _own_kb(record: Record) -> Hints:
    domain = record["scenario"]["task"]["intent"]
    return Hints(table=domain, rows=tables.reshape(domain, record["scenario"]["kb"]["items"] or []))


def _training_dialogue(name: str, record: Record) -> Dialogue:
    utterances = [(turn["turn"], tidy(turn["data"]["utterance"])) for turn in record["dialogue"]]
    messages = [(user if speaker == "driver" else assistant)(text) for speaker, text in utterances if text]
    return Dialogue(name, messages, {"hints": hints.marked(_own_kb(record), messages)})


def _scored_turns(record: Record) -> list[Turn]:
    """The preprocessed copy pairs turns by their places, whoever spoke, and drops a pair with an empty one."""
    texts = [tidy(turn["data"]["utterance"]) for turn in record["dialogue"]]
    pairs = filter(all, zip(texts[::2], texts[1::2], strict=False))
    return [turn for request, reply in pairs for turn in (user(request), assistant(reply))]


def _references(lines: list[list[str]]) -> dict[str, Any]:
    return {"references": [line[1] for line in lines], "entities": [ast.literal_eval(line[2]) for line in lines]}


def _entities(path: Path) -> list[str]:
    items = [item for listed in parse_json(read_text(path), path).values() for item in listed]
    texts = [text for item in items for text in (item.values() if isinstance(item, dict) else [item])]
    return sorted({str(text).lower().replace(" ", "_") for text in texts})


def to_scored_form(corpus: Corpus) -> Callable[[str], str]:
    """Lower case, each listed entity as one token, no full stops or apostrophes, and other punctuation apart."""
    listed = [Value("entity", entity) for entity in corpus.scored_entities]
    spellings = [
        Spelling(text, Value("entity", token))
        for synonyms in corpus.synonyms.values()
        for text, value in synonyms.items()
        if hints.is_respelling(text, value) and (token := value.replace(" ", "_").lower()) in corpus.scored_entities
    ]
    finder = MentionFinder(listed, spellings=spellings)

    def convert(reply: str) -> str:
        for mention in reversed(finder.find(reply)):
            reply = f"{reply[: mention.start]}{mention.values[0].text}{reply[mention.end :]}"
        reply = re.sub(r"\b(you|we)['’]re\b", r"\1 are", reply.lower())
        return " ".join(re.sub(r"[,?!:;]", r" \g<0> ", re.sub(r"[.'’]", " ", reply)).split())

    return convert


def score(corpus: Corpus, split: str, replies: Replies) -> list[Score]:
    dialogues = corpus.splits[split]
    references, gold = ([dialogue.annotation[key] for dialogue in dialogues] for key in ("references", "entities"))
    respaced = [[respace(reply.strip()) for reply in dialogue] for dialogue in replies]
    return [
        bleu([[reply.replace(",", "") for reply in dialogue] for dialogue in replies], references),
        bleu(respaced, references).renamed("bleu_respaced"),
        *entity_f1(respaced, gold, set(corpus.scored_entities), [dialogue.hints["table"] for dialogue in dialogues]),
    ]


SPEC = CorpusSpec(
    read,
    score,
    to_scored_form,
    FILES,
    settings={
        # The base model learns from the real dialogues alone. KE dialogues are made for each test KB.
        **{f"generate.{name}": 0 for name in ("dialogues_per_row", "variants", "drills_per_fact")},
        **{f"generate.{name}": 0 for name in ("searches_per_fact", "refusals_per_row")},
        "model.lowercase": True,
        "model.name_tokens": False,
        "train.steering_rounds": 0,
    },
    recipes={
        "cpu": {
            "train.max_real_passes": 3,
            "train.learning_rate": 4e-4,
            "adapt.table_shares": {"weather": 0},  # On dev, adapting costs it 8 points.
            "adapt.dense_share": 0.3,
            "imprint.tokens": 2_000_000,
            "imprint.recall_share": 0.8,
            "imprint.leanings": {"wish": 0.3},
        },
        # The paper's queries give a KB of weather by far the most dialogues, and a calendar the fewest.
        "paper": {
            "generate.templates": 100,
            "adapt.tokens": 20_000,
            "adapt.tokens_per_fact": 1,
            "adapt.table_shares": {"schedule": 0.25, "weather": 10},
        },
    },
    delex=delex_own_kbs,
    has_own_kbs=True,
    caveat="With KE, the model is adapted to each scored dialogue's KB rows, and never to its turns.",
    headline=["entity_f1", "bleu_respaced"],
    published={"ke": [59.78, 17.35], "no_ke": [39.11, 15.60], "kb_input": [58.60, 17.03]},
)
