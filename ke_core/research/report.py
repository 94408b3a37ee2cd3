"""The results tables, in Markdown: our runs beside the paper's figures."""

import json
import re
import shlex
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe
from ke_core.corpora.source import PUBLISHED, recipe_for
from ke_core.models.recommender.answers import ABLATIONS
from ke_core.models.recommender.ranking import RANKERS
from ke_core.models.recommender.scores import ENTITY_HEAD

SYSTEMS = {
    "ke": "with KE",
    "imprint": "imprinted (not the paper's method)",
    "recommend": "CoRE-CoG",
    "no_ke": "without KE",
    "kb_input": "with the KB as input",
}
BESIDE = ("unadapted", ENTITY_HEAD, *RANKERS, *ABLATIONS)
"""What a run may score besides its model, by the beginning of the keys."""
NO_EFFECT = ("launch.", "gate.")
SEED = re.compile(r" --set seed=\d+")
MEAN = "↳ mean"


@dataclass(frozen=True)
class Run:
    method: str
    command: str
    hardware: str
    metrics: Mapping[str, float]


def command_for(corpus: str, recipe: Recipe) -> str:
    """The shortest one that gives this recipe, where it runs and the gate aside."""
    now = recipe.flat()
    method = {} if recipe.method == recipe_for(corpus, recipe.name, {}).method else {"method": recipe.method}
    usual = recipe_for(corpus, recipe.name, method).flat()
    changed = {key: value for key, value in now.items() if value != usual[key] and not key.startswith(NO_EFFECT)}
    options = [part for key, value in (method | changed).items() for part in ("--set", f"{key}={_typed(value)}")]
    return shlex.join(["ke", "run", corpus, "--recipe", recipe.name, *options])


def _typed(value: Any) -> str:
    return ",".join(value) if isinstance(value, list) else value if isinstance(value, str) else json.dumps(value)


def table_for(corpus: str, runs: Sequence[Run], split: str) -> str:
    """`runs` are the newest first. Only the newest of each command counts."""
    spec, newest = PUBLISHED[corpus], {run.command: run for run in reversed(runs)}
    families: dict[str, list[Run]] = {}
    for run in sorted(
        newest.values(), key=lambda run: (list(SYSTEMS).index(run.method), len(run.command), run.command)
    ):
        families.setdefault(SEED.sub("", run.command), []).append(run)
    rows = [row for family in families.values() for row in _rows(family, spec.headline)]
    if any(human := [_with_interval(runs[0].metrics, f"human_{score}") for score in spec.headline]):
        rows.append(["The human replies", *human])
    for method, figures in spec.published.items() if split == "test" else []:
        rows.append([f"The paper, {SYSTEMS[method]}", *(f"{figure:.2f}" for figure in figures)])
    header = ["System", *(f"`{score}`" for score in spec.headline), "Weights", "Minutes", "Hardware", "Command"]
    lines = [_line([*row, *[""] * (len(header) - len(row))]) for row in [header, *rows]]
    caption = f"On the {runs[0].metrics['scored_dialogues']:,.0f} dialogues of the {split} split. {spec.caveat}".strip()
    return "\n".join([caption, "", lines[0], "|---" * len(header) + "|", *lines[1:]])


def _rows(seeds: Sequence[Run], scores: Sequence[str]) -> Iterator[list[str]]:
    """Of runs that differ by their seeds alone."""
    for run in seeds:
        costs = [f"{run.metrics['parameters'] / 1e6:.1f} M", f"{run.metrics['work_minutes']:.0f}", run.hardware]
        cells = [_with_interval(run.metrics, score) for score in scores]
        yield [_system(run), *cells, *costs, "`" + run.command.replace("|", r"\|") + "`"]
    if len(seeds) > 1:
        values = [[run.metrics[score] for run in seeds if score in run.metrics] for score in scores]
        spreads = [
            f"{statistics.mean(value):.2f} ± {statistics.stdev(value):.2f}" if value[1:] else "" for value in values
        ]
        yield [f"{MEAN} ± standard deviation of {len(seeds)} seeds", *spreads]
    for name in BESIDE:
        if any(cells := [_with_interval(seeds[0].metrics, f"{name}_{score}") for score in scores]):
            yield [f"↳ `{name}`", *cells]


def _system(run: Run) -> str:
    if run.method != "recommend":
        return f"Ours, {SYSTEMS[run.method]}"
    if "recommend.real_dialogues=0" in run.command:
        return "Ours, from the catalogue alone"
    is_papers = "respond.ranker=model" in run.command or "--recipe paper" in run.command
    return "Ours, the paper's CoRE-CoG" if is_papers else "Ours, CoRE-CoG with a reranker"


def _with_interval(metrics: Mapping[str, float], key: str) -> str:
    return f"{metrics[key]:.2f} ({metrics[f'{key}_low']:.2f}–{metrics[f'{key}_high']:.2f})" if key in metrics else ""


def with_tables(page: str, tables: Mapping[str, str], path: Path | None = None) -> str:
    """Each renews what stands between its marks. One that has none yet goes at the end, under a heading."""
    for title, table in tables.items():
        start, end = f"<!-- ke report {title} -->", f"<!-- end of {title} -->"
        before, found, rest = page.partition(start)
        if not found:
            before = f"{page.rstrip()}\n\n## {title}\n\n".lstrip()
        elif end not in rest:
            raise InputError(f"{path}: {start} has no {end} after it, so it is unclear where its table ends.")
        old, _, after = rest.partition(end)
        page = f"{before}{start}\n{_renewed(old, table)}\n{end}" + (after or "\n")
    return page


def _renewed(old: str, new: str) -> str:
    """The new table, with the old one's rows for the commands that it has no run of."""
    earlier, own = _rows_by_command(old), _rows_by_command(new)
    if not own:
        return new
    families, header = {SEED.sub("", command) for command in own}, list(next(iter(own.values()))[0])
    for command in (command for command in earlier if SEED.sub("", command) in families):
        earlier[command] = [row for row in earlier[command] if not row["System"].startswith(MEAN)]
    blocks = sorted((earlier | own).items(), key=lambda block: not block[0])
    rows = (_line([row.get(name, "") for name in header]) for _, block in blocks for row in block)
    return "\n".join([*new.splitlines()[:4], *rows])


def _rows_by_command(table: str) -> dict[str, list[dict[str, str]]]:
    """A row with an arrow belongs to the one above it. The paper's rows have no command."""
    lines = [line for line in table.splitlines() if line.startswith("| ")]
    cells = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    blocks, command = dict[str, list[dict[str, str]]](), ""
    for row in (dict(zip(cells[0], own, strict=False)) for own in cells[1:]):
        command = command if row["System"].startswith("↳") else row.get("Command", "")
        blocks.setdefault(command, []).append(row)
    return blocks


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
