"""MultiWOZ 2.1 (Budzianowski et al., 2018; Eric et al., 2020): the single-domain dialogues that the KE paper uses."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import parse_json, read_text
from ke_core.corpora.multiwoz.dialogues import DOMAINS, normalise, read_dialogue
from ke_core.corpora.multiwoz.hints import absent_values, synonyms
from ke_core.corpora.multiwoz.last_pass import with_named_confirmations
from ke_core.corpora.multiwoz.scores import inform_and_success, substring_f1
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.kb.corpus import Corpus, Replies
from ke_core.kb.files import frame_of_records
from ke_core.kb.read import make_kb
from ke_core.metrics.bleu import bleu
from ke_core.metrics.entity_f1 import respace
from ke_core.metrics.score import Score

PUBLISHER = "https://github.com/budzianowski/multiwoz"
COMMIT = "https://raw.githubusercontent.com/budzianowski/multiwoz/fe0c8e65cfcd8462bd33c86e35f21addc84ca82b"
TABLE_FILES = {domain: f"{domain}_db.json" for domain in DOMAINS if domain != "taxi"}
SPLIT_FILES = {"dev": "valListFile.txt", "test": "testListFile.txt"}
WITHOUT_CALLS = "test_without_calls"
FILES = [
    *(
        RemoteFile(name, f"{COMMIT}/data/MultiWOZ_2.1.zip", None, PUBLISHER)
        for name in ["data.json", "ontology.json", *TABLE_FILES.values(), *SPLIT_FILES.values()]
    ),
    RemoteFile("mapping.pair", f"{COMMIT}/utils/mapping.pair", None, PUBLISHER),
]


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    origins = {domain: files[name] for domain, name in TABLE_FILES.items()}
    frames = {domain: frame_of_records(parse_json(read_text(path), path), path) for domain, path in origins.items()}
    kb = make_kb(frames, settings, origins)
    held_out = {name: split for split, file in SPLIT_FILES.items() for name in read_text(files[file]).split()}
    splits: dict[str, list[Dialogue]] = {"train": [], "dev": [], "test": []}
    for name, record in _records(files["data.json"]).items():
        domains = [domain for domain in (*DOMAINS, "hospital", "police") if record["goal"].get(domain)]
        if len(domains) == 1 and domains[0] in DOMAINS:
            splits[held_out.get(name, "train")].append(read_dialogue(name, record, domains[0], kb))
    splits[WITHOUT_CALLS] = list(map(_without_calls, splits["test"]))
    ontology = parse_json(read_text(files["ontology.json"]), files["ontology.json"])
    counts = ("people", "stay", "stars")
    entities = {value.lower() for slot, values in ontology.items() if not slot.endswith(counts) for value in values}
    pairs = [line.partition("\t")[::2] for line in read_text(files["mapping.pair"]).splitlines()]
    return Corpus(kb, splits, absent_values(splits["train"], kb), synonyms(kb), sorted(entities), pairs)


def _without_calls(dialogue: Dialogue) -> Dialogue:
    """A reference's booking call names the row, which a reply could copy. The call's result stays."""
    messages = [turn for place, turn in enumerate(dialogue.messages) if place not in dialogue.annotation["calls"]]
    return Dialogue(dialogue.id, messages, dialogue.annotation | {"calls": [], "hints": {}})


def _records(path: Path) -> dict[str, Any]:
    try:  # The publisher's file may be past the limit on users' files.
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}.") from error


def to_scored_form(corpus: Corpus) -> Callable[[str], str]:
    return partial(normalise, spellings=corpus.scored_spellings)


def score(corpus: Corpus, split: str, replies: Replies) -> list[Score]:
    notes = [dialogue.annotation for dialogue in corpus.splits[split]]
    references = [list(map(to_scored_form(corpus), dialogue.replies())) for dialogue in corpus.splits[split]]
    predicted = [[reply.strip().lower() for reply in dialogue] for dialogue in replies]
    predictions = [list(map(respace, dialogue)) for dialogue in predicted]
    if split == WITHOUT_CALLS:
        return inform_and_success(predicted, notes, corpus.kb, prefix="no_call_")
    gold, domains = [note["entities"] for note in notes], [note["domain"] for note in notes]
    return [
        bleu(predictions, references),
        *substring_f1(predictions, gold, domains, corpus.scored_entities),
        *inform_and_success(predicted, notes, corpus.kb),
        *inform_and_success(references, notes, corpus.kb, prefix="human_"),
    ]


TUNED = {
    "generate.dialogues_per_row": 16,
    "generate.variants": 2,
    "generate.drills_per_fact": 6,
    "train.real_share": 0.6,
    "polish.dialogues": 1200,
    "polish.learning_rate": 1.5e-4,
    "polish.batch_tokens": 1024,
    "imprint.tokens": 2_800_000,
    "imprint.leanings": {"name": 0.3},
}

PAPER = {
    "generate.templates": 100,
    "generate.dialogues": 58_440,
    "model.spell_out": None,
    "train.passes": 5,
    "train.max_real_passes": 10,  # Without KE.
    "train.batch_replies": 18,
    "train.precision": "auto",
}

SPEC = CorpusSpec(
    read,
    score,
    to_scored_form,
    FILES,
    settings={
        "kb.name_column": "name,trainID",
        # What the corpus's goals search by or ask for.
        "kb.fact_columns": "address,area,phone,postcode,hotel.pricerange,restaurant.pricerange,food,hotel.type,"
        "attraction.type,entrance fee,internet,parking,stars,departure,destination,day,leaveAt,arriveBy,duration,"
        "train.price",
        "kb.labels": {
            "phone": "phone number",
            "pricerange": "price range",
            "food": "type of food",
            "departure": "departure station",
            "leaveAt": "departure time",
            "arriveBy": "arrival time",
            "duration": "travel time",
        },
        "generate.sampled_tables": {"train": 30},
        "generate.searches_per_fact": 0,
        "generate.refusals_per_row": 0,
        "model.lowercase": True,
        "model.name_tokens": False,  # Its users shorten names.
        "model.spell_out": r"(?=\w*\d)\w{8}|07\d{9}|tr\d{4}",  # References, taxis' phones and trains' ids.
    },
    mend_last_pass=with_named_confirmations,
    recipes={"cpu": TUNED, "paper": PAPER},
    further_tests=[WITHOUT_CALLS],
    headline=["inform", "success", "entity_f1", "bleu", "no_call_inform", "no_call_success", "kb_recall"],
    published={"ke": [72.57, 64.16, 39.58, 15.05], "no_ke": [64.60, 51.77, 30.38, 14.33]},
)
