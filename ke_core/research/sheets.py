"""The sheets of the KE paper's Appendix B, for people to rate replies without knowing whose they are."""

import random
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from ke_core.base import storage
from ke_core.base.dialogue import Dialogue, Turn
from ke_core.kb.corpus import Corpus, Replies
from ke_core.kb.graph import Graph

HUMAN = "human"
KEY, HANDED_OUT = "key.parquet", "sheets"
BLANKS = {"humanness": {"humanness": (1, 4)}, "correctness": {"entities": (0, 99), "correct_entities": (0, 99)}}
"""For each kind of sheet, the columns to fill, with their least and greatest values."""
INSTRUCTIONS = {
    "humanness": [
        "Each row of the first tab has the start of a dialogue, and one reply to it.",
        "Read both. Under humanness, say how much the reply reads like one that a person would write there.",
        "Give a whole number from 1 (clearly not by a person) to 4 (wholly natural).",
        "Every reply has lost its capitals, and maybe some punctuation. Do not count that, or whether it is true.",
        "Work alone, and leave the column item as it is. Leave a row empty if you cannot judge it.",
    ],
    "correctness": [
        "Each row of the first tab has the start of a dialogue, and one reply to it.",
        "The further tabs hold the knowledge base. Where a row names a kb, use only that kb's rows.",
        "Under entities, count the reply's names and values of the knowledge base, such as an address or a price.",
        "Under correct_entities, count those that are true of the thing spoken of and answer what the user wants.",
        "Give 0 in both for a reply that has none. Case, spacing and punctuation make no value wrong.",
        "Work alone, and leave the column item as it is. Leave a row empty if you cannot judge it.",
    ],
}
WIDTHS = {"dialogue": 560, "reply": 340}


def export(
    corpus: Corpus[Any],
    split: str,
    systems: Mapping[str, Replies],
    to_scored_form: Callable[[str], str],
    turns: int,
    raters: int,
    seed: int,
    out: Path,
) -> int:
    """Every system, and the corpus's own writer, answers the same turns. Returns the number of rows in a sheet."""
    dialogues, shuffler = corpus.splits[split], random.Random(seed)
    places = [(index, turn) for index, talk in enumerate(dialogues) for turn in range(len(talk.replies()))]
    rows = []
    for index, turn in shuffler.sample(places, min(turns, len(places))):
        dialogue = dialogues[index]
        by_system = {name: replies[index][turn] for name, replies in systems.items()}
        shared = {"turn": f"{index}.{turn}", "dialogue": _transcript(dialogue.histories()[turn])}
        shared |= {"kb": dialogue.id if dialogue.hints.get("rows") else ""}
        for system, reply in (by_system | {HUMAN: dialogue.replies()[turn]}).items():
            rows.append(shared | {"system": system, "reply": blinded(reply, to_scored_form)})
    items = pl.DataFrame(shuffler.sample(rows, len(rows))).with_row_index("item", 1)
    kb_tabs = _kb_tabs(corpus, [dialogue for dialogue in dialogues if dialogue.id in set(items["kb"])])
    with storage.new_folder(out) as draft:
        (draft / HANDED_OUT).mkdir(parents=True)
        storage.write_parquet(items.select("item", "turn", "system", "reply"), draft / KEY)
        for kind, rater in [("correctness", 1), *(("humanness", rater + 1) for rater in range(raters))]:
            shown = items.select("item", *["kb"] * (kind == "correctness"), "dialogue", "reply")
            shuffled = shown.sample(fraction=1, shuffle=True, seed=shuffler.getrandbits(32))
            tabs = kb_tabs if kind == "correctness" else {}
            _write_sheet(draft / HANDED_OUT / f"{kind}-{rater}.xlsx", kind, shuffled, tabs)
    return len(items)


def blinded(reply: str, to_scored_form: Callable[[str], str]) -> str:
    """The same for ordinary text as for its scored form, since the difference would give a system away."""
    return _closed_up(to_scored_form(_closed_up(reply)))


def _closed_up(reply: str) -> str:
    text = " ".join(reply.lower().replace("_", " ").replace("’", "'").split())
    return re.sub(r" (?=[.,?!;:]|n ?'t\b|'\w)| -(?=(?:s|ly|er)\b)", "", text)


def _transcript(history: list[Turn]) -> str:
    return "\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in history)


def _kb_tabs(corpus: Corpus[Any], with_own_kbs: list[Dialogue]) -> dict[str, pl.DataFrame]:
    if isinstance(corpus.kb, Graph):
        return {"triples": corpus.kb.triples}
    if not any("rows" in split.hints for split in corpus.splits["train"]):
        return {table.name: table.frame for table in corpus.kb}
    rows: dict[str, list[dict[str, Any]]] = {}
    for dialogue in with_own_kbs:
        rows.setdefault(dialogue.hints["table"], []).extend({"kb": dialogue.id} | row for row in dialogue.hints["rows"])
    return {table: pl.DataFrame(table_rows, infer_schema_length=None) for table, table_rows in rows.items()}


def _write_sheet(path: Path, kind: str, items: pl.DataFrame, kb_tabs: Mapping[str, pl.DataFrame]) -> None:
    with xlsxwriter.Workbook(path) as workbook:
        bold, wrapped = workbook.add_format({"bold": True}), workbook.add_format({"text_wrap": True, "valign": "top"})
        blanks = items.with_columns(pl.lit(None).alias(column) for column in BLANKS[kind])
        for name, frame in {kind: blanks, "instructions": pl.DataFrame({kind: INSTRUCTIONS[kind]}), **kb_tabs}.items():
            tab = workbook.add_worksheet(name)
            tab.freeze_panes(1, 0)
            for place, column in enumerate(frame):
                tab.set_column_pixels(place, place, 900 if name == "instructions" else WIDTHS.get(column.name, 130))
                tab.write_string(0, place, column.name, bold)
                for row, cell in enumerate(column.cast(pl.String), start=1):
                    if cell:  # `write` would take some texts for formulas.
                        tab.write_string(row, place, cell, wrapped)
        for place, (least, most) in enumerate(BLANKS[kind].values(), start=items.width):
            rule = {"validate": "integer", "criteria": "between", "minimum": least, "maximum": most}
            workbook.worksheets()[0].data_validation(1, place, len(items), place, rule)
