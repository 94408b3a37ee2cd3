"""`ke nightly`: a scheduled deployment for one model."""

import sys
from argparse import Namespace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone_name

from flows.cli.commands import FILE_ROLES, checked_input
from flows.cli.session import running_a_flow
from ke_core.base.errors import InputError
from ke_core.base.home import make_home
from ke_core.corpora.source import OWN_FILES, model_name

FLOW = "ke-nightly"
EXAMPLE = "0 2 * * * is 02:00 every day."


def schedule(arguments: Namespace, local_pool: str) -> dict[str, Any]:
    if not arguments.kb:
        raise InputError("Name the KB to follow with --kb FILE.")
    zone = arguments.timezone or get_localzone_name() or "UTC"
    first = _first_run(arguments.cron, zone)
    _, name = checked_input(arguments)
    files = {role: str(path.absolute()) for role in FILE_ROLES if (path := getattr(arguments, role, None))}
    parameters = files | {"recipe": arguments.recipe or "auto", "settings": dict(arguments.set), "name": name}
    make_home()

    from prefect.client.schemas.actions import DeploymentScheduleCreate
    from prefect.client.schemas.schedules import CronSchedule

    from deployments.standard import make_pool
    from flows.nightly import ke_nightly
    from tasks.runtime.pools import check_pool, deploy, has_worker

    try:
        timing = DeploymentScheduleCreate(schedule=CronSchedule(cron=arguments.cron, timezone=zone))
    except ValueError:
        raise InputError(f"--cron {arguments.cron!r}: Prefect cannot keep this schedule in {zone}. {EXAMPLE}") from None
    with running_a_flow():
        make_pool(local_pool) if arguments.pool == local_pool else check_pool(arguments.pool)
        deploy(ke_nightly, _deployment(name), arguments.pool, parameters=parameters, schedules=[timing])
        if not has_worker(arguments.pool):
            advice = "ke up does" if arguments.pool == local_pool else f"a worker of {arguments.pool} does"
            print(f"The schedule runs only while {advice}.", file=sys.stderr)
    return {"deployment": f"{FLOW}/{_deployment(name)}", "cron": arguments.cron, "timezone": zone, "next_run": first}


def remove(arguments: Namespace) -> dict[str, Any]:
    if not (arguments.name or arguments.kb):
        raise InputError("Name the model whose schedule to remove with --name NAME.")
    name = model_name(OWN_FILES, arguments.kb, arguments.name, dict(arguments.set).get("method", "ke"))
    deployment = f"{FLOW}/{_deployment(name)}"
    make_home()

    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    with running_a_flow(), get_client(sync_client=True) as client:
        try:
            client.delete_deployment(client.read_deployment_by_name(deployment).id)
        except ObjectNotFound:
            raise InputError(f"There is no schedule {deployment}.") from None
    return {"removed": deployment}


def _deployment(model: str) -> str:
    return f"nightly-{model}"


def _first_run(cron: str, zone: str) -> str:
    try:
        now = datetime.now(ZoneInfo(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {zone!r} is not a time zone. Use a name such as Europe/Paris or UTC.") from None
    try:
        if len(cron.split()) != 5:
            raise CronSimError("It needs five fields")
        return next(CronSim(cron, now)).isoformat()
    except (CronSimError, StopIteration) as error:
        raise InputError(f"--cron {cron!r}: {error or 'It never comes'}. {EXAMPLE}") from None
