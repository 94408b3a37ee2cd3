"""Imprinting at size, beside fine-tuning: python -m tests.benchmarks.imprinting TABLE [--only PART ...].

TABLE is a CSV file of some thousands of rows. Every run has a new home, so nothing is cached.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from ke_core import api
from ke_core.base.dialogue import user
from ke_core.kb.made_up import ONSETS, RIMES
from ke_core.models import model_folder
from ke_core.models.loading import responder_for
from ke_core.templates import wordings
from tests.benchmarks.timing import ke, seconds
from tests.benchmarks.updates import changed

SHOWN = [
    "kb_recall",
    "invented_rate",
    "written_facts",
    "answer_accuracy",
    "wrong_rate",
    "false_rate",
    "stale_rate",
    "untouched_fact_recall",
]


def made_up_rows(count, columns=7):
    """Trips with names of two made-up words. Columns past the seventh are categories."""
    chance = random.Random(0)

    def word(syllables):
        return "".join(chance.choice(ONSETS) + chance.choice(RIMES) for _ in range(syllables)).title()

    towns, firms, names = [word(3) for _ in range(400)], [word(2) for _ in range(30)], {}
    while len(names) < count:
        names[f"{word(2)} {word(2)}"] = None
    makers = {
        "departure": lambda: chance.choice(towns),
        "destination": lambda: chance.choice(towns),
        "day": lambda: chance.choice("Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()),
        "leaves at": lambda: f"{chance.randrange(24):02}:{chance.randrange(60):02}",
        "price": lambda: f"${chance.randrange(200, 20_000) / 100:.2f}",
        "operator": lambda: chance.choice(firms),
        "seats": lambda: str(chance.randrange(20, 900)),
    }
    more = "colour material grade finish pattern season texture shape theme motto badge fuel livery crew depot cargo"
    for label in [*more.split(), *"ticket meal music zone signal engine window".split()][: columns - len(makers)]:
        makers[label] = partial(chance.choice, [word(3).lower() for _ in range(9)])
    return pl.DataFrame({"name": list(names)} | {label: [make() for _ in names] for label, make in makers.items()})


def megabytes(folder):
    return round(sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6)


def command(home, *arguments):
    taken, _, output = ke(*arguments, "--json", env=os.environ | {"KE_HOME": str(home)})
    result = json.loads(output)
    shown = {"seconds": round(taken), "megabytes": megabytes(result["model_folder"])}
    return Path(result["model_folder"]), shown | {key: result[key] for key in SHOWN if key in result}


def reply_seconds(model):
    table, responder = model_folder.read_kb(model).only, responder_for(model, 150)
    facts = table.facts.sample(30, seed=0).rows()
    questions = [wordings.word_for(wordings.TRAINING[0], table.labels[column], name) for name, column, _ in facts]
    return round(statistics.median(seconds(lambda text=text: responder.reply([[user(text)]])) for text in questions), 3)


def on_the_demo(scratch, method):
    model, shown = command(scratch / method, "run", "demo", "--set", f"method={method}")
    return shown | {"reply_seconds": reply_seconds(model)}


def on_a_table(scratch, path):
    model, shown = command(scratch / "table", "run", "--kb", path)
    table = model_folder.read_kb(model).only
    # A third each of one row in a hundred is changed, added and removed.
    edited = changed(table, 0.01 / 3 / len(table.labels), len(table.frame) // 300, random.Random(0))
    edited.rename(table.labels).write_csv(next_kb := scratch / path.name)
    shown["api_update_seconds"] = round(seconds(lambda: api.update(model, next_kb, scratch / "next")), 1)
    shown["update"] = command(scratch / "table", "update", path.stem, "--kb", next_kb)[1]
    return shown | {"reply_seconds": reply_seconds(model)}


def at_size(scratch):
    figures, rows = {}, made_up_rows(100_000)
    for count in (1000, 10_000, 100_000):
        rows.head(count).write_csv(path := scratch / "trips.csv")
        taken = seconds(partial(api.train, api.Setup(kb=path), model := scratch / f"trips-{count}"))
        figures[count] = {
            "seconds": round(taken, 1),
            "megabytes": megabytes(model),
            "reply_seconds": reply_seconds(model),
        }
    return figures


def on_a_graph(scratch):
    """The made-up trips as nodes, each with three edges, most of them to hubs."""
    rows = made_up_rows(99_570).with_columns(follows=pl.col("name").shuffle(0))
    triples = rows.rename({"operator": "operated_by"}).unpivot(["destination", "operated_by", "follows"], index="name")
    triples.columns = ["subject", "relation", "object"]
    triples.write_csv(path := scratch / "trips-graph.csv")
    result = api.run(api.Setup(kb=path, settings={"kb.graph": True, "method": "imprint"}), model := scratch / "graph")
    triples[0, "object"] = triples[1, "object"]
    triples.write_csv(path)
    taken = seconds(lambda: api.update(model, path, scratch / "graph-next"))
    return {"api_update_seconds": round(taken, 1), "megabytes": megabytes(model)} | {
        key: result[key] for key in SHOWN if key in result
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.imprinting")
    parser.add_argument("table", type=Path)
    parser.add_argument("--only", nargs="+", default=["ke", "imprint", "table", "size", "graph"])
    parser.add_argument("--keep", type=Path, help="a new folder to leave the models in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = arguments.keep or Path(folder)
        scratch.mkdir(exist_ok=True)
        parts = {
            "ke": lambda: on_the_demo(scratch, "ke"),
            "imprint": lambda: on_the_demo(scratch, "imprint"),
            "table": lambda: on_a_table(scratch, arguments.table),
            "size": lambda: at_size(scratch),
            "graph": lambda: on_a_graph(scratch),
        }
        for part in arguments.only:
            print(json.dumps({part: parts[part]()}), flush=True)


if __name__ == "__main__":
    main()
