"""The `champion` alias: which version has it, which had it, and which lost it by a rollback."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from ke_core.errors import InputError
from ke_core.model_folder import read_manifest
from tasks import registry
from tasks.cache_key import cache_key
from tasks.registry import CHAMPION

FORMER = "ke.former_champions"
MAX_FORMER = 100
ROLLED_BACK = "ke.rolled_back.{}"
IDENTITY = "ke.identity"
"""On a version: what it was made from. It stays the same when the cache is cleared and the model is made again."""


def identity(folder: Path) -> str:
    return cache_key(read_manifest(folder).fingerprints, read_manifest(folder).recipe.of_weights())


def champion_folder(name: str) -> Path | None:
    client = registry.connect()
    model = _registered(client, name)
    if model and CHAMPION in model.aliases:
        champion = client.get_model_version(name, model.aliases[CHAMPION])
        return registry.fetch_version(champion) if registry.has_files(client, champion) else None
    return None


def rolled_back_as(name: str, folder: Path) -> str | None:
    """The version that this model was, when someone rolled it back."""
    model = _registered(registry.connect(), name)
    return model.tags.get(ROLLED_BACK.format(identity(folder))) if model else None


def promote(client: MlflowClient, registered: ModelVersion) -> None:
    model = client.get_registered_model(registered.name)
    holder = str(model.aliases.get(CHAMPION, registered.version))
    _crown(client, registered, _former(model) + ([] if holder == str(registered.version) else [holder]))


def roll_back(name: str, to: int | None) -> dict[str, str | float]:
    client = registry.connect()
    model = _registered(client, name)
    if not model or CHAMPION not in model.aliases:
        names = ", ".join(one.name for one in client.search_registered_models()) or "none yet"
        raise InputError(f"{name}: no registered model of that name has a champion. Registered: {names}.")
    quoted = name.replace("'", "\\'")
    versions = {str(one.version): one for one in client.search_model_versions(f"name = '{quoted}'")}
    current = versions[str(model.aliases[CHAMPION])]
    former = [number for number in _former(model) if number in versions and number != str(current.version)]
    if to is None and not former:
        raise InputError(f"{name} had no champion before version {current.version}. Choose a version with --to.")
    target = versions.get(former[-1] if to is None else str(to))
    if target is None or not registry.has_files(client, target):
        raise InputError(f"{name} has no version {to or former[-1]}, or not its files. It has {', '.join(versions)}.")
    if target is not current and IDENTITY in current.tags:
        client.set_registered_model_tag(name, ROLLED_BACK.format(current.tags[IDENTITY]), current.version)
    _crown(client, target, [number for number in former if number != str(target.version)])
    return {"model": name, "model_version": int(target.version), "rolled_back_from": int(current.version)}


def _crown(client: MlflowClient, registered: ModelVersion, former: list[str]) -> None:
    name, mark = registered.name, ROLLED_BACK.format(registered.tags.get(IDENTITY))
    client.set_registered_model_alias(name, CHAMPION, registered.version)
    client.set_registered_model_tag(name, FORMER, " ".join(former[-MAX_FORMER:]))
    if mark in client.get_registered_model(name).tags:
        client.delete_registered_model_tag(name, mark)


def _former(model: RegisteredModel) -> list[str]:
    return model.tags.get(FORMER, "").split()


def _registered(client: MlflowClient, name: str) -> RegisteredModel | None:
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":  # A server that is down must not open the gate.
            raise
        return None
