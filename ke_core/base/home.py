"""Where all state lives."""

import os
from pathlib import Path

from ke_core.base.errors import InputError

MANIFEST = "ke_manifest.json"
"""The file that makes a folder a model of ours."""


def ke_home() -> Path:
    return Path(os.environ.get("KE_HOME") or "~/.ke-flows").expanduser().resolve()


def make_home() -> None:
    try:
        ke_home().mkdir(0o700, parents=True, exist_ok=True)  # Its caches hold what was left out of the models.
    except OSError as error:
        raise InputError(f"{ke_home()}: cannot keep state there: {error.strerror}. Set KE_HOME.") from error
