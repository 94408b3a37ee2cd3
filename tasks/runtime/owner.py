"""The password by which our own Prefect and MLflow servers tell their owner from the machine's other accounts."""

import os
import secrets
from contextlib import suppress

from ke_core.base.home import ke_home, make_home

CLIENT_VARIABLE, SERVER_VARIABLE = "PREFECT_API_AUTH_STRING", "PREFECT_SERVER_API_AUTH_STRING"


def credentials() -> str:
    """As `user:password`. They are made once, in a file that only the owner can read."""
    if own := os.environ.get(SERVER_VARIABLE):
        return own
    make_home()
    path, draft = ke_home() / "credentials", ke_home() / f".credentials-{os.getpid()}"
    if not path.exists():
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
            stream.write(f"owner:{secrets.token_urlsafe(24)}")
        with suppress(FileExistsError):  # Another command was first.
            os.link(draft, path)
        draft.unlink()
    return path.read_text().strip()
