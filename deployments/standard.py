"""A deployment for every flow."""

from contextlib import suppress
from typing import Any

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from flows.adapt import ke_adapt
from flows.nightly import ke_nightly
from flows.reader import ke_reader
from flows.recommend import ke_recommend
from flows.run import ke_run
from flows.sweep import ke_sweep
from flows.update import ke_update
from flows.upkeep import ke_clean, ke_rollback
from tasks.runtime.pools import deploy

FLOWS: dict[str, Flow[Any, Any]] = {
    "train": ke_run,
    "recommend": ke_recommend,
    "reader": ke_reader,
    "sweep": ke_sweep,
    "update": ke_update,
    "refresh": ke_nightly,
    "roll-back": ke_rollback,
    "clean": ke_clean,
}


def make_pool(pool: str) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))


def deploy_all(pool: str) -> None:
    make_pool(pool)
    for name, flow in FLOWS.items():
        deploy(flow, name, pool)
    deploy(ke_adapt, f"on-{pool}", pool)
