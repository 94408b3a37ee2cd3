"""SQLite files and a real PostgreSQL server as KBs. The rows are model-written."""

import csv
import json
import shlex
import sqlite3
from contextlib import closing

import psycopg
import pytest
import xlsxwriter

from flows.cli.main import main
from ke_core.base import user_files
from ke_core.base.errors import InputError
from ke_core.base.places import place_of
from ke_core.base.settings import KBSettings
from ke_core.base.storage import fingerprint
from ke_core.kb import database
from ke_core.kb.read import read_kb, read_next
from tests.postgresql import PASSWORD
from tests.processes import free_port

RECORDS = """
CREATE TABLE "Band" ("BandId" integer PRIMARY KEY, "Name" text);
CREATE TABLE "Re""cord; --" (id integer PRIMARY KEY, title text, played_by integer REFERENCES "Band", api_key text);
CREATE TABLE plays (id integer PRIMARY KEY, seconds integer);
CREATE TABLE drafts (name text, note text);
INSERT INTO "Band" VALUES (1, 'The Otters'), (2, 'Glass Heron');
INSERT INTO "Re""cord; --" VALUES (2, 'Winter Wire', 2, 'k1'), (1, 'Slow Tide', 1, 'k2'), (3, 'Demo Tape', NULL, 'k3');
INSERT INTO plays VALUES (1, 200), (2, 180);
"""
TABLES = ['Re"cord; --', "Band", "drafts"]
FACTS = [("Slow Tide", "played_by", "The Otters"), ("Winter Wire", "played_by", "Glass Heron")]
SHOP = [
    {"name": "Café Crème", "price": "4.50", "organic": True, "code": "0123", "added": "2024-03-09", "stock": 12},
    {"name": "東京の茶碗", "price": "30.00", "organic": False, "code": "0456", "added": "2023-11-30", "stock": None},
]


def sqlite_file(path, statements):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statements)
    return path


def facts(place, **settings):
    return read_kb(place_of(place), KBSettings(**settings)).facts.drop("table").rows()


@pytest.fixture(params=["sqlite", "postgresql"])
def make(request, tmp_path, monkeypatch):
    """What makes a database of this kind, and returns its place and what changes it."""
    if request.param == "sqlite":
        path = tmp_path / "my #1 shop?.sqlite"
        return lambda statements: (sqlite_file(path, statements), lambda more: sqlite_file(path, more))
    server, name = request.getfixturevalue("postgres"), f"db_{tmp_path.name.lower()}"
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    return lambda statements: (server.create(name, statements), lambda more: server.execute(name, more))


def test_keys_are_links_and_lookups_logs_and_secrets_are_no_facts(make, notices):
    place, _ = make(RECORDS)
    assert facts(place, tables=TABLES) == FACTS
    for words in ("band only supplies names", "it has no rows"):
        assert words in notices.text
    with pytest.raises(InputError, match="'plays': no column seems to name the rows"):
        facts(place, tables=[*TABLES, "plays"])


APPLICATION = """
CREATE TABLE category (id integer PRIMARY KEY, name text);
CREATE TABLE shop_product (name text, price text, unit_cost text, salt text, category_id integer REFERENCES category);
CREATE TABLE auth_user (username text, email text, pwd text);
CREATE TABLE "Employee" ("LastName" text, "BirthDate" text);
CREATE TABLE customers (name text, phone text);
INSERT INTO category VALUES (1, 'Bars');
INSERT INTO shop_product VALUES ('Oat Bar', '$2.00', '$0.61', '0.1 g', 1);
INSERT INTO auth_user VALUES ('clerk', 'clerk@example.com', 'made-up');
INSERT INTO customers VALUES ('Example Inn', '555-010-0011');
"""


def test_of_several_tables_none_is_taught_until_the_owner_runs_the_command_of_the_refusal(make):
    place, _ = make(APPLICATION)
    with pytest.raises(InputError, match="They are Employee, auth_user, category, customers, shop_product") as refusal:
        facts(place)
    *command, setting = shlex.split(str(refusal.value).splitlines()[-1])
    assert (command, setting) == (["ke", "run", "--kb", str(place), "--set"], "kb.tables=category,shop_product")
    taught = facts(place, tables=setting.partition("=")[2])
    assert [fact[1:] for fact in taught] == [("price", "$2.00"), ("salt", "0.1 g"), ("category", "Bars")]


def test_a_stored_model_loses_its_private_tables_and_is_told(make):
    place, _ = make(APPLICATION)
    old = read_kb(place_of(place), KBSettings(tables="shop_product,category,customers"))
    new = read_next(place_of(place), old, KBSettings())
    assert (list(new.frames), new.only.frame["category"][0]) == (["shop_product"], "Bars")
    assert [note.table for note in new.notes if note.kind == "withdrawn"] == ["customers"]


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_reading_sqlite_leaves_no_file_and_never_blocks_its_application(tmp_path, monkeypatch, mode):
    path = sqlite_file(tmp_path / "kb.db", f"PRAGMA journal_mode={mode}; {RECORDS}")
    assert (facts(path, tables=TABLES), list(tmp_path.iterdir())) == (FACTS, [path])
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as application:
        application.execute("""UPDATE "Band" SET "Name" = 'Stoats' WHERE "BandId" = 1""")
        as_frame = database.frame_of_rows

        def after_a_write(rows, origin):
            application.execute("INSERT INTO plays (seconds) VALUES (1)")
            return as_frame(rows, origin)

        monkeypatch.setattr(database, "frame_of_rows", after_a_write)
        assert facts(path, tables=TABLES)[0] == ("Slow Tide", "played_by", "Stoats")


def test_sqlites_keys_in_any_case_its_indexes_and_a_broken_view(tmp_path):
    path = sqlite_file(
        tmp_path / "kb.db",
        """CREATE TABLE PotMakers (MakerNo INTEGER PRIMARY KEY, name); INSERT INTO PotMakers VALUES (1, 'Oxbow');
        CREATE TABLE pots (name, maker REFERENCES potmakers); INSERT INTO pots VALUES ('Jug', 1);
        CREATE VIRTUAL TABLE search USING fts5(name); CREATE VIEW labels AS SELECT absent(name) FROM pots;""",
    )
    with pytest.raises(InputError, match=r"They are PotMakers, labels, pots, search\..*\n.*=PotMakers,pots$"):
        facts(path)
    assert ("Jug", "maker", "Oxbow") in facts(path, tables="pots,PotMakers")
    with pytest.raises(InputError, match=r"'labels' cannot be read: no such function.*kb\.tables"):
        facts(path, tables="pots,labels")


def test_postgresqls_partitions_schemas_and_own_types(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    place = postgres.create(
        "kinds",
        """CREATE SCHEMA shop; CREATE TYPE taste AS ENUM ('sweet', 'very sour');
        CREATE TABLE shop.jams (name text, keeps interval, fat numeric(12, 10), tastes taste[])
            PARTITION BY HASH (name);
        CREATE TABLE shop.jams_0 PARTITION OF shop.jams FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO shop.jams VALUES ('Plum', '6 months', 0, '{sweet,"very sour"}');""",
    )
    expected = [("Plum", "keeps", "6 months"), ("Plum", "fat", "0.0000000000"), ("Plum", "tastes", "sweet, very sour")]
    assert [facts(place), facts(place, tables="shop.jams"), facts(place, tables="jams")] == [expected] * 3
    postgres.execute("postgres", "CREATE DATABASE bytes ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    with psycopg.connect(postgres.address("bytes"), password=PASSWORD, client_encoding="utf8") as connection:
        connection.execute("CREATE TABLE jams AS SELECT 'Crème' AS name, 'Ely' AS town")
    assert facts(postgres.address("bytes")) == [("Crème", "town", "Ely")]


def test_views_and_chosen_tables(make):
    place, _ = make(RECORDS + """CREATE VIEW sizes AS SELECT "Name", length("Name") AS letters FROM "Band";""")
    assert facts(place, tables="sizes") == [("The Otters", "letters", "10"), ("Glass Heron", "letters", "11")]
    with pytest.raises(InputError, match="no table 'tapes'"):
        facts(place, tables="sizes,tapes")


def test_an_update_takes_in_no_new_table_and_misses_an_emptied_one(make):
    place, change = make(
        RECORDS + "CREATE TABLE halls (name text, town text); INSERT INTO halls VALUES ('Arc', 'Ely');"
    )
    old = read_kb(place_of(place), KBSettings(tables=[*TABLES, "halls"]))
    change("CREATE TABLE staff (name text, pay text); INSERT INTO staff VALUES ('Test Person', '$9');")
    assert read_next(place_of(place), old, KBSettings()).facts.equals(old.facts)
    change("DELETE FROM halls")
    with pytest.raises(InputError, match="'halls' is missing or empty"):
        read_next(place_of(place), old, KBSettings())


def test_all_tables_are_of_one_moment(make, monkeypatch):
    place, change = make(RECORDS)
    if str(place).endswith(".sqlite"):
        change("PRAGMA journal_mode=WAL")
    as_frame = database.frame_of_rows

    def after_a_change(rows, origin):
        change("""UPDATE "Re""cord; --" SET title = title || '!'""")
        return as_frame(rows, origin)

    monkeypatch.setattr(database, "frame_of_rows", after_a_change)
    assert facts(place, tables=TABLES[::-1]) == FACTS


def test_too_many_rows_are_refused(make, monkeypatch):
    monkeypatch.setitem(user_files.LIMITS, "rows", 4)
    with pytest.raises(InputError, match="limit of 4 rows"):
        facts(make(RECORDS)[0], tables=TABLES)


def test_a_view_that_never_ends_is_stopped_and_the_file_is_unchanged(tmp_path, monkeypatch):
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"
    before = fingerprint(path := sqlite_file(tmp_path / "kb.db", f"CREATE VIEW v AS {endless}"))
    monkeypatch.setattr(database, "QUERY_SECONDS", 0.2)
    with pytest.raises(InputError, match="interrupted"):
        facts(path)
    assert fingerprint(path) == before


def test_a_view_cannot_write(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with pytest.raises(InputError, match="read-only transaction"):
        facts(postgres.create("writes", "CREATE SEQUENCE s; CREATE VIEW v AS SELECT 'a' AS name, nextval('s')"))


def test_one_kb_gives_the_same_facts_in_every_form(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    rows = [list(SHOP[0]), *(list(row.values()) for row in SHOP)]
    with (tmp_path / "kb.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    with xlsxwriter.Workbook(tmp_path / "kb.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    (tmp_path / "kb.json").write_text(json.dumps({"items": SHOP}))
    statements = """CREATE TABLE shop (name text, price {}, organic boolean, code text, added date, stock integer);
        INSERT INTO shop VALUES ('Café Crème', '4.50', true, '0123', '2024-03-09', 12),
        ('東京の茶碗', '30.00', false, '0456', '2023-11-30', NULL);"""
    sqlite_file(tmp_path / "kb.sqlite", statements.format("text"))
    places = [*tmp_path.iterdir(), postgres.create("forms", statements.format("numeric(6, 2)"))]
    first, *others = map(facts, places)
    assert (len(first), others) == (9, [first] * 4)


@pytest.mark.parametrize(
    "address",
    ["postgresql://me:s3cret@127.0.0.1/shop", "postgresql://127.0.0.1/shop?password=s3cret", "mysql://me:s3cret@h/d"],
)
def test_a_password_in_an_address_is_refused_and_not_repeated(address, capsys):
    assert main(["run", "--kb", address]) == 2
    assert "s3cret" not in capsys.readouterr().err


def test_a_wrong_password_and_a_server_that_is_away_are_named(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "s3cret")
    away = f"postgresql://owner@127.0.0.1:{free_port()}/shop"
    for address, words in [(postgres.address("postgres"), "authentication failed"), (away, "refused")]:
        with pytest.raises(InputError, match=words) as raised:
            facts(address)
        assert "s3cret" not in str(raised.value)
