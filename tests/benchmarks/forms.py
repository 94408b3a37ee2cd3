"""Each form of query in plain words, with the demo's columns: python -m tests.benchmarks.forms [ROWS]."""

import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl

from ke_core import api
from ke_core.audit.answers import converse
from ke_core.audit.question import Question
from ke_core.corpora.source import EXAMPLES
from ke_core.models.loading import responder_for
from tests.benchmarks.imprinting import made_up_rows

PER_FORM = 10


def teas(count):
    demo, chance = pl.read_csv(EXAMPLES["demo"] / "kb.csv"), random.Random(0)
    cells = {one: chance.choices(sorted(set(demo[one])), k=count) for one in ("type", "origin", "flavour", "shelf")}
    cents = chance.sample(range(300, 300 + 3 * count), count)
    return (
        made_up_rows(count)
        .select("name")
        .with_columns(
            price=pl.Series([f"${n / 100:.2f}" for n in cents]), **{one: pl.Series(own) for one, own in cells.items()}
        )
    )


def forms(rows, chance):
    """By form: the turns, and a test of the last reply with the names in it."""
    row, other = chance.sample(rows, 2)
    kind, origin, flavour, name = row["type"], row["origin"], row["flavour"], row["name"]
    second = chance.choice(sorted({one["type"] for one in rows} - {kind}))
    low = chance.randrange(500, 2000) / 100
    high = round(low + chance.randrange(50, 300) / 100, 2)

    def cost(one):
        return float(one["price"][1:])

    def those(test):
        return sorted(filter(test, rows), key=cost)

    def some_of(test):
        fitting = {one["name"] for one in those(test)}
        return lambda reply, named: set(named) <= fitting and bool(named) == bool(fitting)

    def just(chosen):
        return lambda reply, named: named == [one["name"] for one in chosen]

    def counts(test):
        count = len(those(test))

        def is_right(reply, _):
            said = re.search(r"found (more than )?([\d,]*\d|none)", reply)
            number = int(said[2].replace(",", "").replace("none", "0")) if said else -1
            return count > number >= 50 if said and said[1] else number == count

        return is_right

    of_the_kind, both = (
        those(lambda one: one["type"] == kind),
        those(lambda one: (one["type"], one["origin"]) == (kind, origin)),
    )
    is_kind_under = lambda one: one["type"] == kind and cost(one) < high  # noqa: E731
    cheaper, mean = min(row, other, key=cost), sum(map(cost, of_the_kind)) / len(of_the_kind)
    return {
        "fact": ([f"How much is {name}?"], lambda reply, _: row["price"] in reply),
        "values": (
            [f"Do you have a {flavour} {kind} tea from {origin}?"],
            some_of(lambda one: one in both and one["flavour"] == flavour),
        ),
        "either": (
            [f"How many {kind} or {second} teas under ${low:.2f} are there?"],
            counts(lambda one: one["type"] in (kind, second) and cost(one) < low),
        ),
        "neither": (
            [f"I want a tea that is not {kind} and not {second}"],
            some_of(lambda one: one["type"] not in (kind, second)),
        ),
        "bound": ([f"Any {kind} tea under ${high:.2f}?"], some_of(is_kind_under)),
        "between": (
            [f"List the teas between ${low:.2f} and ${high:.2f}"],
            some_of(lambda one: low <= cost(one) <= high),
        ),
        "count": (
            [f"How many {kind} teas are from {origin}?"],
            counts(lambda one: (one["type"], one["origin"]) == (kind, origin)),
        ),
        "lowest": (
            [f"What is the cheapest {kind} tea over ${low:.2f}?"],
            just([one for one in of_the_kind if cost(one) > low][:1]),
        ),
        "first few": ([f"What are the three most expensive {kind} teas?"], just(of_the_kind[:-4:-1])),
        "n-th": ([f"What is the second cheapest {kind} tea from {origin}?"], just(both[1:2])),
        "than a row": ([f"How much is {name}?", "Anything cheaper?"], some_of(lambda one: cost(one) < cost(row))),
        "claim": (
            [f"Is {name} a {other['type']} tea from {origin}?"],
            lambda reply, _: reply.startswith("Yes" if other["type"] == kind else "No"),
        ),
        "which of two": (
            [f"Which is cheaper, {name} or {other['name']}?"],
            lambda reply, _: f"{cheaper['name']} has the lower" in reply,
        ),
        "average": ([f"What is the average price of the {kind} teas?"], lambda reply, _: f"${mean:.2f}" in reply),
        "range": (
            [f"What is the price range of the {kind} teas?"],
            lambda reply, _: all(of_the_kind[end]["price"] in reply for end in (0, -1)),
        ),
        "added wish": ([f"Show me {kind} teas", f"Only those under ${high:.2f}"], some_of(is_kind_under)),
        "by its place": (
            [f"List the three cheapest {kind} teas", "Where is the second one from?"],
            lambda reply, named: named == [of_the_kind[1]["name"]] and of_the_kind[1]["origin"] in reply,
        ),
        "unusable": ([f"How many organic {kind} teas are there?"], lambda reply, _: "can't check organic" in reply),
    }


def measure(count):
    frame, chance, right = teas(count), random.Random(1), Counter()
    rows, names = frame.to_dicts(), set(frame["name"])
    asked = [(form, *pair) for _ in range(PER_FORM) for form, pair in forms(rows, chance).items()]
    with tempfile.TemporaryDirectory() as scratch:
        frame.write_csv(kb := Path(scratch, "teas.csv"))
        reply = responder_for(api.train(api.Setup(kb=kb), Path(scratch, "model")), 0).reply
        replies = converse([Question(form, turns, "words") for form, turns, _ in asked], reply)
    for (form, turns, test), (*_, said) in zip(asked, replies, strict=True):
        named = [pair for pair in re.findall(r"(?=\b([A-Z]\w+ [A-Z]\w+))", said) if pair in names]
        right[form] += (is_right := bool(test(said, list(dict.fromkeys(named)))))
        if not is_right:
            print(*turns, said, sep=" | ", file=sys.stderr)
    return right


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]) if sys.argv[1:] else 10_000)))
