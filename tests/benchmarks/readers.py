"""Processor seconds to read each kind of source, at one size and at ten times that."""

import json
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import polars as pl

from ke_core.base.places import place_of
from ke_core.base.settings import KBSettings
from ke_core.corpora.dialogue_files import read_dialogues
from ke_core.kb.read import read_kb
from tests import postgresql

SIZES = (4000, 40_000)


def sources(count, folder, server):
    rows = [(f"Part {number}", f"{number % 90}.50", f"hue{number % 7}") for number in range(count)]
    listed = ", ".join(map(str, rows))
    statements = f"CREATE TABLE parts (name text, price text, colour text); INSERT INTO parts VALUES {listed};"
    with closing(sqlite3.connect(folder / "kb.sqlite")) as database:
        database.executescript(statements)
    variants = [
        (name, *((name, "<p>Soft</p>", "Size") if size == "S" else [None] * 3), size, price)
        for name, price, _ in rows[::2]
        for size in "SL"
    ]
    headers = ["Handle", "Title", "Body (HTML)", "Option1 Name", "Option1 Value", "Variant Price"]
    nested = [{"name": name, "offer": {"price": price, "colour": colour}} for name, price, colour in rows]
    talks = [{"conversations": [{"from": "human", "value": row[0]}, {"from": "gpt", "value": row[1]}]} for row in rows]
    texts = {
        "shop.csv": pl.DataFrame(variants, headers, orient="row").write_csv(),
        "nested.json": json.dumps({"data": nested}),
        "faq.csv": "question,answer\n" + "\n".join(f"Is {name} in?,It costs {price}." for name, price, _ in rows),
        "triples.ttl": "\n".join(f"<{name.replace(' ', '_')}> <colour> <{colour}> ." for name, _, colour in rows),
        "dialogues.json": json.dumps(talks),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    files = {path.name: path for path in sorted(folder.iterdir())}
    return files | {"postgresql": server.create(f"parts_{count}", statements)}


def measure():
    os.environ["PGPASSWORD"], figures = postgresql.PASSWORD, {}
    with postgresql.server() as server:
        for count in (10, *SIZES):  # The first imports the libraries.
            with tempfile.TemporaryDirectory() as folder:
                for name, place in sources(count, Path(folder), server).items():
                    started, settings = time.process_time(), KBSettings(graph=name.endswith(".ttl"))
                    read_dialogues(place) if name == "dialogues.json" else read_kb(place_of(place), settings)
                    figures[f"{name}_{count}"] = time.process_time() - started
    return {key: seconds for key, seconds in sorted(figures.items()) if not key.endswith("_10")}
