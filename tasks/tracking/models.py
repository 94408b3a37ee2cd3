"""From what the user calls a model to its folder. MLflow is imported only for a registered one."""

from pathlib import Path

from ke_core.models.model_folder import is_folder


def locate_model(reference: str) -> Path:
    if is_folder(reference):
        return Path(reference).absolute()

    from tasks.tracking.registry import fetch_model

    return fetch_model(reference)
