import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
import torch

ROUNDS = 5


def seconds(action):
    started = time.perf_counter()
    action()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def medians(rounds):
    """Ratios are taken within a round, so that a slow spell of the machine hits both sides."""
    summaries = {"": statistics.median, "_low": min, "_high": max}
    return {
        key + end: float(summary(one[key] for one in rounds)) for key in rounds[0] for end, summary in summaries.items()
    }


class LargeProduct:
    def __init__(self, device, dtype):
        self.size = 8192 if device.type == "cuda" else 2048
        self.left, self.right, self.product = torch.randn(3, self.size, self.size, device=device, dtype=dtype)

    def flops(self):
        """The rates of a few products, after one that fills the caches."""
        times = [seconds(lambda: torch.mm(self.left, self.right, out=self.product)) for _ in range(6)]
        return [2 * self.size**3 / taken for taken in times[1:]]


def ke(*arguments, **options):
    """The seconds, the peak resident GB of all its processes, and the stdout of a `ke` command."""
    started, peak = time.perf_counter(), 0
    command = [Path(sys.executable).with_name("ke"), *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    while True:
        try:
            output, _ = process.communicate(timeout=0.1)
        except subprocess.TimeoutExpired:
            peak = max(peak, sum(map(_resident_bytes, [process, *process.children(recursive=True)])))
        else:
            assert process.returncode == 0
            return time.perf_counter() - started, peak / 1e9, output


def _resident_bytes(process):
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
