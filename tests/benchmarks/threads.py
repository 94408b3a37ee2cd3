"""A training step beside one busy process, on every core and on one thread."""

import os
import subprocess
import sys
import tempfile

from tests.benchmarks.timing import medians

ROUNDS = 3
TRAIN = """
import sys, time
from ke_core import api
times = []
settings = {"train.tokens": 7000, "train.min_steps": 1, "train.steering_rounds": 0}
setup = api.Setup("demo", recipe="cpu", settings=settings)
api.train(setup, sys.argv[1], lambda report: times.append((report["step"], time.perf_counter())))
print((times[-1][1] - times[0][1]) / (times[-1][0] - times[0][0]))
"""


def step_seconds(**variables):
    with tempfile.TemporaryDirectory() as folder:
        return float(subprocess.check_output([sys.executable, "-c", TRAIN, folder], env=os.environ | variables))


def one_round():
    every, one = step_seconds(), step_seconds(OMP_NUM_THREADS="1")
    return {"step_ms": 1000 * every, "step_vs_one_thread": every / one}


def measure():
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        return medians([one_round() for _ in range(ROUNDS)])
    finally:
        busy.kill()
