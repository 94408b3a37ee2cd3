"""The `champion` alias: which version has it, which had it, and which lost it by a rollback."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from ke_core.base.errors import InputError
from ke_core.models.model_folder import read_manifest
from ke_core.models.packing import unpack
from ke_core.owner import fixes
from tasks.runtime.locks import lock_named, only_run_for
from tasks.tracking import registry
from tasks.tracking.registry import CHAMPION, SERVES

FORMER = "ke.former_champions"
MAX_FORMER = 100
ROLLED_BACK = "ke.rolled_back."
"""Begins the key of each tag whose value is a version that was rolled back."""
FACTS_LOST, GATE, FINGERPRINT = "ke.facts_lost", "ke.gate", "ke.fingerprint"

_champions_at_start: dict[str, str | None] = {}


@contextmanager
def challenging(name: str) -> Iterator[None]:
    """Around a run that may promote. It waits for any other, and notes whose place it is to take."""
    with only_run_for(name):
        if name in _champions_at_start:  # The nightly run calls the other flows' code.
            yield
            return
        _champions_at_start[name] = _holder(registry.connect(), name)
        try:
            yield
        finally:
            del _champions_at_start[name]


def champion_folder(name: str) -> Path | None:
    client = registry.connect()
    model = _registered(client, name)
    if model and CHAMPION in model.aliases:
        champion = client.get_model_version(name, model.aliases[CHAMPION])
        return registry.fetch_version(champion) if registry.has_files(client, champion) else None
    return None


def numbers_of_versions(name: str) -> dict[str, str]:
    """By the fingerprints that a server knows them by."""
    versions = _versions(registry.connect(), name)
    return {own.tags[FINGERPRINT]: number for number, own in versions.items() if FINGERPRINT in own.tags}


def scores_of(name: str, folder: Path) -> dict[str, float]:
    """Those of the run that made the version in this folder."""
    client = registry.connect()
    for version in _versions(client, name).values():
        with suppress(MlflowException, InputError):  # Its run or its files may have been deleted.
            if registry.fetch_version(version) == folder:
                return client.get_run(version.run_id).data.metrics
    return {}


def facts_lost(name: str) -> float:
    client = registry.connect()
    holder = _holder(client, name)
    return float(client.get_model_version(name, holder).tags.get(FACTS_LOST, 0)) if holder else 0


def rolled_back(name: str) -> dict[str, Path]:
    """The folders of the versions that someone rolled back, by their numbers."""
    client = registry.connect()
    model = _registered(client, name)
    numbers = {str(number) for key, number in (model.tags if model else {}).items() if key.startswith(ROLLED_BACK)}
    versions = [version for number, version in _versions(client, name).items() if number in numbers]
    return {
        str(version.version): registry.fetch_version(version)
        for version in versions
        if registry.has_files(client, version)
    }


def idle_folders(name: str, but: str) -> list[Path]:
    """Those of our versions that have no alias."""
    client = registry.connect()
    aliased = set(map(str, [but, *client.get_registered_model(name).aliases.values()]))
    versions = [one for number, one in _versions(client, name).items() if number not in aliased and GATE in one.tags]
    return [registry.fetch_version(version) for version in versions]


def spare_versions(keep: int) -> list[ModelVersion]:
    """Our versions with files, apart from the last few, as many former champions, and those aliased or rolled back."""
    client, spare = registry.connect(), []
    for model in client.search_registered_models():
        versions = _versions(client, model.name)
        kept = {*sorted(versions, key=int)[-keep:], *_former(model)[-keep:], *map(str, model.aliases.values())}
        kept |= {str(number) for key, number in model.tags.items() if key.startswith(ROLLED_BACK)}
        ours = (version for number, version in versions.items() if number not in kept and GATE in version.tags)
        spare += [version for version in ours if registry.has_files(client, version)]
    return spare


def promote(client: MlflowClient, registered: ModelVersion) -> str | None:
    """Returns the reason, if the version must not be promoted after all."""
    with _alias_lock(registered.name):
        holder = _holder(client, registered.name)
        if holder != _champions_at_start.get(registered.name, holder):
            return f"Version {holder} was made the champion while this run worked, as by a rollback."
        former = _former(client.get_registered_model(registered.name))
        _crown(client, registered, former + ([holder] if holder and holder != str(registered.version) else []))
        return None


def set_verdict(client: MlflowClient, registered: ModelVersion, verdict: str) -> None:
    client.set_model_version_tag(registered.name, registered.version, GATE, verdict)
    _tag_run(client, registered, GATE, verdict)


def _tag_run(client: MlflowClient, registered: ModelVersion, key: str, value: str) -> None:
    with suppress(MlflowException):  # Its run may have been deleted.
        client.set_tag(registered.run_id, key, value)


def roll_back(name: str, to: int | None) -> dict[str, str | float]:
    with _alias_lock(name):
        return _roll_back(registry.connect(), name, to)


def _roll_back(client: MlflowClient, name: str, to: int | None) -> dict[str, str | float]:
    model = _registered(client, name)
    if not model or CHAMPION not in model.aliases:
        names = ", ".join(model.name for model in client.search_registered_models()) or "none yet"
        raise InputError(f"{name}: no registered model of that name has a champion. Registered: {names}.")
    versions = _versions(client, name)
    current = versions[str(model.aliases[CHAMPION])]
    former = [number for number in _former(model) if number in versions and number != str(current.version)]
    if to is None and not former:
        raise InputError(f"{name} had no champion before version {current.version}. Choose a version with --to.")
    target = versions.get(wanted := former[-1] if to is None else str(to))
    if target is None or not registry.has_files(client, target):
        raise InputError(f"{name} has no version {wanted}, or not its files. It has {', '.join(versions)}.")
    # Going forward again restores a version, and finds no fault with the one that it replaces.
    if to is not None and (int(target.version) > int(current.version) or f"{ROLLED_BACK}{to}" in model.tags):
        former += [str(current.version)] * (target is not current)
        set_verdict(client, target, "restored")
    elif target is not current:
        client.set_registered_model_tag(name, f"{ROLLED_BACK}{current.version}", current.version)
        set_verdict(client, current, "rolled back")
        set_verdict(client, target, "promoted by a rollback")
    _crown(client, target, [number for number in former if number != str(target.version)])
    if fixes.file_of(name).exists():
        left, restored = (read_manifest(registry.fetch_version(one)).recipe.imprint for one in (current, target))
        fixes.follow_rollback(name, left, restored)
    return {"model": name, "model_version": int(target.version), "rolled_back_from": int(current.version)}


def _crown(client: MlflowClient, registered: ModelVersion, former: list[str]) -> None:
    name = registered.name
    if not registry.is_served():
        unpack(registry.fetch_version(registered))
    if holder := _holder(client, name):
        _tag_run(client, client.get_model_version(name, holder), SERVES, "")
    client.set_registered_model_alias(name, CHAMPION, registered.version)
    _tag_run(client, registered, SERVES, CHAMPION)
    client.set_registered_model_tag(name, FORMER, " ".join(former[-MAX_FORMER:]))
    for key, number in client.get_registered_model(name).tags.items():
        if key.startswith(ROLLED_BACK) and str(number) == str(registered.version):
            client.delete_registered_model_tag(name, key)


def _alias_lock(name: str) -> FileLock:
    return lock_named(f"alias-{hashlib.sha256(name.encode()).hexdigest()}")


def _holder(client: MlflowClient, name: str) -> str | None:
    model = _registered(client, name)
    return str(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None


def _versions(client: MlflowClient, name: str) -> dict[str, ModelVersion]:
    quoted = name.replace("'", "\\'")
    return {str(version.version): version for version in client.search_model_versions(f"name = '{quoted}'")}


def _former(model: RegisteredModel) -> list[str]:
    return model.tags.get(FORMER, "").split()


def _registered(client: MlflowClient, name: str) -> RegisteredModel | None:
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":  # A server that is down must not open the gate.
            raise
        return None
