"""Nights with a real PostgreSQL server, whose password is in a Prefect secret."""

import os
from pathlib import Path

from prefect.blocks.system import Secret

from flows.nightly import ke_nightly
from ke_core.base.home import ke_home
from ke_core.models import model_folder
from tasks.tracking import champions
from tests.postgresql import PASSWORD

LAMPS = """
CREATE TABLE lamps (name text PRIMARY KEY, price numeric(5, 2));
INSERT INTO lamps VALUES ('Moth', 12.5), ('Glow Worm', 30), ('Beacon', 44);
"""


def test_a_changed_row_reaches_the_champion_and_an_empty_or_absent_database_does_not(prefect_server, postgres):
    address = postgres.create("lighting", LAMPS)
    Secret(value=PASSWORD).save("postgres-lighting")

    def night():
        return ke_nightly(address, recipe="tiny", return_state=True)

    assert [night().result()["outcome"] for _ in range(2)] == ["trained", "unchanged"]
    postgres.execute("lighting", "UPDATE lamps SET price = 13 WHERE name = 'Moth'")
    result = night().result()
    assert (result["outcome"], result["written_facts"]) == ("updated", 100)
    postgres.execute("lighting", "DELETE FROM lamps")
    assert night().name == "Refused"
    postgres.execute("postgres", "DROP DATABASE lighting")
    assert night().name == "Refused"
    assert ("Moth", "13.00") in model_folder.read_kb(champions.champion_folder("lighting")).only.frame.rows()

    stored = (path for folder in (Path(result["model_folder"]), ke_home() / "mlflow") for path in folder.glob("*.*"))
    assert [path for path in stored if PASSWORD.encode() in path.read_bytes()] == []
    assert "PGPASSWORD" not in os.environ
