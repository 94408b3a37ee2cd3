"""`ke generate`, from start to exit, on the demo's dialogues and its table grown to 100,000 rows."""

import json
import random
import tempfile
from pathlib import Path

import polars as pl

from ke_core.corpora.source import EXAMPLES
from tests.benchmarks.timing import ROUNDS, ke, medians

ROWS, DIALOGUES = 100_000, 1_000_000


def grown_demo(rows, folder):
    """The arguments that name it. New rows have values of their own, so that the examples' counts stay true."""
    demo, chance = pl.read_csv(EXAMPLES["demo"] / "kb.csv", infer_schema=False), random.Random(0)

    def words(count):
        syllables = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aeiou"]
        return ["".join(chance.choices(syllables, k=4)).title() for _ in range(count)]

    types, origins, flavours = words(20), words(100), words(30)
    more = [
        (
            str(1000 + number),
            " ".join(words(2)),
            *map(chance.choice, (types, origins, flavours)),
            f"${chance.randrange(3000, 9999) / 100:.2f}",
            f"{chance.choice('FGHJK')}{chance.randrange(1, 999)}",
        )
        for number in range(rows - len(demo))
    ]
    path = Path(folder, f"kb-{rows}.csv")
    pl.concat([demo, pl.DataFrame(more, schema=demo.schema, orient="row")]).write_csv(path)
    return "--kb", path, "--dialogues", EXAMPLES["demo"] / "dialogues.jsonl"


def generate(source, dialogues, folder):
    taken, memory, output = ke(
        "generate", *source, "--out", folder, f"--set=generate.max_dialogues={dialogues}", "--json"
    )
    return taken, memory, json.loads(output)["ke_dialogues"]


def measure():
    with tempfile.TemporaryDirectory() as folder:
        source = grown_demo(ROWS, folder)
        generate(source, 1000, folder)
        # Some queries have fewer results than their share, so a little more is asked for.
        runs = [generate(source, DIALOGUES * 104 // 100, folder) for _ in range(ROUNDS)]
    assert all(count >= DIALOGUES for _, _, count in runs)
    rounds = [{"generate_per_second": count / taken, "generate_dialogues": count} for taken, _, count in runs]
    return medians(rounds) | {"generate_peak_gb": max(memory for _, memory, _ in runs)}
