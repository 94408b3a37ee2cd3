"""Prefect's command line, with a server whose SQLite transactions queue up for the write lock.

Prefect begins most of them without it. One that reads and then writes fails at once if another wrote meanwhile, and its
request gets status 503.
"""

import runpy
from typing import Any

from prefect.server.database.configurations import AioSqliteConfiguration

_begin = AioSqliteConfiguration.begin_transaction


def _begin_with_the_lock(self: AioSqliteConfiguration, session: Any, with_for_update: bool = False) -> Any:
    return _begin(self, session, True)


if __name__ == "__main__":
    AioSqliteConfiguration.begin_transaction = _begin_with_the_lock  # type: ignore[method-assign]
    runpy.run_module("prefect", run_name="__main__")
