"""A training step beside one busy process, on every core and on one thread."""

import os
import subprocess
import sys
import tempfile

from tests.benchmarks.timing import medians

ROUNDS = 3
TRAIN = """
import json, sys, time
from ke_core import api
times = []
setup = api.Setup("demo", recipe="cpu", settings=json.loads(sys.argv[1]))
api.train(setup, sys.argv[2], lambda report: times.append((report["step"], time.perf_counter())))
print((times[-1][1] - times[0][1]) / (times[-1][0] - times[0][0]))
"""
METHODS = {
    "imprint": '{"imprint.tokens": 60000}',
    "ke": '{"train.tokens": 7000, "train.min_steps": 1, "train.steering_rounds": 0}',
}


def step_seconds(settings, **variables):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", TRAIN, settings, folder]
        return float(subprocess.check_output(command, env=os.environ | variables))


def one_round():
    figures = {}
    for method, settings in METHODS.items():
        every, one = step_seconds(settings), step_seconds(settings, OMP_NUM_THREADS="1")
        figures |= {f"{method}_step_ms": 1000 * every, f"{method}_step_vs_one_thread": every / one}
    return figures


def measure():
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        return medians([one_round() for _ in range(ROUNDS)])
    finally:
        busy.kill()
