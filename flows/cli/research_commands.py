"""What the researchers' `ke` commands do."""

import re
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flows.cli.commands import flow_parameters
from flows.cli.session import running_a_flow
from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.home import make_home
from ke_core.base.recipes import make_recipe
from ke_core.base.settings import ReaderSettings
from ke_core.base.user_files import read_text
from ke_core.corpora.source import PUBLISHED, locate, spec_of
from ke_core.kb.corpus import Corpus, Replies
from ke_core.metrics.predictions import read_predictions
from ke_core.metrics.score import flatten, signatures
from ke_core.research import sheets as rating_sheets
from ke_core.research.ratings import read_ratings
from ke_core.research.report import table_for, with_tables
from ke_core.research.sweep import plan_points
from ke_core.templates.user_file import read_written_templates

SYSTEM = re.compile(r"([\w-]+)=(.+)")
MAX_RATERS = 100


def score(arguments: Namespace) -> Mapping[str, Any]:
    corpus = _with_references(arguments)
    replies = read_predictions(arguments.predictions, corpus.splits[arguments.split])
    scores = spec_of(arguments.corpus).score(corpus, arguments.split, replies)
    sizes = {"split": arguments.split, "scored_dialogues": len(replies), "scored_replies": sum(map(len, replies))}
    return {**flatten(scores), **sizes, **signatures(scores)}


def sweep(arguments: Namespace) -> Mapping[str, Any]:
    source = locate(arguments.corpus, arguments.kb, arguments.dialogues, arguments.data)
    swept = {name: getattr(arguments, name) for name in ("methods", "template_counts", "seeds")}
    plans = plan_points(source, arguments.recipe, dict(arguments.set), *swept.values())
    kb = source.read(next(iter(plans.values())).kb).kb  # Starting Prefect takes a while, so bad input is refused first.
    read_written_templates(arguments.templates, kb, source.table_name)
    make_home()

    from flows.sweep import ke_sweep

    with running_a_flow():
        return ke_sweep(**swept, **flow_parameters(arguments))


def reader(arguments: Namespace) -> Mapping[str, Any]:
    if arguments.tokens is not None and arguments.tokens < 1:
        raise InputError("--tokens must be at least 1.")
    make_home()

    from flows.reader import ke_reader

    with running_a_flow():
        return ke_reader(str(arguments.out), ReaderSettings(tokens=arguments.tokens) if arguments.tokens else None)


def report(arguments: Namespace) -> None:
    from tasks.tracking import registry, run

    make_home()
    recipe, page = make_recipe(arguments.recipe).name, arguments.into
    with registry.explaining_failures():
        runs = run.finished_runs(recipe, arguments.split)
    if not runs:
        raise InputError(f"MLflow has no run of a published corpus by the recipe {recipe} on all of {arguments.split}.")
    tables = {
        f"{corpus}, {recipe}, {arguments.split}": table_for(corpus, its_runs, arguments.split)
        for corpus, its_runs in runs.items()
    }
    text = with_tables(read_text(page) if page and page.exists() else "", tables, page)
    if not page:
        print(text, end="")
        return
    with storage.named_by_user(page), storage.atomic(page) as draft:
        draft.write_text(text, encoding="utf-8")
    print(f"{page} has new tables for {', '.join(runs)}.")


def sheets(arguments: Namespace) -> Mapping[str, Any]:
    if not (arguments.turns > 0 and 0 < arguments.raters <= MAX_RATERS):
        raise InputError(f"--turns must be at least 1, and --raters from 1 to {MAX_RATERS}.")
    corpus, split = _with_references(arguments), arguments.split
    systems: dict[str, Replies] = {}
    for given in arguments.systems:
        if not (named := SYSTEM.fullmatch(given)):
            raise InputError(f"{given!r} is not NAME=PREDICTIONS, with a name of letters, digits and dashes.")
        if named[1] in (*systems, rating_sheets.HUMAN):
            raise InputError(f"The name {named[1]!r} is taken. The corpus's own replies are {rating_sheets.HUMAN!r}.")
        systems[named[1]] = read_predictions(Path(named[2]).expanduser(), corpus.splits[split])
    sizes, convert = (arguments.turns, arguments.raters), spec_of(arguments.corpus).to_scored_form(corpus)
    items = rating_sheets.export(corpus, split, systems, convert, *sizes, arguments.seed, arguments.out)
    folders = {"hand_out": arguments.out / rating_sheets.HANDED_OUT, "keep_back": arguments.out / rating_sheets.KEY}
    return {"items": items} | {name: str(path) for name, path in folders.items()}


def ratings(arguments: Namespace) -> Mapping[str, Any]:
    return read_ratings(arguments.folder)


def _with_references(arguments: Namespace) -> Corpus[Any]:
    if arguments.corpus not in PUBLISHED:
        raise InputError(f"{arguments.corpus!r} has no references to score against. Use {', '.join(PUBLISHED)}.")
    source = locate(arguments.corpus, data=arguments.data)
    corpus = source.read(source.recipe("cpu", {}).kb)
    if arguments.split not in (held_out := [split for split in corpus.splits if split != "train"]):
        raise InputError(f"{arguments.corpus} has no split {arguments.split!r} to score. Use {', '.join(held_out)}.")
    return corpus
