"""Prefect's work pools, and deployments on them."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.objects import WorkerStatus
from prefect.exceptions import ObjectNotFound

from ke_core.errors import InputError


def check_pool(pool: str) -> None:
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            raise InputError(
                f"The Prefect server has no work pool {pool!r}. Set PREFECT_API_URL, "
                "and start a worker with: prefect worker start --type process --pool NAME"
            ) from None


def has_worker(pool: str, name: str | None = None) -> bool:
    with get_client(sync_client=True) as client:
        workers = client.read_workers_for_work_pool(pool)
    return any(worker.status == WorkerStatus.ONLINE and name in (None, worker.name) for worker in workers)


def deploy(flow: Flow[Any, Any], name: str, pool: str, **options: Any) -> UUID:
    """With `options`, the deployment is made anew. Without, it keeps the schedules and defaults that users gave it."""
    definition: dict[str, Any] = {
        "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
        "description": flow.description,
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
    }
    with get_client(sync_client=True) as client:
        if not options:
            with suppress(ObjectNotFound):
                existing = client.read_deployment_by_name(f"{flow.name}/{name}").id
                client.update_deployment(existing, DeploymentUpdate(**definition))
                return existing
        return client.create_deployment(client.create_flow(flow), name, work_pool_name=pool, **definition, **options)
