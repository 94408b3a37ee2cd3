"""Where a KB is: a file, a folder or a database."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from ke_core.base.errors import InputError

SQLITE_ENDINGS = (".sqlite", ".sqlite3", ".db")
RDF_FORMATS = {".nt": "nt", ".ttl": "turtle"}
SCHEME = re.compile(r"(?i)([a-z][a-z\d+.-]+):/")
PASSWORD = r"://[^/]*:.*@|[?&]\w*password="
PASSWORD_VARIABLE = "PGPASSWORD"


@dataclass(frozen=True)
class Database:
    """It answers as a path does, where a KB's place is named or checked."""

    address: str
    """A SQLite file's path, or a PostgreSQL address without a password."""

    def __str__(self) -> str:
        return self.address

    @property
    def is_file(self) -> bool:
        return not SCHEME.match(self.address)

    @property
    def stem(self) -> str:
        if self.is_file:
            return Path(self.address).stem
        return unquote(self.address.partition("?")[0].partition("://")[2].partition("/")[2])

    @property
    def secret_name(self) -> str:
        """Of the Prefect block that may hold its password."""
        return "postgres-" + re.sub(r"[^a-z\d]+", "-", self.stem.lower()).strip("-")

    def absolute(self) -> Self:
        return type(self)(str(Path(self.address).absolute())) if self.is_file else self


Place = Path | Database


def place_of(given: str | Place) -> Place:
    text = str(given)
    if not (scheme := SCHEME.match(text)):
        is_sqlite = Path(text).suffix.lower() in SQLITE_ENDINGS and not os.path.isdir(text)  # noqa: PTH112
        return Database(text) if is_sqlite else Path(text)
    # No message repeats the address, since a password may be anywhere in a wrong one.
    if scheme[1].lower() not in ("postgresql", "postgres") or "://" not in text:
        raise InputError("A KB's address must be text that begins with postgresql://. Any other KB is a local file.")
    database = Database("postgresql://" + text.partition("://")[2])
    if re.search(PASSWORD, text):
        raise InputError(
            f"Leave the password out of the address, which is stored and shown. Put it in {PASSWORD_VARIABLE}, "
            "or in a Prefect secret called postgres-DATABASE."
        )
    if not database.stem:
        raise InputError("The address names no database. Write it as postgresql://user@host:5432/database.")
    return database


def check_exists(place: Place) -> None:
    if (isinstance(place, Path) or place.is_file) and not os.path.exists(str(place)):  # noqa: PTH110  # It never raises.
        where = "" if Path(str(place)).is_absolute() else f" It was looked for in {Path.cwd()}. Give its full path."
        raise InputError(f"{place}: no such file.{where}")
