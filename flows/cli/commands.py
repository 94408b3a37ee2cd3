"""What each `ke` command does. Prefect, MLflow and torch are imported only by the commands that need them."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from typing import Any

from flows.cli.session import reach_prefect, running_a_flow, wake_prefect
from ke_core import api
from ke_core.audit.own_questions import read_own_questions
from ke_core.audit.report import titled
from ke_core.base.errors import InputError
from ke_core.base.home import ke_home, make_home
from ke_core.base.places import Place, check_exists, place_of
from ke_core.base.settings import Recipe
from ke_core.base.storage import atomic
from ke_core.corpora.source import EXAMPLES, locate, spec_of
from ke_core.kb.read import read_next
from ke_core.models import model_folder
from ke_core.pipeline.disclosure import TITLES, as_lines
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.preview import samples
from ke_core.pipeline.target import name_of, recipe_of, registered_name, served_name
from ke_core.pipeline.telling import closing_words
from tasks import questions
from tasks.runtime.secrets import may_need_a_secret, password_for
from tasks.tracking.models import locate_model

FILE_ROLES = ("kb", "dialogues", "held_out", "data", "templates")


@contextmanager
def opened_kb(arguments: Namespace) -> Iterator[None]:
    """Inside, `--kb` is a path or a database, whose password is at hand."""
    if kb := getattr(arguments, "kb", None):
        arguments.kb = kb = place_of(kb)
    if may_need_a_secret(kb):
        make_home()
        reach_prefect()
    with password_for(kb):
        yield


@contextmanager
def _without_notices() -> Iterator[None]:
    """Around a first reading of the files. The run reads them again, and ends with all that there is to say."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def checked_input(arguments: Namespace) -> tuple[Recipe, str]:
    """The recipe and the model's name. Starting Prefect takes a while, so bad input is refused first."""
    given = vars(arguments)
    source = locate(
        given.get("corpus"),
        arguments.kb,
        arguments.dialogues,
        given.get("data"),
        arguments.held_out,
        arguments.templates,
    )
    recipe = source.recipe(arguments.recipe, dict(arguments.set))
    if recipe.evaluate.questions:
        read_own_questions(recipe.evaluate.questions)
    with _without_notices():
        corpus = source.read(recipe.kb)
    kind_of(source.corpus, recipe).check(source, corpus, recipe)
    return recipe, source.model_name(arguments.name, recipe.method)


def flow_parameters(arguments: Namespace) -> dict[str, Any]:
    """The source, the recipe and the name, as far as they are given."""
    given = vars(arguments)
    files = {role: str(path.absolute()) for role in FILE_ROLES if (path := given.get(role))}
    choices = {key: value for key in ("corpus", "recipe", "name") if (value := given.get(key))}
    return files | choices | {"settings": dict(arguments.set)}


def run(arguments: Namespace) -> Mapping[str, Any]:
    recipe, _ = checked_input(arguments)
    make_home()  # Prefect makes its own folder when imported, but not that folder's parents.
    wake_prefect()

    from flows.recommend import ke_recommend
    from flows.run import ke_run

    # The examples are not in the recommender's form.
    flow = ke_recommend if recipe.method == "recommend" and arguments.corpus not in EXAMPLES else ke_run
    with running_a_flow(arguments.verbose):
        return flow(**flow_parameters(arguments))


def update(arguments: Namespace) -> Mapping[str, Any]:
    make_home()
    folder = locate_model(arguments.model)
    manifest, settings = model_folder.read_manifest(folder), dict(arguments.set)
    if arguments.kb:
        check_exists(arguments.kb)
    if arguments.dry_run:
        if not arguments.kb:
            raise InputError("--dry-run compares the model with a KB. Name one with --kb.")
        difference = api.update(folder, arguments.kb, settings=settings)
        print(*difference.pop("changes"), sep="\n", file=sys.stderr if arguments.json else sys.stdout)
        return difference
    recipe = recipe_of(manifest, settings)
    if arguments.kb:
        with _without_notices():
            read_next(arguments.kb, model_folder.read_kb(folder), recipe.kb)
    name = name_of(arguments.model, manifest, arguments.kb, arguments.name)
    wake_prefect()

    from flows.update import ke_update

    with running_a_flow(arguments.verbose):
        return ke_update(arguments.model, arguments.kb and str(arguments.kb.absolute()), settings, name)


def generate(arguments: Namespace) -> Mapping[str, Any]:
    given = {name: getattr(arguments, name) for name in ("corpus", "kb", "dialogues", "templates", "data", "recipe")}
    counts = api.generate(api.Setup(**given, settings=dict(arguments.set)), arguments.out)
    for line in samples(arguments.out):
        print(line, file=sys.stderr)
    return counts


def audit(arguments: Namespace) -> Mapping[str, Any]:
    folder, asked = locate_model(arguments.model), arguments.questions
    if name := registered_name(arguments.model):
        recipe = model_folder.read_manifest(folder).recipe.evaluating(questions=questions.keep(name, asked))
        asked = questions.with_those_of_fixes(name, recipe, folder / model_folder.KB_SNAPSHOT).evaluate.questions
    found = api.audit(folder, arguments.kb, asked)
    make_home()
    with atomic(report := ke_home() / "reports" / f"{name or folder.name}-audit.html") as draft:
        draft.write_text(titled(found.report, arguments.model), encoding="utf-8")
    listings = {
        "missed: {question!r} should give {expected}; the model said {reply!r}": found.answers.filter(right=False),
        "miss: {name}, {column} is {value!r}; the model said {reply!r}": found.misses,
        "invented: {name}, {column} is not in the KB; the model said {reply!r}": found.inventions.head(),
    }
    for line, rows in listings.items():
        for row in rows.iter_rows(named=True):
            print(line.format_map(row), file=sys.stderr if arguments.json else sys.stdout)
    return found.scores | {"report": str(report)}


def serve(arguments: Namespace) -> None:
    from ke_core.web import server
    from ke_core.web.access import KEY_VARIABLE, Access

    name = served_name(arguments.model)
    access = Access(os.environ.get(KEY_VARIABLE) or None, arguments.public, tuple(arguments.allow_origin))

    def announce(address: str) -> None:
        print(f"Chat  {address}\nAPI   {address}/v1, with the model {name!r}\nCtrl-C stops.", flush=True)

    site = server.Site(name, arguments.host, arguments.port, access, keeps_history=not arguments.no_history)
    with _watching(arguments.model, place_of(arguments.watch)) if arguments.watch else nullcontext():
        server.serve(lambda: locate_model(arguments.model), site, announce)


def _watching(model: str, kb: Place) -> AbstractContextManager[None]:
    from flows.cli.watching import watching

    if registered_name(model) != model:
        raise InputError(f"--watch registers each new version, so it needs a model's registered name, not {model}.")
    check_exists(kb)
    recipe_of(model_folder.read_manifest(locate_model(model)), {})  # It refuses a model that takes no update.
    return watching(model, kb)


def export(arguments: Namespace) -> Mapping[str, Any]:
    folder, scores = locate_model(arguments.model), dict[str, float]()
    if name := registered_name(arguments.model):
        from tasks.tracking import champions

        scores = champions.scores_of(name, folder)
    return api.export(folder, arguments.to, arguments.format, served_name(arguments.model), scores)


def rollback(arguments: Namespace) -> Mapping[str, Any]:
    from tasks.tracking import champions, registry

    make_home()
    with redirect_stdout(sys.stderr), registry.explaining_failures():
        return champions.roll_back(arguments.name, arguments.to)


def clean(arguments: Namespace) -> Mapping[str, Any]:
    from tasks import cleaning

    make_home()
    days = cleaning.DEFAULT_DAYS if arguments.older_than is None else arguments.older_than
    return cleaning.clean(days, arguments.dry_run, arguments.keep_versions)


def in_words(result: Mapping[str, Any], arguments: Namespace) -> str:
    listed = _as_text({key: value for key, value in result.items() if key not in TITLES})
    if "outcome" not in result:
        return "\n".join([listed, *as_lines(result)])
    words = closing_words(result, list(spec_of(getattr(arguments, "corpus", None) or "").headline))
    return f"{listed}\n\n{words}" if arguments.verbose else words


def _as_text(result: Mapping[str, Any]) -> str:
    """A line for each result, with its interval beside it."""
    lines = []
    width = max(map(len, result))
    for name, value in result.items():
        if f"{name}_low" in result:
            lines.append(f"{name:{width}}  {value:.2f}  ({result[f'{name}_low']:.2f} to {result[f'{name}_high']:.2f})")
        elif not (name.endswith(("_low", "_high")) and name.rpartition("_")[0] in result):
            lines.append(f"{name:{width}}  {value}")
    return "\n".join(lines)
