"""Speed, measured beside baselines in one run: python -m tests.benchmarks --json. See docs/results.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ke_core.lm.job import ALLOCATOR

DEFAULT_PARTS = ["training", "decoding", "generation"]
PARTS = [*DEFAULT_PARTS, "peak", "startup", "scaling", "synthetic", "graph", "choosing", "threads", "readers"]
AS_THE_TRAINER = {"training", "peak", "synthetic"}

MEASURE = """
import importlib, json, pathlib, sys
pathlib.Path(sys.argv[2]).write_text(json.dumps(importlib.import_module(sys.argv[1]).measure()))
"""


def measure_apart(module, allocator):
    """In its own process, with the allocator that `ke run` gives it. What it or its baselines print goes to stderr."""
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder) / "figures.json"
        command = [sys.executable, "-c", MEASURE, module, figures]
        subprocess.run(command, env=allocator | dict(os.environ), stdout=sys.stderr, check=True)
        return json.loads(figures.read_text())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=DEFAULT_PARTS, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args()
    results = {}
    for part in arguments.only:
        results |= measure_apart(f"tests.benchmarks.{part}", ALLOCATOR if part in AS_THE_TRAINER else {})
    results = {key: round(value, 2) if isinstance(value, float) else value for key, value in results.items()}
    print(json.dumps(results) if arguments.json else "\n".join(f"{key:40} {value}" for key, value in results.items()))


if __name__ == "__main__":
    main()
