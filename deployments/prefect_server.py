"""Prefect's server for its owner alone, on the host and the port given.

Its SQLite transactions queue up for the write lock. Prefect begins most of them without it. One that reads and then
writes fails at once if another wrote meanwhile, and its request gets status 503.
"""

import sys
from typing import Any

import uvicorn
from prefect.server.api.server import create_app
from prefect.server.database.configurations import AioSqliteConfiguration

from deployments.owner_only import OwnerOnly

_begin = AioSqliteConfiguration.begin_transaction


def _begin_with_the_lock(self: AioSqliteConfiguration, session: Any, with_for_update: bool = False) -> Any:
    return _begin(self, session, True)


if __name__ == "__main__":
    AioSqliteConfiguration.begin_transaction = _begin_with_the_lock  # type: ignore[method-assign]
    app = OwnerOnly(create_app(final=True), is_prefect=True)
    uvicorn.run(app, host=sys.argv[1], port=int(sys.argv[2]), log_level="warning")
