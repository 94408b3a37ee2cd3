"""What every flow has in common: a readable name, JSON results, and an end that says why."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from prefect import Flow, flow, get_run_logger
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Failed

from ke_core.base.errors import KEError, Refusal, is_disk_full
from ke_core.base.home import ke_home
from tasks.tracking import registry

Parameters = ParamSpec("Parameters")


def ke_flow(name: str, verb: str) -> Callable[[Callable[Parameters, Any]], Flow[Parameters, Any]]:
    def decorate(body: Callable[Parameters, Any]) -> Flow[Parameters, Any]:
        @wraps(body)
        def explained(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Any:
            try:
                with registry.explaining_failures(), _notices_in_the_ui():
                    return body(*arguments, **keywords)
            except Refusal as refusal:
                get_run_logger().warning("Refused. %s", refusal)
                return Failed(name="Refused", message=str(refusal), data=refusal)
            except Exception as error:
                if not is_disk_full(error):
                    raise
                raise KEError(
                    f"The disk is full. Free some room for {ke_home()}, as ke clean does. "
                    "What was finished is kept, so the same command goes on from there."
                ) from error

        return flow(name=name, flow_run_name=lambda: _run_name(verb), result_serializer="json")(explained)

    return decorate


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
    """Such as "Train products (cpu)"."""
    given = flow_run.parameters
    subject = given.get("name") or given.get("model") or given.get("kb") or given.get("corpus") or ""
    recipe = given.get("recipe", "auto")
    subject = Path(subject).stem if subject == given.get("kb") else str(subject).removeprefix("models:/")
    return f"{verb} {subject}".strip() + ("" if recipe == "auto" else f" ({recipe})")
