"""ReDial (Li et al., 2018): one person recommends films to another. A twentieth of its training file is our dev."""

import html
import io
import random
import re
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import parse_json, read_json_lines, read_text, tidy
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.kb.corpus import Corpus
from ke_core.kb.schema import make_table
from ke_core.kb.tables import Tables
from ke_core.models.recommender.scores import HEADLINE, score_replies

PUBLISHER = "https://redialdata.github.io/website/"
ARCHIVE = "https://github.com/ReDialData/website/raw/data/redial_dataset.zip"
METADATA_PAGE = "https://github.com/txy77/iEvaLM-CRS"
METADATA_FOLDER = "https://raw.githubusercontent.com/txy77/iEvaLM-CRS/918ae381953d5ee7fd2d0a795337b00ad6cd7901/data"
TRAIN, TEST, FILMS, METADATA = "train_data.jsonl", "test_data.jsonl", "movies_with_mentions.csv", "id2info.json"
DEV_PARTS, SPLIT_SEED = 20, 0
LISTED = ("genre", "director", "star")
MENTION = re.compile(r"@(\d+)")


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    titles = _titles(files[FILMS])
    metadata = parse_json(read_text(files[METADATA]), files[METADATA])
    rows = pl.DataFrame(
        [_film(title, metadata.get(film, {})) for film, title in titles.items()], infer_schema_length=None
    )
    # A few films are listed twice. The entry with a plot stands for both.
    rows = rows.sort(pl.col("plot").is_null(), maintain_order=True).unique("name", keep="first", maintain_order=True)
    train, test = (_dialogues(files[name], titles) for name in (TRAIN, TEST))
    random.Random(SPLIT_SEED).shuffle(train)
    held = max(1, len(train) // DEV_PARTS)
    kb = Tables([make_table(rows, settings, files[FILMS], "film")])
    return Corpus(kb, {"train": train[held:], "dev": train[:held], "test": test})


def _titles(path: Path) -> dict[str, str]:
    try:
        films = pl.read_csv(io.StringIO(read_text(path)), infer_schema=False).select("movieId", "movieName")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: expected the columns movieId and movieName.") from error
    return {film: tidy(title) for film, title in films.drop_nulls().iter_rows()}


def _film(title: str, facts: dict[str, Any]) -> dict[str, str | None]:
    listed = {column: tidy(", ".join(facts.get(column) or [])) or None for column in LISTED}
    return {"name": title, **listed, "plot": tidy(facts.get("plot") or "") or None}


def _dialogues(path: Path, titles: dict[str, str]) -> list[Dialogue]:
    dialogues = []
    for number, record in read_json_lines(path):
        try:
            dialogues.append(_dialogue(record, titles))
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}, line {number}: not a ReDial dialogue: {error!r}.") from error
    return [dialogue for dialogue in dialogues if dialogue.replies()]


def _dialogue(record: dict[str, Any], titles: dict[str, str]) -> Dialogue:
    """A speaker's messages in a row are one turn. One that another follows gets a full stop, if it has none."""
    utterances = [
        (one["senderWorkerId"], text) for one in record["messages"] if (text := tidy(html.unescape(one["text"])))
    ]
    messages, spans = [], []
    for turn, (speaker, run) in enumerate(groupby(utterances, lambda message: message[0])):
        *earlier, last = (text for _, text in run)
        parts = MENTION.split(" ".join([*(text + "." * text[-1].isalnum() for text in earlier), last]))
        content = parts[0]
        for film, following in zip(parts[1::2], parts[2::2], strict=True):
            if title := titles.get(film):
                spans.append((turn, len(content), len(content) + len(title), title))
            content += (title or f"@{film}") + following
        messages.append((assistant if speaker == record["respondentWorkerId"] else user)(content))
    return Dialogue(record["conversationId"], messages, {"hints": {"entities": spans}})


SPEC = CorpusSpec(
    read,
    score_replies,
    files=[
        RemoteFile(TRAIN, ARCHIVE, None, PUBLISHER),
        RemoteFile(TEST, ARCHIVE, "d7781750787d104ac005e829cc7e6277d25b14644a223b0c2445aaaded6b19ac", PUBLISHER),
        RemoteFile(FILMS, ARCHIVE, "0d408daa474ac95b959a739a261dddd997dd800f5ea585da15a434a26187dbb0", PUBLISHER),
        RemoteFile(
            METADATA,
            f"{METADATA_FOLDER}/redial/{METADATA}",
            "7bdfe9a9c7f1b4d59aa9a5aeba0029071fd5a7232b61c8257212a335ffe424f7",
            METADATA_PAGE,
        ),
    ],
    settings={"method": "recommend"},
    caveat="Published figures use the whole training set, and are not comparable.",
    headline=HEADLINE,
)
