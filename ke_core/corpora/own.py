"""The user's own files: a table or a folder of them, and dialogues in JSON Lines."""

from collections.abc import Mapping
from pathlib import Path

from ke_core.corpora.corpus import Corpus, CorpusSpec
from ke_core.dialogue import Dialogue
from ke_core.errors import InputError
from ke_core.kb.folder import read_kb
from ke_core.messages import read_turns
from ke_core.recipes import KBSettings
from ke_core.templates.vocabulary import kb_finder
from ke_core.textfile import read_json_lines


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    kb = read_kb(files["kb"], settings, not_tables=files.values())
    if "dialogues" not in files:
        return Corpus(kb, {"train": []})
    dialogues = read_dialogue_lines(files["dialogues"])
    texts = [turn["content"] for dialogue in dialogues for turn in dialogue.messages]
    if not any(any(map(kb_finder(table).find, texts)) for table in kb):
        first = kb.tables[0]
        raise InputError(
            f"{files['dialogues']}: no dialogue mentions anything in {files['kb']}. "
            f"Write values as the KB does, such as {first.frame[first.name_column][0]!r}."
        )
    return Corpus(kb, {"train": dialogues})


def read_dialogue_lines(path: Path) -> list[Dialogue]:
    lines = read_json_lines(path)
    dialogues = [Dialogue(f"line-{number}", read_turns(record, f"{path}, line {number}")) for number, record in lines]
    if not dialogues:
        raise InputError(f"{path}: holds no dialogues.")
    return dialogues


# These dialogues are all for training, so the audit is the only score.
SPEC = CorpusSpec(read, score=lambda corpus, split, replies: [])
