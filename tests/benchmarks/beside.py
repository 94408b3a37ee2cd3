"""The commands' speed beside a release's: python -m tests.benchmarks.beside CHECKOUT LARGE_TABLE.

CHECKOUT is a folder with the release's code, which runs in this environment. The two take turns in every round.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ke_core.base.dialogue import assistant, user
from tests.benchmarks.imprinting import made_up_rows
from tests.benchmarks.serving import CLIENTS, clients, server
from tests.benchmarks.timing import ke, medians, seconds

ROWS, ROUNDS, SECONDS = 1000, 3, 5


class Side:
    def __init__(self, checkout, home):
        self.home, self.env = (
            home,
            os.environ | {"KE_HOME": str(home), "PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"},
        )

    def takes(self, *arguments):
        return ke(*arguments, env=self.env)[0]

    def megabytes(self):
        """A file with several links counts once."""
        files = (path.stat() for path in self.home.rglob("*") if path.is_file())
        return sum({file.st_ino: file.st_blocks * 512 for file in files}.values()) / 1e6


def compared(name, measure, sides, rounds=ROUNDS):
    found = []
    for number in range(rounds):
        ours, theirs = (measure(side, number) for side in sides)
        found.append({"ours": ours, "release": theirs, "ratio": ours / theirs})
    print(json.dumps({name: {key: round(value, 3) for key, value in medians(found).items()}}), flush=True)


def commands(sides, rows, table):
    rows.write_csv(table)
    compared("new_run_seconds", lambda side, _: side.takes("run", "--kb", table), sides, 1)
    first = {side: side.megabytes() for side in sides}
    compared("first_version_megabytes", lambda side, _: first[side], sides, 1)
    compared("cached_run_seconds", lambda side, _: side.takes("run", "--kb", table), sides)

    def update(side, number):
        rows[0, "price"] = f"${300 + number}.00"
        rows.write_csv(table)
        time.sleep(1)  # Or the update would wait for the file to be whole.
        return side.takes("update", table.stem, "--kb", table)

    compared("update_seconds", update, sides)
    compared("further_version_megabytes", lambda side, _: (side.megabytes() - first[side]) / ROUNDS, sides, 1)


def replies(sides, rows, model):
    trip = rows.row(1, named=True)
    questions = [
        f"How much is {trip['name']}?",
        f"Anything on {trip['day']} under $50?",
        f"What is the operator of {trip['name']}?",
        f"How many have the operator {trip['operator']}?",
    ]
    with ExitStack() as stack:
        asking = {side: stack.enter_context(server(model, env=side.env))[0] for side in sides}

        def rate(side, count):
            started = time.perf_counter()
            with clients(asking[side], count, questions) as heard:
                time.sleep(SECONDS)
            assert not heard[None]
            return heard.total() / (time.perf_counter() - started)

        def tenth_over_first(side, _):
            history, create = [], asking[side].chat.completions.create
            for question in (questions * 3)[1:10]:
                history.append(user(question))
                history.append(assistant(create(model=model, messages=history).choices[0].message.content))
            tenth, first = (
                min(seconds(lambda turns=turns: create(model=model, messages=turns)) for _ in range(5))
                for turns in ([*history, user(questions[1])], [user(questions[1])])
            )
            return tenth / first

        compared("tenth_turn_over_first", tenth_over_first, sides)
        compared("reply_seconds", lambda side, _: 1 / rate(side, 1), sides)
        compared(f"replies_a_second_of_{CLIENTS}", lambda side, _: rate(side, CLIENTS), sides)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("large_table", type=Path, help="for `ke generate`")
    arguments, rows = parser.parse_args(), made_up_rows(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        scratch, here = Path(folder), Path(sys.modules["ke_core"].__file__).parents[1]
        sides = [Side(here, scratch / "ours"), Side(arguments.checkout.resolve(), scratch / "release")]
        commands(sides, rows, scratch / "trips.csv")
        replies(sides, rows, "trips")
        generate = ["generate", "--kb", arguments.large_table, "--out"]
        compared("generate_seconds", lambda side, _: side.takes(*generate, side.home / "preview"), sides, 1)


if __name__ == "__main__":
    main()
