"""What every flow has in common: a readable name, JSON results, and an end that says why."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import coolname.data
from prefect import Flow, flow, get_run_logger
from prefect.logging.handlers import APILogHandler
from prefect.runtime import deployment, flow_run
from prefect.states import Failed, State

from flows import forms
from ke_core.base.errors import KEError, Refusal, is_disk_full
from ke_core.base.home import ke_home
from tasks.runtime.recovery import alive, end_dead_runs
from tasks.runtime.secrets import password_for
from tasks.summary import show_summary
from tasks.tracking import registry

Parameters = ParamSpec("Parameters")
FLAG = re.compile(r"(?<!ke run )--(kb|dialogues|held-out|templates|data|name|graph|to|recipe)\b(?: FILE)?")
DISK_FULL = (
    "The disk is full. Free some room for {}, as ke clean does. "
    "What was finished is kept, so the same command goes on from there."
)


def ke_flow(name: str, verb: str) -> Callable[[Callable[Parameters, Any]], Flow[Parameters, Any]]:
    def decorate(body: Callable[Parameters, Any]) -> Flow[Parameters, Any]:
        @wraps(body)
        def explained(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Any:
            try:
                with registry.explaining_failures(), _notices_in_the_ui(), alive(str(flow_run.id)):
                    end_dead_runs()
                    forms.check([*arguments, *keywords.values()])
                    with password_for(flow_run.parameters.get("kb")):
                        return body(*arguments, **keywords)
            except Exception as error:
                if is_disk_full(error):
                    return _ended_by(KEError(DISK_FULL.format(ke_home())))
                if not isinstance(error, KEError):
                    raise
                return _ended_by(error)

        return flow(name=name, flow_run_name=lambda: _run_name(verb), result_serializer="json")(explained)

    return decorate


def _ended_by(error: KEError) -> State:
    """A state that says why, without a traceback."""
    name, message = "Refused" if isinstance(error, Refusal) else "Failed", str(error)
    if deployment.id:  # Its user filled in a form.
        message = FLAG.sub(lambda flag: f"the field {flag[1].replace('-', '_')}", message)
        for logger in ("prefect.flow_runs", "prefect.engine", "prefect.flow_engine"):
            logging.getLogger(logger).addFilter(_is_unexpected)
    get_run_logger().warning("%s. %s", name, message)
    if not getattr(error, "result", None):  # Otherwise the run has a summary already.
        show_summary(name, message + " Nothing was registered, and the champion stays." * (name == "Refused"))
    return Failed(name=name, message=message, data=error)


def _is_unexpected(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], KEError))


@contextmanager
def _notices_in_the_ui() -> Iterator[None]:
    notices, handler = logging.getLogger("ke_core"), APILogHandler()
    notices.setLevel(logging.INFO)
    notices.addHandler(handler)
    try:
        yield
    finally:
        notices.removeHandler(handler)


def _run_name(verb: str) -> str:
    """Such as "Train products (cpu)", unless the user gave it one."""
    if flow_run.name and not _is_generated(flow_run.name):
        return flow_run.name
    given = flow_run.parameters
    subject = given.get("name") or given.get("model") or given.get("kb") or given.get("corpus") or ""
    recipe = given.get("recipe", "auto")
    subject = (
        Path(str(subject).partition("?")[0]).stem
        if subject == given.get("kb")
        else str(subject).removeprefix("models:/")
    )
    return f"{verb} {subject}".strip() + ("" if recipe == "auto" else f" ({recipe})")


def _is_generated(name: str) -> bool:
    """Prefect's server names a run by an adjective and an animal, and its forms by another such pair."""
    adjective, _, noun = name.lower().partition("-")
    lists: dict[str, Any] = coolname.data.config
    known = {word for group in lists.values() for word in group.get("words", [])}
    return noun in known and re.fullmatch("[a-z]+", adjective) is not None
