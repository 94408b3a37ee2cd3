"""Pretrained models on the hub, whose cached copies serve when it cannot be reached."""

from pathlib import Path

from ke_core.lm.job import SCRATCH


def revision_of(model: str) -> Path | str | None:
    """What stands for a pretrained model in a cache key: its folder, or its commit on the hub."""
    if Path(model, "config.json").is_file():
        return Path(model)
    if model in SCRATCH or model == "hashed":
        return None
    config = _on_the_hub(model) or _cached(model)
    return config.parent.name if config else None


def hub_options(model: str) -> dict[str, bool]:
    """For `from_pretrained`, which falls back on its cache if the network is down, but not if a proxy refuses."""
    return {"trust_remote_code": False, "local_files_only": bool(_cached(model)) and not _on_the_hub(model)}


def _on_the_hub(model: str) -> Path | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json"))
        return Path(hf_hub_download(model, "config.json"))
    except Exception:  # Each kind of proxy fails in its own way. If no copy is cached, the trainer says why.
        return None


def _cached(model: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(model, "config.json")
    except ValueError:  # It is no name of a model on the hub.
        return None
    return Path(found) if isinstance(found, str) else None
