"""The `ke` command: the commands of flows.cli, and those that set up servers and schedules."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from flows.cli.main import MODEL_HELP, AddCommand, add_json, add_own_files, add_run_options, add_settings, port
from flows.cli.main import main as run_command
from tasks.runtime.environment import PORTS

LOCAL_POOL = "ke-local"


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(argv, add_commands)


def add_commands(command: AddCommand) -> None:
    up = command("up", "start the Prefect server, the MLflow server and the deployments, until Ctrl-C")
    for server, usual in PORTS.items():
        up.add_argument(f"--{server}-port", type=port, default=usual, metavar="PORT", help="default: %(default)s")
    up.set_defaults(handler=_up)

    review = command("review", "open the owner's page: what customers asked, what went unanswered, and fixes")
    review.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    review.add_argument("--port", type=port, default=8100, help="default: %(default)s")
    review.set_defaults(handler=_review)

    nightly = command("nightly", "keep a model true to your files, on a schedule")
    add_own_files(nightly)
    add_run_options(nightly)
    add_settings(nightly)
    nightly.add_argument("--cron", default="0 2 * * *", help="when to run (default: %(default)s)")
    nightly.add_argument("--timezone", metavar="ZONE", help="such as Europe/Paris (default: this machine's)")
    nightly.add_argument("--pool", default=LOCAL_POOL, help="the work pool (default: %(default)s, which ke up serves)")
    nightly.add_argument("--remove", action="store_true", help="remove the schedule of --name or --kb")
    add_json(nightly)
    nightly.set_defaults(handler=_nightly)


def _up(arguments: argparse.Namespace) -> None:
    from deployments.up import up

    up(arguments.prefect_port, arguments.mlflow_port, LOCAL_POOL)


def _review(arguments: argparse.Namespace) -> None:
    from deployments.review import review

    review(arguments.model, arguments.port)


def _nightly(arguments: argparse.Namespace) -> Mapping[str, Any]:
    from deployments import nightly

    return nightly.remove(arguments) if arguments.remove else nightly.schedule(arguments, LOCAL_POOL)
