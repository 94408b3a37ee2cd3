"""The latest state of a training, kept so that it can go on after an interruption."""

import shutil
from pathlib import Path

import numpy as np
from accelerate import Accelerator

ORDER = "order.npy"


def resume(accelerator: Accelerator, work: Path, order: np.ndarray) -> int:
    """Load the model, the optimiser and `order`, which steering changes. Returns the number of steps done."""
    if not (saved := sorted(work.glob("step-*"))):
        return 0
    accelerator.load_state(str(saved[-1]))
    order[:] = np.load(saved[-1] / ORDER)
    return int(saved[-1].name.removeprefix("step-"))


def save(accelerator: Accelerator, work: Path, order: np.ndarray, step: int) -> None:
    draft = work / "partial"
    accelerator.save_state(str(draft), safe_serialization=False)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        np.save(draft / ORDER, order)
        draft.rename(work / f"step-{step:09}")
        for older in sorted(work.glob("step-*"))[:-1]:
            shutil.rmtree(older)
    accelerator.wait_for_everyone()
