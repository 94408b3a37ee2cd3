"""MLflow's store, and the models registered in it."""

import os
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ke_core.errors import InputError
from ke_core.home import ke_home

EXPERIMENT = "ke-flows"
CHAMPION = "champion"
CHECKPOINT = "model"
"""Where MLflow's transformers flavour keeps the model folder."""
TRACKING_URI_WAS_SET = bool(os.environ.get("MLFLOW_TRACKING_URI"))


def connect() -> MlflowClient:
    """A client for the user's MLflow, else for SQLite under $KE_HOME."""
    if TRACKING_URI_WAS_SET:
        return MlflowClient()
    home = ke_home() / "mlflow"
    home.mkdir(parents=True, exist_ok=True)
    # Two processes that create the database at once leave it unusable.
    with FileLock(home / "create.lock"):
        mlflow.set_tracking_uri(f"sqlite:///{home / 'mlflow.db'}")
        return MlflowClient()


def experiment_id(client: MlflowClient) -> str:
    with FileLock(ke_home() / "experiment.lock"):
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            # A server has its own artifact store; a bare database would use the working directory.
            served = mlflow.get_tracking_uri().startswith(("http", "databricks"))
            return client.create_experiment(
                EXPERIMENT, None if served else (ke_home() / "mlflow" / "artifacts").as_uri()
            )
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def fetch_model(reference: str) -> Path:
    """The folder of a `models:/` URI, or of a registered name's champion."""
    client = connect()
    uri = reference if reference.startswith("models:/") else f"models:/{reference}@{CHAMPION}"
    try:
        return Path(mlflow.artifacts.download_artifacts(uri)) / CHECKPOINT
    except (MlflowException, OSError) as error:
        names = ", ".join(model.name for model in client.search_registered_models()) or "none yet"
        raise InputError(f"{reference}: neither a folder nor a model in MLflow. Registered: {names}.") from error


def has_files(client: MlflowClient, registered: ModelVersion) -> bool:
    location = client.get_model_version_download_uri(registered.name, registered.version)
    listed = mlflow.artifacts.list_artifacts(f"{location}/{CHECKPOINT}")
    return any(file.path.endswith(".safetensors") for file in listed)
