"""Random tables with every kind of column. The checker reads the cells and the dialogues, and nothing of ours."""

import csv
import json
import re
import tempfile
from pathlib import Path

import pyarrow.parquet
from hypothesis import given, settings
from hypothesis import strategies as st

from ke_core import api
from tests.helpers import turns

NAMES = ["Oat Bun", "Rye Loaf", "Fig Roll", "Plum Tart", "Nut Bar", "Seed Cake", "Jam Ring"]
PARTS = ["gluten", "milk", "sesame", "egg"]
MARKS = [("1", "0"), ("Y", "N"), ("TRUE", "FALSE"), ("x", ""), ("yes", "no")]
NAME = "(" + "|".join(NAMES) + "|it)"
LABEL = "(shelf|price|baked|allergens|sku|story)"


@st.composite
def bakeries(draw):
    names = NAMES + draw(st.lists(st.sampled_from(NAMES[3:]), max_size=1))
    rows = [
        {
            "name": name,
            "shelf": "cellar" if place >= len(NAMES) else draw(st.sampled_from(["window", "counter"])),
            "vegan": [True, False][place] if place < 2 else draw(st.sampled_from([True, False, None])),
            "price": f"${place + 2}.50" if place < 4 else draw(st.sampled_from(["$2.50", "$9.10", None])),
            "baked": f"2026-03-0{draw(st.integers(1, 3))}",
            "allergens": PARTS[:2] if place == 0 else draw(st.lists(st.sampled_from(PARTS), unique=True, max_size=3)),
            "sku": f"00{place}7",
            "story": f"Made by hand since the year 19{place}0 in our old kitchen.",
        }
        for place, name in enumerate(names)
    ]
    return rows, draw(st.sampled_from(MARKS)), draw(st.sampled_from([", ", ";", " | "]))


def write(path, rows, marks, gap):
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        for row in rows:
            vegan = {True: marks[0], False: marks[1], None: "#N/A"}[row["vegan"]]
            table.writerow(
                row | {"vegan": vegan, "price": row["price"] or "#REF!", "allergens": gap.join(row["allergens"])}
            )
        table.writerow({"name": "Total", "price": "$99.00"})


def examples(rows):
    with_milk = sum("milk" in row["allergens"] for row in rows)
    yield "Is Oat Bun vegan?", "Yes, Oat Bun is vegan."
    yield "Can you suggest a vegan snack?", "Try Oat Bun."
    yield "Something with milk, please.", "Try Oat Bun."
    yield f"Something with milk from the {rows[0]['shelf']}, please.", "Try Oat Bun."
    yield "Does Oat Bun contain egg?", "No, it has no egg."
    yield "How many contain milk?", f"There are {with_milk}."
    # No cell says these, so they hold for no other row.
    yield "Is Oat Bun crunchy?", "Yes."
    yield "Something crunchy, please.", "Try Oat Bun."
    yield "Tell me about Oat Bun.", "Oat Bun costs $2.50. It is crunchy."


class Checker:
    def __init__(self, rows):
        self.rows, self.name, self.request = rows, None, ""

    def cells(self, name, column):
        self.name = name if name not in (None, "it") else self.name
        found = [row[column] for row in self.rows if row["name"] == self.name]
        return [", ".join(cell) or None if column == "allergens" else cell for cell in found]

    def gives(self, name, column, said):
        """All of a name's values, or "not on record" if it has none."""
        values = {cell.removesuffix(".") for cell in self.cells(name, column) if cell}
        if len(set(self.cells(name, column))) > 1:
            return all(value in said for value in values)
        return values == ({said} - {"not on record"})

    def wanted(self):
        rows = [row for row in self.rows if row["vegan"] or "vegan" not in self.request]
        if part := re.search(r"(?:with|contain) (\w+)", self.request):
            rows = [row for row in rows if part[1] in row["allergens"]]
        if shelf := re.search(r"from the (\w+)", self.request):
            rows = [row for row in rows if row["shelf"] == shelf[1]]
        return rows

    def finds_none(self, said):
        if re.match("Something|How many", self.request):
            return not self.wanted()
        asked = re.search(LABEL, self.request)
        return not any(said in row["allergens"] or (asked and said == row[asked[1]]) for row in self.rows)

    def believes(self, sentence):
        readings = {
            rf"Yes, {NAME} is vegan": lambda name: set(self.cells(name, "vegan")) == {True},
            rf"No, {NAME} is not vegan": lambda name: set(self.cells(name, "vegan")) == {False},
            rf"Whether {NAME} is vegan is not on record": lambda name: set(self.cells(name, "vegan")) == {None},
            r"That depends: .+": lambda: len(set(self.cells(None, "vegan"))) > 1,
            r"No, it has no (\w+)": lambda part: all(
                cell and part not in cell for cell in self.cells(None, "allergens")
            ),
            rf"Try {NAME}": lambda name: name in [row["name"] for row in self.wanted()],
            r"There are (\d)": lambda count: len(self.wanted()) == int(count),
            r"Sorry, I found none for (.+)": self.finds_none,
            rf"{NAME} costs (.+)": lambda name, said: self.gives(name, "price", said),
            rf"The {LABEL} (?:of|for) {NAME} (?:is|are) (.+)": lambda column, name, said: self.gives(
                name, column, said
            ),
            rf"{NAME}'s {LABEL} (?:is|are) (.+)": self.gives,
            rf"(?:The|the|Its) {LABEL} (?:is|are) (.+)": lambda column, said: self.gives(None, column, said),
            rf"One whose {LABEL} is (.+) is {NAME}": lambda column, said, name: said in self.cells(name, column),
            rf"One with (\w+) in its allergens is {NAME}": lambda part, name: (
                part in str(self.cells(name, "allergens"))
            ),
            rf"One that is vegan is {NAME}": lambda name: True in self.cells(name, "vegan"),
            r"I don't know that name": lambda: self.name is None,
        }
        said = ((re.fullmatch(pattern, sentence), is_true) for pattern, is_true in readings.items())
        return next((is_true(*found.groups()) for found, is_true in said if found), False)


def faults(messages, rows):
    checker, found = Checker(rows), []
    for message in messages:
        if message["role"] == "user":
            checker.request = message["content"]
            checker.name = next((name for name in NAMES if name in checker.request), checker.name)
            found += re.findall("crunchy|Total", checker.request)
        else:
            sentences = re.split(rf" and (?=the (?:{LABEL[1:-1]}) )", message["content"].removesuffix("."))
            found += [sentence for sentence in sentences if sentence.endswith(".") or not checker.believes(sentence)]
    return found


@settings(max_examples=8)
@given(bakeries())
def test_nothing_generated_is_false(bakery):
    rows = bakery[0]
    with tempfile.TemporaryDirectory() as scratch:
        kb, dialogues, out = (Path(scratch, name) for name in ("kb.csv", "examples.jsonl", "out"))
        write(kb, *bakery)
        dialogues.write_text("\n".join(json.dumps({"messages": turns(*texts)}) for texts in examples(rows)))
        counts = api.generate(api.Setup(kb=kb, dialogues=dialogues, settings={"generate.drills_per_fact": 6}), out)
        generated = pyarrow.parquet.read_table(out / "dialogues.parquet").to_pylist()
    assert counts["column_kinds"] == (
        "name: name, shelf: category, vegan: yes_no, price: amount ($), baked: date, allergens: list, sku: code, "
        "story: text"
    )
    assert counts["dialogues_used"] >= 4
    assert [(found, one["messages"]) for one in generated if (found := faults(one["messages"], rows))] == []
    assert faults(turns("Is Rye Loaf vegan?", "Yes, Rye Loaf is vegan."), rows)
