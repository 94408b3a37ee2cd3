"""From what the user calls a model to its folder. MLflow is imported only for a registered one."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from ke_core.models.model_folder import is_folder


def locate_model(reference: str) -> Path:
    if is_folder(reference):
        return Path(reference).absolute()

    from tasks.tracking.registry import fetch_model

    with redirect_stdout(sys.stderr):
        return fetch_model(reference)
