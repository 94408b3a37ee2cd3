"""The latest state of a training, as one safetensors file, so that it can go on after an interruption."""

import shutil
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save_file

from ke_core.lm.learner import Optimiser

PATTERN = "step-*.safetensors"


def resume(optimiser: Optimiser, work: Path, order: np.ndarray) -> int:
    """Load the weights, the optimiser and `order`, which steering changes. Returns the number of steps done."""
    if not (saved := sorted(work.glob(PATTERN))):
        return 0
    state = load_file(saved[-1])
    order[:] = state.pop("order").numpy()
    optimiser.load_state(state)
    return int(saved[-1].stem.removeprefix("step-"))


def save(accelerator: Accelerator, optimiser: Optimiser, work: Path, order: np.ndarray, step: int) -> None:
    if accelerator.is_main_process:
        (scratch := work / "partial").mkdir(exist_ok=True)
        try:
            save_file(optimiser.state() | {"order": torch.from_numpy(order)}, scratch / "state")
            (scratch / "state").rename(work / PATTERN.replace("*", f"{step:09}"))
        finally:
            shutil.rmtree(scratch)
        for older in sorted(work.glob(PATTERN))[:-1]:
            older.unlink()
    accelerator.wait_for_everyone()
