"""Time and memory at a usual size and at ten times it. Each is measured once."""

import os
import tempfile

from tests.benchmarks.generation import generate, grown_demo
from tests.benchmarks.timing import ke

GENERATED = [(10_000, 100_000), (100_000, 100_000), (10_000, 1_000_000), (100_000, 1_000_000)]
RUN_ROWS = [40, 400]


def measure():
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for rows, dialogues in GENERATED:
            taken, memory, _ = generate(grown_demo(rows, folder), dialogues, folder)
            name = f"generate_{rows}_rows_{dialogues}_dialogues"
            results |= {f"{name}_seconds": taken, f"{name}_gb": memory}
        for rows in RUN_ROWS:
            # The default amount of data for each row, on a model so small that handling the data shows.
            options = ["--recipe=cpu", "--set=model.base=scratch"]
            environment = os.environ | {"KE_HOME": f"{folder}/home-{rows}"}
            taken, memory, _ = ke("run", *grown_demo(rows, folder), *options, env=environment)
            results |= {f"run_{rows}_rows_seconds": taken, f"run_{rows}_rows_gb": memory}
    return results
