"""CamRest676 (Wen et al., 2016), with the KE paper's split and scorer.

Models learn from the original dialogues. The preprocessed copy supplies the references that the paper scored against.
"""

import json
import re
import string
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.errors import InputError
from ke_core.base.mentions import MentionFinder, Value
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import parse_json, read_text, tidy
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.kb.corpus import Corpus, Replies
from ke_core.kb.files import table_of_records
from ke_core.kb.table import Table
from ke_core.kb.tables import Tables
from ke_core.metrics.bleu import bleu
from ke_core.metrics.entity_f1 import entity_f1, respace
from ke_core.metrics.score import Score, bootstrap

PUBLISHER = "https://www.repository.cam.ac.uk/handle/1810/260970"
ARCHIVE = (
    "https://raw.githubusercontent.com/thu-spmi/LABES/60704429e21353fa161082921e016cd763f02c7f"
    "/data/CamRest676/CamRest676.zip"
)
PREPROCESSED = "sen33/end-to-end-dialogue-system/{}ddc88a9467093a014eadd28826e14a5afcbdda75/data/CamRest"
ORIGINAL_CHECKSUMS = {
    "CamRest676.json": "8dc220483a84a50095f6ba5a625c4bcdd783282607bc615268740eb643775351",
    "CamRestDB.json": "bdcc3c4c15e3decef6cb06c294c75b0a53832aba7162a1a3abca1ca1793c917f",
    "CamRestOTGY.json": "6ba30f3bd9e2807b205db04e63bc7ce4b67f59d5ee03a64a99275c943834d1ad",
}
PREPROCESSED_CHECKSUMS = {
    "KB.json": "7948c9f8c0684ddb2fe1b6c34deb5257955e76135e07e8532c697773d03219c6",
    "dev.txt": "844f22bcb60630d5f8f41aabb7b13d932cfc2bdf78319fd20f9d2fcf0b608d10",
    "test.txt": "4291321d171ffa77b96b3ad65cd9dadf9960da007b12c7f544bf8fa3fa0c0708",
}
FILES = [RemoteFile(name, ARCHIVE, checksum, PUBLISHER) for name, checksum in ORIGINAL_CHECKSUMS.items()] + [
    RemoteFile(
        f"preprocessed/{name}",
        f"https://raw.githubusercontent.com/{PREPROCESSED.format('')}/{name}",
        checksum,
        f"https://github.com/{PREPROCESSED.format('tree/')}",
    )
    for name, checksum in PREPROCESSED_CHECKSUMS.items()
]
SPLIT_IDS = Path(__file__).with_name("camrest_split.json")
DROPPED = str.maketrans("", "", string.punctuation + " ")


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    kb = table_of_records(_read_json(files["CamRestDB.json"]), settings, files["CamRestDB.json"])
    records = {record["dialogue_id"]: record for record in _read_json(files["CamRest676.json"])}
    held_out: dict[str, list[int]] = json.loads(SPLIT_IDS.read_text())
    training = sorted(records.keys() - {number for numbers in held_out.values() for number in numbers})
    splits = {"train": [_dialogue(records[number]) for number in training]}
    for split, numbers in held_out.items():
        path = files[f"preprocessed/{split}.txt"]
        references = _references(path)
        if list(map(len, references)) != [len(records[number]["dial"]) for number in numbers if number in records]:
            raise InputError(f"{path}: its dialogues are not those of the paper's {split} split in CamRest676.json.")
        splits[split] = [
            _dialogue(records[number], references=texts, goal=records[number]["goal"])
            for number, texts in zip(numbers, references, strict=False)
        ]
    cuisines = _read_json(files["CamRestOTGY.json"])["informable"]["food"]
    # The scorer's copy of the KB spaces one address differently, which moves F1 in its first decimal.
    scorer_rows = _read_json(files["preprocessed/KB.json"])
    entities = {_entity_token(Value(*cell)) for row in scorer_rows for cell in row.items()} - {"restaurant"}
    return Corpus(Tables([kb]), splits, {"food": sorted(set(cuisines) - set(kb.frame["food"]))}, {}, sorted(entities))


def _read_json(path: Path) -> Any:
    # The publisher's files open with a banner of # lines.
    return parse_json(re.sub(r"(?m)^#.*", "", read_text(path)), path)


def _dialogue(record: dict[str, Any], **annotation: Any) -> Dialogue:
    messages = [
        speaker(tidy(text))
        for exchange in record["dial"]
        for speaker, text in ((user, exchange["usr"]["transcript"]), (assistant, exchange["sys"]["sent"]))
    ]
    return Dialogue(str(record["dialogue_id"]), messages, annotation)


def _references(path: Path) -> Replies:
    return [
        [line.split("\t")[1].strip().lower() for line in block.split("\n") if "\t" in line and "api_call" not in line]
        for block in read_text(path).strip().split("\n\n")
    ]


def _entity_token(value: Value) -> str:
    text = value.text.lower()
    return re.sub(r"[ ,.]", "", text) if value.column == "postcode" else text.replace(" ", "_")


def to_scored_form(corpus: Corpus) -> Callable[[str], str]:
    """Lower case, each KB value as one token, and "n't" apart. The scorer spaces out other punctuation itself."""
    finder = MentionFinder(Value(cells.name, text) for cells in corpus.kb.only.frame for text in cells.drop_nulls())

    def convert(reply: str) -> str:
        for mention in reversed(finder.find(reply)):
            reply = reply[: mention.start] + _entity_token(mention.values[0]) + reply[mention.end :]
        return reply.lower().replace("n't", " n't")

    return convert


def score(corpus: Corpus, split: str, replies: Replies) -> list[Score]:
    dialogues, entities = corpus.splits[split], set(corpus.scored_entities)
    references: Replies = [dialogue.annotation["references"] for dialogue in dialogues]
    predictions = [[respace(reply.strip().lower()) for reply in dialogue] for dialogue in replies]
    gold = [
        [[token for token in text.replace(".", "").split(" ") if token in entities] for text in dialogue]
        for dialogue in references
    ]
    goals = [dialogue.annotation["goal"] for dialogue in dialogues]
    return [
        bleu(predictions, references),
        *entity_f1(predictions, gold, entities),
        success("success", predictions, goals, corpus.kb.only),
        success("human_success", references, goals, corpus.kb.only),
    ]


SPEC = CorpusSpec(
    read,
    score,
    to_scored_form,
    FILES,
    settings={
        "kb.fact_columns": "address,area,food,phone,pricerange,postcode",
        "kb.labels": {"phone": "phone number", "pricerange": "price range", "food": "type of food"},
        # Its writers spell one name in three cases, and the paper scores in lower case.
        "model.lowercase": True,
        "model.name_tokens": False,  # Its writers shorten names.
        # Its users never name an unknown restaurant, nor search by address or phone.
        "generate.searches_per_fact": 0,
        "generate.refusals_per_row": 0,
    },
    recipes={
        "cpu": {
            "generate.drills_per_fact": 12,  # Its many examples state the facts too.
            "imprint.tokens": 800_000,
            "imprint.leanings": {"name": 0.5, "wish": 0.3},
        },
        "paper": {"generate.templates": 161, "generate.dialogues": 32_361},
    },
    headline=["entity_f1", "bleu", "success", "kb_recall"],
    caveat="The paper's Success covers only 79 of the test dialogues, and so is left out.",
    published={"ke": [54.85, 18.00], "no_ke": [34.69, 13.58], "kb_input": [50.45, 13.59]},
)


def success(name: str, replies: list[list[str]], goals: list[dict[str, Any]], kb: Table) -> Score:
    """The share of dialogues whose replies give all that was requested about one row that fits the goal."""
    rows = [{column: _bare(cell) for column, cell in row.items() if cell} for row in kb.frame.iter_rows(named=True)]
    counts = [(_succeeds(_bare("".join(spoken)), goal, rows), 1) for spoken, goal in zip(replies, goals, strict=True)]
    return bootstrap(name, counts, "ke-paper|match:substring|dialogues:all")


def _succeeds(spoken: str, goal: dict[str, Any], rows: list[dict[str, str]]) -> bool:
    constraints = [(column, _bare(value)) for column, value in goal["constraints"] if value != "dontcare"]
    return any(
        all(value in row.get(column, "") for column, value in constraints)
        and all(column in row and row[column] in spoken for column in goal["request-slots"])
        for row in rows
    )


def _bare(text: str) -> str:
    return text.lower().translate(DROPPED)
