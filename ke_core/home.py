"""Where all state lives."""

import os
from pathlib import Path


def ke_home() -> Path:
    return Path(os.environ.get("KE_HOME") or "~/.ke-flows").expanduser().resolve()
