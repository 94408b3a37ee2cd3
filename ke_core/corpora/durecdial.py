"""The English development file of DuRecDial 2.0 (Liu et al., 2021): films, songs, dishes and restaurants."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.errors import InputError
from ke_core.base.mentions import MentionFinder, Value, normalise
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import read_json_lines, tidy
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.kb.corpus import Corpus, split_by_seed
from ke_core.kb.schema import make_table
from ke_core.kb.tables import Tables
from ke_core.models.recommender.scores import HEADLINE, score_replies

PUBLISHER = "https://github.com/liuzeming01/DuRecDial"
FILE = "en_dev.txt"
FOLDER = (
    "https://raw.githubusercontent.com/huyquangdao/RTCP/8ac92060fab0d779f66c17b5822146ef02e84c79/data/DuRecDial/data"
)
FIELDS = {"conversation", "goal_type_list", "goal_topic_list", "knowledge"}
TYPES = {
    "Movie recommendation": "film",
    "Music recommendation": "song",
    "Food recommendation": "dish",
    "POI recommendation": "restaurant",
}
AS_SUBJECT = {
    ("film", "Director"): "director",
    ("film", "Type"): "genre",
    ("film", "Comments"): "comments",
    ("song", "Comments"): "comments",
    ("dish", "Type"): "style",
    ("dish", "Ingredients"): "ingredients",
    ("restaurant", "Specials"): "special",
    ("restaurant", "Address"): "address",
}
AS_TARGET = {("film", "Stars"): "star", ("song", "Sings"): "singer", ("dish", "Specials"): "served at"}
"""The relations that describe each type of entity, by the end at which it stands, with their columns."""
GOAL_MARK = re.compile(r"^\[\d+\] ?")


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    records = dict(read_json_lines(files[FILE]))
    for number, record in records.items():
        if not (isinstance(record, dict) and record.keys() >= FIELDS):
            raise InputError(f"{files[FILE]}, line {number}: expected the keys {', '.join(sorted(FIELDS))}.")
    entities = _entities(list(records.values()))
    dialogues = [_dialogue(str(number), record, entities) for number, record in records.items()]
    table = make_table(pl.DataFrame(list(entities.values()), infer_schema_length=None), settings, files[FILE])
    return Corpus(Tables([table]), split_by_seed([dialogue for dialogue in dialogues if dialogue.replies()]))


def _entities(records: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
    """There is no catalogue: it is made of all the recommending goals' topics, under their squashed names."""
    entities: dict[str, dict[str, str]] = {}
    for record in records:
        for goal, topic in zip(record["goal_type_list"], record["goal_topic_list"], strict=False):
            if goal in TYPES and tidy(topic) != goal:
                entities.setdefault(normalise(topic), {"name": tidy(topic), "type": TYPES[goal]})
    facts: dict[tuple[str, str], set[str]] = defaultdict(set)
    for subject, relation, target in (triple for record in records for triple in record["knowledge"] if triple):
        for key, value, columns in [(normalise(subject), target, AS_SUBJECT), (normalise(target), subject, AS_TARGET)]:
            if key in entities and (column := columns.get((entities[key]["type"], relation))):
                facts[key, column].update(map(tidy, value.split("、")))
    for (key, column), values in sorted(facts.items()):
        entities[key][column] = ", ".join(sorted(filter(None, values)))
    return entities


def _dialogue(name: str, record: dict[str, Any], entities: dict[str, dict[str, str]]) -> Dialogue:
    """Only the entities of its own goals and triples are looked for, since many a song is called "Run" or "Wish"."""
    known = map(normalise, [*record["goal_topic_list"], *(part for triple in record["knowledge"] for part in triple)])
    finder = MentionFinder(Value("name", entities[key]["name"]) for key in known if key in entities)
    speakers = [assistant, user] if record["goal_type_list"][:1] == ["Greetings"] else [user, assistant]
    texts = [GOAL_MARK.sub("", tidy(text)) for text in record["conversation"]]
    spans = [
        (turn, mention.start, mention.end, mention.values[0].text)
        for turn, text in enumerate(texts)
        for mention in finder.find(text)
        if not (text[mention.start : mention.end].isalpha() and text[mention.start : mention.end].islower())
    ]
    return Dialogue(name, [speakers[turn % 2](text) for turn, text in enumerate(texts)], {"hints": {"entities": spans}})


TUNED = {
    "train.tokens": 400_000,
    "recommend.backward_tokens": 30_000,
    "respond.threshold": 0.35,
}
SPEC = CorpusSpec(
    read,
    score_replies,
    files=[RemoteFile(FILE, f"{FOLDER}/{FILE}", None, PUBLISHER)],
    settings={"method": "recommend", "evaluate.ablations": True},
    recipes={"cpu": TUNED},
    caveat="The split and the catalogue are our own, so published figures are not comparable.",
    headline=HEADLINE,
)
