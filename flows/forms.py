"""The fields that flows share, as the Prefect UI shows them."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from ke_core.base.errors import InputError
from ke_core.base.places import PASSWORD
from ke_core.corpora.names import CorpusName

UNREADABLE = "(unreadable)"
"""The key under which settings that could not be read say why."""
Corpus = Annotated[
    CorpusName,
    Field(description="What to train on. The demo is a small tea shop. For your own data, leave this and give a KB."),
]
Recipe = Annotated[
    Literal["auto", "tiny", "cpu", "gpu", "paper"],
    Field(description="auto is gpu where there is one, else cpu. tiny takes seconds, and learns little."),
]
# The UI would hide an optional field behind a choice of its type and "None". These are plain boxes, and empty is None.
EMPTY_IS_NONE = BeforeValidator(lambda value: (value.strip() if isinstance(value, str) else value) or None)
STARTS_EMPTY = Field(json_schema_extra={"default": ""})
Text = Annotated[str | None, EMPTY_IS_NONE, WithJsonSchema({"type": "string"}), STARTS_EMPTY]
Number = Annotated[int | None, WithJsonSchema({"type": "integer"})]
TRIMMED = BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)
AS_A_SHELL_WOULD = BeforeValidator(lambda value: _as_typed(value) if isinstance(value, str) else value)
File = Annotated[Path | None, EMPTY_IS_NONE, AS_A_SHELL_WOULD, WithJsonSchema({"type": "string"}), STARTS_EMPTY]

KB_HELP = (
    "The full path of your table (CSV, JSON, Parquet, xlsx), of a folder of them or of a SQLite file, "
    "or an address such as postgresql://user@host/database, without its password."
)
# Prefect stores what a form holds, so its server must refuse a password.
PLACE = {"type": "string", "pattern": f"^(?![\\s\\S]*(?:{PASSWORD}))"}
AS_TEXT = BeforeValidator(lambda value: value and _as_typed(str(value)))
KB = Annotated[str, AS_TEXT, WithJsonSchema(PLACE | {"minLength": 1}), Field(description=f"Required. {KB_HELP}")]
OptionalKB = Annotated[
    str | None, EMPTY_IS_NONE, AS_TEXT, WithJsonSchema(PLACE), STARTS_EMPTY, Field(description=KB_HELP)
]
Model = Annotated[
    str, AS_A_SHELL_WOULD, Field(description="A registered name (its champion), a models:/ URI or a model's folder.")
]
Graph = Annotated[bool, Field(description="The KB is a graph: its file holds subject, relation, object triples.")]
Dialogues = Annotated[File, Field(description="The full path of your example dialogues, as JSON Lines, JSON or CSV.")]
HeldOut = Annotated[File, Field(description="The full path of further dialogues, on which the gate compares models.")]
Templates = Annotated[File, Field(description="The full path of your own templates with SQL or Cypher, as JSON Lines.")]
Data = Annotated[File, Field(description="The folder of a corpus's files. Without it, they are downloaded.")]
Name = Annotated[Text, Field(description="The model's name in MLflow. Default: the corpus's or the KB's name.")]
Settings = Annotated[
    dict[str, Any] | None,
    BeforeValidator(lambda value: _settings_of(value) if isinstance(value, str) else value),
    # The UI shows a box for the first. Programs give the second.
    WithJsonSchema({"anyOf": [{"type": "string", "title": "Text"}, {"type": "object"}, {"type": "null"}]}),
    STARTS_EMPTY,
    Field(description="Changes to the recipe, one on each line, such as seed=1"),
]


def _as_typed(path: str) -> str:
    """Without the spaces and quotes that pasting brings, and with ~ for the home folder."""
    return os.path.expanduser(path.strip().strip('"'))  # noqa: PTH111  # A name or an address must stay as it is.


def _settings_of(text: str) -> Any:
    """It raises nothing, since a run whose form is refused would end without a word of ours."""
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            return {UNREADABLE: f"The settings are not valid JSON: {error}."}
    lines = [line.partition("=") for line in re.split(r"\n|[,;]? +(?=[\w.]+=)", text) if line.strip()]
    if wrong := [key for key, equals, _ in lines if not equals]:
        return {UNREADABLE: f"The settings line {wrong[0].strip()!r} is not KEY=VALUE, such as seed=1."}
    return {key.strip(): value.strip() for key, _, value in lines}


def check(parameters: Iterable[Any]) -> None:
    for settings in (one for one in parameters if isinstance(one, dict) and UNREADABLE in one):
        raise InputError(settings[UNREADABLE])


def with_graph(settings: dict[str, Any] | None, graph: bool) -> dict[str, Any]:
    """The box for a graph is a setting, so that a model remembers it."""
    return ({"kb.graph": True} if graph else {}) | (settings or {})
