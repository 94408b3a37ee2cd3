"""Our trainer beside the machine's matrix peak, without the slow baselines."""

from tests.benchmarks import training


def measure():
    return training.measure(["ours"])
