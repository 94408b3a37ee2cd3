"""A database's password, from a Prefect secret."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ke_core.base.places import PASSWORD_VARIABLE, Database, place_of


def may_need_a_secret(kb: Any) -> bool:
    is_server = bool(kb) and isinstance(place := place_of(kb), Database) and not place.is_file
    return is_server and PASSWORD_VARIABLE not in os.environ


@contextmanager
def password_for(kb: Any) -> Iterator[None]:
    """Inside, it is in this process's environment, where PostgreSQL's client looks for it."""
    if not may_need_a_secret(kb):
        yield
        return
    from prefect.blocks.system import Secret

    with suppress(ValueError):  # There is no such secret, and the database may need none.
        secret: Any = Secret.load(Database(str(kb)).secret_name)
        os.environ[PASSWORD_VARIABLE] = str(secret.get())
    try:
        yield
    finally:
        os.environ.pop(PASSWORD_VARIABLE, None)
