"""Forced queries against the interpreter, at size: python -m tests.benchmarks.forced [--tables ROWS:QUERIES ...]."""

import argparse
import json
import logging
import tempfile
import time
from pathlib import Path

from ke_core.models.imprint.english import phrases
from tests.forced import Forced

TABLES = ["5:500", "20:1000", "40:1000", "64:1000", "100:1000", "300:1000", "600:1000", "1000:1000", "3000:1000"]
TABLES += ["10000:1000", "30000:300", "100000:200"]


def measure(rows, count, seed):
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        forced = Forced(Path(folder), rows, seed)
        built, queries = time.monotonic(), [forced.query() for _ in range(count)]
        pairs = zip(forced.replies(queries), map(forced.interpreter.reply, queries), strict=True)
        others = [(said, expected) for said, expected in pairs if said != expected]
        wrong = [pair for pair in others if phrases.UNFINISHED.removeprefix(", but") not in pair[0]]
        megabytes = sum(file.stat().st_size for file in forced.model.iterdir()) // 10**6
    sizes = {"rows": rows, "queries": count, "megabytes": megabytes, "build_seconds": round(built - start)}
    return sizes | {"gave_up": len(others) - len(wrong), "wrong": len(wrong), "first_wrong": wrong[:3]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES, metavar="ROWS:QUERIES")
    logging.disable(logging.WARNING)
    for table in parser.parse_args().tables:
        rows, count = map(int, table.split(":"))
        print(json.dumps(measure(rows, count, seed=rows)), flush=True)
