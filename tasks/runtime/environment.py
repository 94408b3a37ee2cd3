"""Defaults for Prefect, MLflow and the model hub: state under $KE_HOME, and no telemetry. What the user set wins."""

import gc
import json
import os
import warnings
from pathlib import Path

from ke_core.base.home import ke_home
from ke_core.lm.job import RARE_COLLECTIONS
from tasks.runtime.owner import CLIENT_VARIABLE, credentials

PORTS = {"prefect": 4200, "mlflow": 5000}


def configure() -> None:
    gc.set_threshold(RARE_COLLECTIONS)
    defaults = {
        "PREFECT_HOME": str(ke_home() / "prefect"),
        "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",
        "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
        "MLFLOW_UV_AUTO_DETECT": "false",  # It would copy the working folder's files into each model.
        "MLFLOW_LOG_UV_FILES": "false",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
    }
    if _is_up() and os.environ.setdefault("PREFECT_API_URL", own := f"{page_of('prefect')}/api") == own:
        defaults[CLIENT_VARIABLE] = credentials()
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    exempt = [host for host in (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",") if host]
    if "*" not in exempt and any(
        name.lower().endswith("_proxy") for name in os.environ
    ):  # No proxy can reach our own servers.
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys([*exempt, "127.0.0.1", "localhost"]))


def quieten_libraries() -> None:
    """Before they are imported. Prefect's pages still get all of its log."""
    levels = {
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        "TRANSFORMERS_VERBOSITY": "error",
        "HF_HUB_VERBOSITY": "error",
    }
    for name, value in levels.items():
        os.environ.setdefault(name, value)
    warnings.simplefilter("ignore")


def pages_file() -> Path:
    """Where `ke up` last served each page."""
    return ke_home() / "pages.json"


def page_of(server: str) -> str:
    pages = json.loads(pages_file().read_text()) if pages_file().is_file() else {}
    return pages.get(server, f"http://127.0.0.1:{PORTS[server]}")


def _is_up() -> bool:
    if not os.path.isfile(pages_file()):  # noqa: PTH113  # Path.is_file raises on a home that cannot be read.
        return False
    from tasks.runtime.locks import is_held, lock_named

    return is_held(lock_named("serving").lock_file) and "prefect" in json.loads(pages_file().read_text())
