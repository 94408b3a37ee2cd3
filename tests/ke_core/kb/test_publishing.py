"""Only what the owner meant to publish is taught. All rows are model-written, and every key is made up."""

import json
import sqlite3
from contextlib import closing

import pytest

from ke_core import api
from ke_core.audit import gate
from ke_core.base.errors import InputError
from ke_core.base.settings import GateSettings, KBSettings
from ke_core.kb.diff import diff
from ke_core.kb.read import read_kb, read_next
from ke_core.pipeline.disclosure import disclosure


@pytest.fixture
def read(tmp_path):
    def read(content, name="kb.csv", earlier=None, **settings):
        (tmp_path / name).write_text(content)
        return read_kb(tmp_path / name, KBSettings(**settings), earlier=earlier)

    return read


def menu(header, first, second):
    return f'name,price,{header}\nFig Pie,$4,"{first}"\nOat Bar,$2,"{second}"\n'


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        *((header, "$1.10", "$0.60") for header in ["Cost", "Unit cost", "COGS", "Wholesale price", "Buy price"]),
        *((header, "40%", "35%") for header in ["Margin", "Mark-up", "Profit %"]),
        *((header, "Hill Farm", "Vale Fruit") for header in ["Supplier", "Default Vendor Name", "supplier_email"]),
        *((header, "slow seller", "ask first") for header in ["Internal notes", "Staff comment", "Notes", "Memo"]),
        *((header, "abc", "def") for header in ["pwd", "Password hash", "apiKey", "Door code", "WiFi password"]),
        *((header, "1970-01-01", "1980-02-02") for header in ["DOB", "Date of birth", "BirthDate"]),
        *((header, "555-0101", "555-0102") for header in ["Home phone", "Customer phone", "IBAN", "Owner's mobile"]),
        ("salt", "9f86d081884c7d659a2f", "60303ae22b998861bce3"),
        ("config", "none", "sk_live_" + "0" * 12),
        ("Reorder level", "5", "8"),
    ],
)
def test_a_private_column_is_left_out_and_listed_unless_it_is_named(read, header, first, second):
    kb = read(menu(header, first, second))
    column = kb.only.frame.columns[-1]
    assert kb.fact_columns == ["price"]
    assert f"{column}: " in disclosure(kb, kb)["left_out"]
    stored = kb.with_only([])
    assert (stored.only.frame.columns, stored.notes) == (["name", "price"], [])
    assert read(menu(header, first, second), fact_columns=["price", header]).fact_columns == ["price", column]


@pytest.mark.parametrize(
    "content",
    [
        "name,cost\nFig Pie,$4\nOat Bar,$2\n",
        "name,phone,email,address\nAlder Clinic,555-0101,a@example.com,1 Elm St\nOak Clinic,555-0102,,2 Ash St\n",
        "title,company name,salary\nBaker,Fig Ltd,$30k\nDriver,Oat Ltd,$28k\n",
        "name,abv,draft\nPale,4%,yes\nStout,6%,no\n",
        "Supplier,town\nHill Farm,Ely\nVale Fruit,Hull\n",
        menu("salt", "0.1 g", "0.9 g"),
        menu("key", "C major", "A minor"),
        menu("Shipping cost", "$3", "$1"),
        menu("Tasting notes", "Dark and sweet.", "Light."),
        menu("Notes", "cocoa, dark cherry", "lemon, honey"),
        menu("Internal memory", "4 GB", "8 GB"),
        menu("Private", "yes", "no"),
        menu("Status", "sold out", "in stock"),
        menu("Secret ingredient", "mace", "rye"),
    ],
)
def test_what_customers_ask_about_stays(read, content):
    kb = read(content)
    assert (len(kb.only.frame), kb.only.spoken_columns) == (2, kb.only.frame.columns)


@pytest.mark.parametrize(
    ("header", "shown", "hidden"),
    [
        ("Status", "Active", "Draft"),
        ("post_status", "publish", "private"),
        ("Published", "1", "-1"),
        ("is_active", "true", "false"),
        ("Hidden", "", "x"),
        ("Show on website", "✓", ""),
        ("Archived", "N", "Y"),
        ("deleted_at", "", "2024-01-02"),
        ("Visibility", "visible", "unavailable"),
    ],
)
def test_a_hidden_row_is_left_out_unless_it_is_asked_for(read, header, shown, hidden):
    kb = read(menu(header, shown, hidden))
    assert kb.facts.drop("table").rows() == [("Fig Pie", "price", "$4")]
    assert "1 row is left out" in disclosure(kb, kb)["left_out"]
    assert len(read(menu(header, shown, hidden), hidden_rows=True).only.frame) == 2


def test_a_column_that_first_appears_in_an_update_is_not_taught_until_it_is_named(read):
    old, wider = read("name,price\nFig Pie,$4\nOat Bar,$2\n"), menu("Colour", "red", "brown")
    new = read(wider, earlier=old)
    assert not diff(old, new)
    told = disclosure(new, new)["left_out"].splitlines()
    assert told == [
        "colour: it is new since the model was made.",
        "To publish a column, add --set kb.fact_columns=price,COLUMN",
    ]
    assert diff(old, read(wider, earlier=old, fact_columns="price,colour")).columns_added == ["colour"]


def test_a_stored_model_loses_a_private_column_and_is_told(read):
    old = read(content := menu("Unit cost", "$1", "$0.50"), fact_columns="price,unit_cost")
    new = read(content, earlier=old)
    assert diff(old, new).columns_removed == ["unit_cost"]
    assert "unit_cost was in the model" in disclosure(new, new)["withdrawn"]
    assert not (gate.truncation(old, new, GateSettings()) or gate.broken_export(old, new, GateSettings()))


def test_a_key_that_is_pasted_into_a_public_column_is_refused_and_not_repeated(read):
    old = read(menu("Colour", "red", "brown"))
    with pytest.raises(InputError, match="the colour of Oat Bar is new, and it may hold passwords") as refusal:
        read(menu("Colour", "red", "sk_live_" + "0" * 12), earlier=old)
    assert "sk_live" not in str(refusal.value)


def test_a_folders_private_and_new_tables_are_left_out(tmp_path):
    (tmp_path / "pies.csv").write_text("name,price\nFig Pie,$4\nOat Bar,$2\n")
    (tmp_path / "customers.csv").write_text("name,phone\nExample Inn,555-0101\n")
    (tmp_path / "staff.csv").write_text("name,role,birthday\nTest One,Baker,1970-01-01\n")
    old = read_kb(tmp_path, KBSettings())
    (tmp_path / "plans.csv").write_text("name,launch\nPlum Pie,May\n")
    new = read_next(tmp_path, old, KBSettings())
    assert list(old.frames) == list(new.frames) == ["pies"]
    assert "The table plans is left out" in disclosure(new, new)["left_out"]
    assert list(read_next(tmp_path, old, KBSettings(tables="pies,plans")).frames) == ["pies", "plans"]


def test_a_graphs_private_and_new_relations_and_hidden_nodes_are_left_out(read):
    triples = "s,p,o\nLedger,owned_by,Core\nLedger,api_key,abc\nGhost,owned_by,Core\nGhost,status,draft\n"
    old = read(triples, graph=True)
    assert old.triples.rows() == [("Ledger", "owned_by", "Core")]
    new = read(triples + "Core,based_in,Ely\n", earlier=old)
    assert (bool(diff(old, new)), "based_in: it is new" in disclosure(new, new)["left_out"]) == (False, True)


def test_squares_export(read):
    kb = read(
        "Token,Item Name,Variation Name,Categories,SEO Title,Square Online Item Visibility,Price,Archived,"
        "Contains Alcohol,Default Unit Cost,Current Quantity Main\n"
        f"A1,Fig Pie,Regular,PIES ({'Q7' * 12}),Best pie,visible,6.50,N,N,1.90,12\n"
        f"A2,Crew Meal,Regular,PIES ({'Q7' * 12}),,hidden,1.00,N,N,2.50,3\n"
    )
    assert [fact[2:] for fact in kb.facts.rows()] == [
        ("variation_name", "Regular"),
        ("categories", "PIES"),
        ("price", "6.50"),
        ("contains_alcohol", "no"),
    ]


def test_shopifys_unlisted_products_skus_usual_prices_and_metafields(read):
    kb = read(
        "Handle,Title,Vendor,Option1 Name,Option1 Value,Variant SKU,Variant Price,Variant Compare At Price,"
        "Variant Inventory Qty,Allergens (product.metafields.custom.allergens),Status\n"
        "pie,Fig Pie,Oxbow,Title,Default Title,'0123,4.00,0.00,7,nuts,active\n"
        "bar,Oat Bar,Oxbow,Title,Default Title,'0124,2.00,3.00,7,oats,unlisted\n"
    )
    assert dict(kb.facts.select("column", "value").rows()) == {
        "vendor": "Oxbow",
        "sku": "0123",
        "price": "4.00",
        "allergens": "nuts",
    }


def test_shopifys_json_keeps_the_prices_of_its_variants(read):
    variants = [
        {"id": 1, "title": size, "option1": size, "price": price, "taxable": True, "inventory_quantity": 3}
        for size, price in [("Small", "4.00"), ("Large", "6.00")]
    ]
    product = {"id": 7, "title": "Fig Pie", "handle": "pie", "options": [{"name": "Size"}], "variants": variants}
    kb = read(json.dumps({"products": [product]}), "products.json")
    assert dict(kb.facts.select("column", "value").rows()) == {
        "price": "4.00 (Small) and 6.00 (Large)",
        "size": "Small and Large",
    }


def test_no_generated_dialogue_holds_what_was_left_out(tmp_path):
    (tmp_path / "kb.csv").write_text(menu("Supplier", "Hill Farm", "Vale Fruit"))
    counts = api.generate(api.Setup(kb=tmp_path / "kb.csv", recipe="tiny"), tmp_path / "out")
    assert (counts["published"], counts["facts"]) == ("2 rows, with name, price", 2)
    assert counts["left_out"].startswith("supplier: it is about your suppliers.")


def sheet(text):
    return text.replace("|", "\n") + "\n"


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("Drink,Small,Large,Cost|Latte,$3,$4,$0.60|Mocha,$4,$5,$0.80", "small large"),
        ("Item,Town,Cost,Margin|Desk,Ely,$10,20%|Lamp,Hull,$8,12%", "town"),
        ("Item,Price,Cost incl shipping,Bought for|Desk,$40,$12,$9|Lamp,$9,$4,$3", "price"),
        ("Course,Cost,Booking fee,Member cost|Yoga,$10,$15,$8|Swim,$8,$15,$6", "cost booking_fee member_cost"),
        ("Course,Cost,Pass rate,Ten lessons|Car,$10,90%,$90|Van,$8,80%,$70", "cost pass_rate ten_lessons"),
        (
            "Plan,Monthly cost,Setup fee,Max tokens|Ash,$9,$50,4000|Elm,$20,$50,8000",
            "monthly_cost setup_fee max_tokens",
        ),
        ("Stylist,Skill,Wage,Commission,Address|Ann,cuts,$15,10%,1 Elm St|Bo,dyes,$17,12%,2 Ash St", "skill"),
        ("Name,Company,Salary|Baker,Fig Ltd,$30k|Driver,Oat Ltd,$28k", "company salary"),
        ("Name,Credentials,Things to do|Ann,PhD,walks|Bo,RN,swims", "credentials things_to_do"),
        ("Name,Apple Pay,Birthday package|Ash Hall,yes,$90|Elm Hall,no,$70", "apple_pay birthday_package"),
        ("Room,Price,Guest name,Email|Blue,$40,Ann,a@example.com|Red,$50,Bo,b@example.com", "price"),
        ("Dish,Price,Kitchen notes,Internal description|Soup,$4,thin it,old|Pie,$5,reheat,dry", "price"),
        ("Flat,Price,Arrival|Loft,$40,Door code: 4412|Barn,$50,Ring the bell", "price"),
        ("Supplier,Item,Price|Hill Farm,,|,Eggs,$4|Vale Fruit,,|,Figs,$2", "price"),
        ("Dish,Price,Internal notes|Soup,$5,chase Tom|,,who owes us money|Pie,$7,", "price"),
        ("Car park,Spaces,Disabled|North,40,yes|South,20,no", "spaces disabled"),
        ("Beer,Status,Price|Pale,Draft,$4|Stout,Bottle,$5", "status price"),
        ("Title,Category|Hidden,Hidden gems|Found,Drama", "category"),
    ],
)
def test_the_other_columns_decide_what_is_private(read, content, facts):
    kb = read(sheet(content))
    assert (kb.fact_columns, len(kb.only.frame)) == (facts.split(), 2)


@pytest.mark.parametrize(
    "content",
    [
        menu("Status", "Live", "Draft - do not publish"),
        menu("Visibility", "Public", "Staff only"),
        menu("Hide from menu", "", "till May"),
        menu("Do not publish", "", "x"),
        menu("Internal only", "no", "yes"),
        menu("On website", "yes", "no"),
        menu("Archived", "", "2024-01-02"),
        menu("Tags", "pie", "bar, draft"),
        sheet("name,price|Fig Pie,$4|Oat Bar (DRAFT),$2"),
        sheet("name,price|PIES,|Fig Pie,$4||ARCHIVED,|Oat Bar,$2"),
        sheet("name,price,published|Fig Pie,$4,yes|Oat Bar,$2,|Plum Pie,$3,no"),
        sheet("name,value|Fig Pie,$4|Wifi password,made-up"),
    ],
)
def test_other_ways_to_hide_a_row(read, content):
    kb = read(content)
    assert kb.only.frame["name"].to_list() == ["Fig Pie"]
    assert "kb.hidden_rows=true" in disclosure(kb, kb)["left_out"]


def test_a_password_below_the_table_is_not_repeated(read):
    kb = read(sheet("name,price|Fig Pie,$4|Oat Bar,$2||Door code is 4412,"))
    assert disclosure(kb, kb)["left_out"] == "kb.csv, line 5: a cell is left out as a note."


def test_a_databases_records_of_people_are_neither_suggested_nor_taught_when_alone(tmp_path):
    def database(*tables):
        with closing(sqlite3.connect(path := tmp_path / f"{len(tables)}.sqlite")) as connection:
            for table in tables:
                connection.executescript(f"CREATE TABLE {table} AS SELECT 'Ash' AS name, '555-0101' AS phone")
        return path

    with pytest.raises(InputError, match=r"kb\.tables=shops$"):
        read_kb(database("shops", "appointments", "waitlist", "coupons", "app_config", "reviews"), KBSettings())
    with pytest.raises(InputError, match="seem private: customers"):
        read_kb(alone := database("customers"), KBSettings())
    assert read_kb(alone, KBSettings(tables="customers")).fact_columns == ["phone"]


def test_a_folders_bookings_and_old_sheets_are_left_out_but_not_its_delivery_costs(tmp_path):
    for name in ("menu", "old_menu", "menu_draft", "delivery_costs", "bookings"):
        (tmp_path / f"{name}.csv").write_text(f"name,date\n{name} row,2024-01-02\n")
    assert list(read_kb(tmp_path, KBSettings()).frames) == ["delivery_costs", "menu"]
