"""What each release stored. A registry's database is a SQL dump, in which /KE_HOME stands for the home folder."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from ke_core.models import model_folder


def unpack_release(version, folder):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    dump = (folder / "home/mlflow/mlflow.sql").read_text().replace("/KE_HOME", str(folder / "home"))
    with closing(sqlite3.connect(folder / "home/mlflow/mlflow.db")) as database:
        database.executescript(dump)
    return folder


def model_with(price, release):
    folders = [manifest.parent for manifest in release.rglob("ke_manifest.json")]
    return next(folder for folder in folders if price in model_folder.read_kb(folder).only.frame["price"])
