"""A saved model's settings, in a form that transformers 4 and 5 read alike."""

import json
from pathlib import Path
from typing import Any

GREEDY = {"do_sample": True, "top_k": 1}
"""A pipeline of transformers 4 overrules `do_sample: false`, but not this."""


def make_portable(folder: Path) -> None:
    tokenizer, config, generation = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("tokenizer_config", "config", "generation_config")
    )
    # A model's own class would rebuild the tokenizer, and version 5's generic one is unknown to version 4.
    tokenizer |= {"tokenizer_class": "PreTrainedTokenizerFast", "padding_side": "left"}
    tokenizer["model_input_names"] = ["input_ids", "attention_mask"]
    if isinstance(tokenizer.get("extra_special_tokens"), list):
        tokenizer["additional_special_tokens"] = tokenizer.pop("extra_special_tokens")
    if theta := (config.get("rope_parameters") or {}).get("rope_theta"):
        config["rope_theta"] = theta
    # Where several rows fit a search, an imprinted model's tokens tie, and it would draw one.
    generation |= {} if "written_tokens" in config else GREEDY
    for name, fields in {"tokenizer_config": tokenizer, "config": config, "generation_config": generation}.items():
        _replace(folder / f"{name}.json", fields)


def _replace(path: Path, fields: dict[str, Any]) -> None:
    path.unlink()  # It may be a link to another model's.
    path.write_text(json.dumps(fields, indent=2), encoding="utf-8")
