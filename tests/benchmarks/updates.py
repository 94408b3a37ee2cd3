"""Updates of a registered model to seeded changes of its KB: python -m tests.benchmarks.updates NAME [--rounds N]."""

import argparse
import json
import random
import string
import tempfile
from pathlib import Path

import polars as pl

from ke_core.models import model_folder
from tasks.tracking.models import locate_model
from tests.benchmarks.timing import ke

SHOWN = ["outcome", "new_facts", "outdated_facts", "train_tokens", "new_fact_recall", "stale_rate"]
SHOWN += ["untouched_fact_recall_before", "untouched_fact_recall", "kb_recall", "invented_rate"]


def changed(table, share, swapped_rows, chance):
    """Some cells take other values, some rows go, and as many come, named with words of the others' names."""
    rows, name = table.frame.to_dicts(), table.name_column

    def another(column, old):
        """Where values are shared, another row's. Else one with other digits, as a new phone number has."""
        values = table.frame[column].drop_nulls()
        value = chance.choice(sorted(set(values) - {old}))
        if values.n_unique() < len(values) / 2:
            return value
        value = "".join(chance.choice(string.digits[1:]) if sign.isdigit() else sign for sign in value)
        return another(column, old) if value == old else value

    cells = [(row, column) for row in rows for column in table.fact_columns if row[column] is not None]
    chance.shuffle(rows)
    kept = rows[swapped_rows:]
    cells = [cell for cell in cells if cell[0] not in rows[:swapped_rows]]
    for row, column in chance.sample(cells, round(share * len(cells))):
        row[column] = another(column, row[column])
    names = [row[name].split() for row in rows if " " in row[name]]
    pairs = (chance.choices(names, k=2) for _ in range(100 * swapped_rows))
    unused = sorted({f"{one[0]} {other[-1]}" for one, other in pairs} - {row[name] for row in rows})
    for new_name, like in zip(chance.sample(unused, swapped_rows), rows, strict=False):
        kept.append(like | {name: new_name} | {column: another(column, None) for column in table.fact_columns})
    return pl.DataFrame(kept, schema=table.frame.schema)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.updates")
    parser.add_argument("name", help="a registered model of one table. Its champion moves")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--share", type=float, default=0.05, help="of the cells, changed in each round")
    parser.add_argument("--rows", type=int, default=5, help="removed in each round, and as many added")
    parser.add_argument("--seed", type=int, default=0)
    arguments, for_update = parser.parse_known_args()
    chance = random.Random(arguments.seed)
    for _ in range(arguments.rounds):
        table = model_folder.read_kb(locate_model(arguments.name)).only
        with tempfile.TemporaryDirectory() as folder:
            changed(table, arguments.share, arguments.rows, chance).write_csv(path := Path(folder, "kb.csv"))
            seconds, _, output = ke("update", arguments.name, "--kb", path, "--json", *for_update)
        result = json.loads(output)
        print(json.dumps({"seconds": round(seconds, 1)} | {key: result.get(key) for key in SHOWN}), flush=True)


if __name__ == "__main__":
    main()
