"""MLflow's store, and the models registered in it."""

import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

import mlflow
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository
from mlflow.utils.file_utils import local_file_uri_to_path

import ke_core
from ke_core.base.errors import InputError, KEError
from ke_core.base.home import ke_home
from ke_core.base.storage import atomic
from ke_core.models import model_folder, packing
from tasks.cache_key import cache_key
from tasks.runtime.environment import page_of
from tasks.runtime.locks import lock_named

EXPERIMENT = "ke-flows"
KIND_TAG, KIND = "mlflow.experimentKind", "custom_model_development"
CHAMPION, SERVES = "champion", "ke.serves"
COLUMNS = [
    f"tags.`{SERVES}`",
    "tags.`ke.gate`",
    "metrics.`answer_accuracy`",
    "metrics.`wrong_rate`",
    "metrics.`kb_recall`",
]
LAYOUT = {"selectedColumns": COLUMNS, "columnOrder": COLUMNS[:1], "columnWidths": {COLUMNS[0]: 100}}
VIEW = {"workflowType": "machine_learning", "viewStateShareKey": "versions"}
TAGS = {KIND_TAG: KIND, "mlflow.sharedViewState.versions": json.dumps(LAYOUT)}
FOLDER = "artifacts/model"
"""Where a logged model keeps the model folder."""
SERVING_NEEDS = (
    "torch",
    "transformers",
    "numba",
    "numpy",
    "ml-dtypes",
    "pyarrow",
    "pydantic",
    "regex",
    "scipy",
    "threadpoolctl",
    "tqdm",
)
USERS_URI = os.environ.get("MLFLOW_TRACKING_URI")


def store_uri() -> str:
    return USERS_URI or f"sqlite:///{ke_home() / 'mlflow' / 'mlflow.db'}"


def is_served() -> bool:
    return store_uri().startswith(("http", "databricks"))


def connect() -> MlflowClient:
    """A client for the user's MLflow, else for SQLite under $KE_HOME."""
    if not USERS_URI:
        (ke_home() / "mlflow").mkdir(parents=True, exist_ok=True)
    # Two processes that create the database at once leave it unusable.
    with lock_named("mlflow"):
        mlflow.set_tracking_uri(store_uri())
        return MlflowClient()


def experiment_id(client: MlflowClient) -> str:
    with lock_named("mlflow"):
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            # A server has its own artifact store; a bare database would use the working directory.
            artifacts = None if is_served() else (ke_home() / "mlflow" / "artifacts").as_uri()
            return client.create_experiment(EXPERIMENT, artifacts, TAGS)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    for tag in TAGS.keys() - experiment.tags.keys():
        client.set_experiment_tag(experiment.experiment_id, tag, TAGS[tag])
    return experiment.experiment_id


def page() -> str:
    return _without_password(store_uri()).rstrip("/") if is_served() else page_of("mlflow")


def page_of_runs() -> str:
    return f"{page()}/#/experiments/{experiment_id(connect())}/runs?{urlencode(VIEW)}"


@contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        cause = str(error).partition("\n")[0].replace(store_uri(), _without_password(store_uri()))
        raise KEError(
            f"MLflow at {_without_password(store_uri())} failed. What was finished is kept, so the same command "
            f"goes on from there. The cause: {cause}"
        ) from error


def _without_password(uri: str) -> str:
    return re.sub(r"//[^/]*@", "//", uri)


def register(client: MlflowClient, run_id: str, name: str, folder: Path) -> ModelVersion:
    with mlflow.start_run(run_id), tempfile.TemporaryDirectory() as scratch:
        # MLflow would copy the weights twice, so it logs an empty folder, which is then filled.
        (empty := Path(scratch, Path(FOLDER).name)).mkdir()
        logged = mlflow.pyfunc.log_model(
            name="model",
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": str(empty)},
            signature=False,
            code_paths=[str(Path(ke_core.__file__).parent)],
            model_config={"max_reply_tokens": model_folder.read_manifest(folder).recipe.evaluate.max_reply_tokens},
            pip_requirements=[f"{package}=={version(package).partition('+')[0]}" for package in SERVING_NEEDS],
        )
        if target := _local(f"{logged.artifact_path}/{FOLDER}"):
            shutil.copytree(folder, target, copy_function=_share_weights, dirs_exist_ok=True)
        else:
            get_artifact_repository(logged.artifact_path).log_artifacts(str(folder), FOLDER)
        with redirect_stderr(io.StringIO()):  # It prints, whatever the log's level.
            number = mlflow.register_model(logged.model_uri, name).version
    return client.get_model_version(name, number)


def _local(location: str) -> Path | None:
    return Path(local_file_uri_to_path(location)) if location.startswith(("file:", "/")) else None


def _share_weights(source: str, target: str) -> None:
    """Nothing writes to a file of weights once it is made, so the cache and the registry need only one."""
    (model_folder.link_or_copy if source.endswith(packing.WEIGHTS) else shutil.copyfile)(source, target)


def fetch_model(reference: str) -> Path:
    """The folder of a `models:/` URI, or of a registered name's champion. One on a server is downloaded once."""
    with explaining_failures():
        client = connect()
        uri = reference if reference.startswith("models:/") else f"models:/{reference}@{CHAMPION}"
        try:
            location = f"{ModelsArtifactRepository.get_underlying_uri(uri)}/{FOLDER}"
        except MlflowException as error:
            names = ", ".join(model.name for model in client.search_registered_models()) or "none yet"
            raise InputError(f"{reference}: neither a folder nor a model in MLflow. Registered: {names}.") from error
        if local := _local(location):
            return local
        folder = ke_home() / "cache" / "fetched" / cache_key(store_uri(), location)
        with lock_named("fetching"):
            if not folder.is_dir():
                with atomic(folder) as draft:
                    Path(mlflow.artifacts.download_artifacts(location, dst_path=str(draft.parent))).rename(draft)
        os.utime(folder)
        return folder


def fetch_version(registered: ModelVersion) -> Path:
    return fetch_model(f"models:/{registered.name}/{registered.version}")


def has_files(client: MlflowClient, registered: ModelVersion) -> bool:
    location = client.get_model_version_download_uri(registered.name, registered.version)
    listed = mlflow.artifacts.list_artifacts(f"{location}/{FOLDER}")
    return any(file.path.endswith((packing.WEIGHTS, packing.PACKED)) for file in listed)


def delete_files(registered: ModelVersion) -> None:
    """The version and its run's scores stay."""
    location = connect().get_model_version_download_uri(registered.name, registered.version)
    get_artifact_repository(location).delete_artifacts(FOLDER)
