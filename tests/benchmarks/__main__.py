"""Speed, measured beside baselines in one run: python -m tests.benchmarks --json. See docs/performance.md."""

import argparse
import importlib
import json
import os
import subprocess
import sys
from contextlib import redirect_stdout

from ke_core.lm.job import ALLOCATOR

DEFAULT_PARTS = ["training", "decoding", "generation"]
PARTS = [*DEFAULT_PARTS, "startup", "scaling", "synthetic"]
AS_THE_TRAINER = {"training", "synthetic"}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=DEFAULT_PARTS, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--in-process", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    results = {}
    for part in arguments.only:
        if arguments.in_process:
            with redirect_stdout(sys.stderr):
                results |= importlib.import_module(f"tests.benchmarks.{part}").measure()
        else:
            # A process for each part, with the allocator that `ke run` gives it. Its baselines get the same.
            environment = (ALLOCATOR if part in AS_THE_TRAINER else {}) | dict(os.environ)
            command = [sys.executable, "-m", "tests.benchmarks", "--in-process", "--json", "--only", part]
            results |= json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    results = {key: round(value, 2) if isinstance(value, float) else value for key, value in results.items()}
    print(json.dumps(results) if arguments.json else "\n".join(f"{key:40} {value}" for key, value in results.items()))


if __name__ == "__main__":
    main()
