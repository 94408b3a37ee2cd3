"""The user's own files: a table, and dialogues in JSON Lines."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from ke_core.corpora.corpus import Corpus, CorpusSpec
from ke_core.dialogue import Dialogue, Role, Turn
from ke_core.errors import InputError
from ke_core.kb.files import read_table
from ke_core.recipes import KBSettings
from ke_core.templates.reading import kb_finder
from ke_core.textfile import read_json_lines, tidy


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    kb = read_table(files["kb"], settings)
    if "dialogues" not in files:
        return Corpus(kb, {"train": []})
    dialogues = read_dialogue_lines(files["dialogues"])
    finder = kb_finder(kb)
    if not any(finder.find(turn["content"]) for dialogue in dialogues for turn in dialogue.messages):
        raise InputError(
            f"{files['dialogues']}: no dialogue mentions anything in {files['kb']}. "
            f"Write values as the KB does, such as {kb.frame[kb.name_column][0]!r}."
        )
    return Corpus(kb, {"train": dialogues})


def read_dialogue_lines(path: Path) -> list[Dialogue]:
    lines = read_json_lines(path)
    dialogues = [Dialogue(f"line-{number}", _turns(record, f"{path}, line {number}")) for number, record in lines]
    if not dialogues:
        raise InputError(f"{path}: holds no dialogues.")
    return dialogues


def _turns(record: Any, place: str) -> list[Turn]:
    messages = record.get("messages") if isinstance(record, dict) else None
    if not isinstance(messages, list):
        raise InputError(f'{place}: expected {{"messages": [{{"role": "user", "content": "…"}}, …]}}.')
    turns: list[Turn] = []
    for number, message in enumerate(messages, start=1):
        if not isinstance(message, dict) or message.get("role") not in get_args(Role):
            raise InputError(f'{place}: message {number} needs a "role" of exactly "user", "assistant" or "system".')
        content = message.get("content")
        if not isinstance(content, str) or not content.strip():
            raise InputError(f'{place}: message {number} needs text as its "content".')
        turns.append({"role": message["role"], "content": tidy(content)})
    if all(turn["role"] != "assistant" for turn in turns):
        raise InputError(f"{place}: the dialogue has no assistant message to learn from.")
    return turns


# These dialogues are all for training, so the audit is the only score.
SPEC = CorpusSpec(read, score=lambda corpus, split, replies: [])
