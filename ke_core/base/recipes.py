"""The named recipes, and a recipe with the changes that a user asks for."""

import difflib
import logging
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import (
    ValidationError,
)

from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe

logger = logging.getLogger(__name__)

PAPER_TRAINING = {
    "passes": 30,
    "batch_replies": 32,  # Batches of 8, four to a step.
    "learning_rate": 6.25e-5,
    "momentum": 0.9,
    "warmup_share": 0,
    "decay_share": 1,
    "chain_share": 0,
    "precision": "fp32",
}
RECIPES: dict[str, dict[str, Any]] = {
    "tiny": {
        "generate.dialogues_per_row": 4,
        "generate.drills_per_fact": 4,
        "generate.refusals_per_row": 2,
        "model.base": "scratch",
        "train.tokens": 20_000,
        "train.batch_tokens": 256,
        "train.min_steps": 1,
        "train.learning_rate": 3e-3,
        "update.learning_rate": 2e-3,
        "update.min_steps": 1,
        "adapt.learning_rate": 2e-3,
        "adapt.tokens": 500,
        "adapt.tokens_per_fact": 4,
        "adapt.templates": 8,
        "evaluate.max_reply_tokens": 24,
        "evaluate.questions_per_kind": 2,
    },
    "cpu": {},
    "gpu": {
        "generate.dialogues_per_row": 128,
        "generate.drills_per_fact": 64,
        "generate.searches_per_fact": 10,
        "generate.refusals_per_row": 64,
        "model.base": "openai-community/gpt2",
        "model.trim_vocabulary": False,
        "train.batch_tokens": 2048,
        "train.learning_rate": 3e-4,
    },
    "paper": {
        "generate.dialogues_per_row": 294,  # As many as CamRest gets in the paper.
        "generate.variants": 0,
        "generate.familiar_share": 0,
        "generate.drills_per_fact": 0,
        "generate.searches_per_fact": 0,
        "generate.refusals_per_row": 0,
        "model.base": "openai-community/gpt2",
        "model.trim_vocabulary": False,
        "model.name_tokens": False,
        "model.dropout": True,
        "train.real_share": 0,
        "train.max_real_passes": 30,
        "train.real_lateness": 0,
        "train.steering_rounds": 0,
        "train.min_steps": 1,
        "adapt.top_layers": 0,
        "adapt.wording_weight": 1,
        **{f"{group}.{name}": value for group in ("train", "adapt") for name, value in PAPER_TRAINING.items()},
    },
}
RECOMMENDING = {"train.momentum": 0.9, "train.micro_batch_tokens": 384, "train.min_steps": 200}
RECOMMENDING_IN_FULL = RECOMMENDING | {
    "train.micro_batch_tokens": 2048,
    "train.max_real_passes": 10,
    "recommend.entity_tokens": 256,
    "recommend.backward_tokens": 2_000_000,
    "recommend.backward_history_tokens": 1024,
}
FOR_RECOMMENDERS: dict[str, dict[str, Any]] = {
    "tiny": RECOMMENDING
    | {
        "train.min_steps": 1,
        "recommend.encoder": "hashed",
        "recommend.width": 32,
        "recommend.backward_tokens": 2000,
        "recommend.shortcut_learning_rate": 1e-2,
    },
    "cpu": RECOMMENDING | {"train.tokens": 600_000, "train.learning_rate": 3e-4, "evaluate.max_reply_tokens": 40},
    "gpu": RECOMMENDING_IN_FULL | {"train.learning_rate": 1e-4},
    "paper": RECOMMENDING_IN_FULL | {"respond.ranker": "model", "respond.facts": False},
}
"""What `method=recommend` changes in each recipe."""

IMPRINTING = {"evaluate.max_audit_facts": 300}  # Every cell is checked in closed form besides.
FOR_IMPRINTING: dict[str, dict[str, Any]] = {
    "tiny": {
        "imprint.tokens": 20_000,
        "evaluate.max_audit_facts": 30,
        "evaluate.questions_per_kind": 2,
        "evaluate.max_reply_tokens": 150,
    },
}

WITHOUT_KE = {
    "generate.templates": 0,
    "generate.dialogues": 0,
    "generate.drills_per_fact": 0,
    "generate.searches_per_fact": 0,
    "generate.refusals_per_row": 0,
    "train.steering_rounds": 0,
    "polish.dialogues": 0,
}
BASELINES: dict[str, dict[str, Any]] = {
    "no_ke": WITHOUT_KE,
    "kb_input": WITHOUT_KE
    | {"kb.as_input": True, "model.trim_vocabulary": False},  # It must copy values that are new to it.
}
"""These win over all other settings, so that one set of changes can serve a method and its baselines."""


def make_recipe(name: str | None = None, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """The named recipe, or this machine's default one, with some settings changed."""
    name = name or default_recipe()
    if name not in RECIPES:
        raise InputError(f"Unknown recipe {name!r}. The recipes are {', '.join(RECIPES)}.")
    known = Recipe(name=name).flat()
    nested: dict[str, Any] = {"name": name}
    overrides = overrides or {}
    method = str(overrides.get("method"))
    of_method = {"recommend": FOR_RECOMMENDERS[name], "imprint": IMPRINTING | FOR_IMPRINTING.get(name, {})}.get(
        method, {}
    )
    for key, value in {**RECIPES[name], **of_method, **overrides, **BASELINES.get(method, {})}.items():
        if key not in known:
            close = [setting for setting in known if setting.endswith(f".{key}")]
            close = close or difflib.get_close_matches(key, known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The settings are {', '.join(known)}."
            raise InputError(f"Unknown setting {key!r}. {advice}")
        group, _, field = key.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[field] = None if value == "null" else value
    try:
        recipe = Recipe(**nested)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        raise InputError(f"Setting {setting}={first['input']!r}: {first['msg']}.") from error
    if (config := recipe.launch.accelerate_config) and not config.is_file():
        raise InputError(f"{config}: no such file (launch.accelerate_config).")
    if (questions := recipe.evaluate.questions) and not questions.is_file():
        raise InputError(f"{questions}: no such file of questions.")
    return recipe


def default_recipe() -> str:
    return "gpu" if (tool := shutil.which("nvidia-smi")) and _can_use_a_gpu(tool) else "cpu"


@cache
def _can_use_a_gpu(tool: str) -> bool:
    """A driver may be too old for torch, or its devices hidden. Another process asks, since torch is slow to import."""
    trial = subprocess.run(
        [sys.executable, "-P", "-c", "import torch; torch.ones(1, device='cuda').item()"],
        capture_output=True,
        text=True,
    )
    if trial.returncode:
        cause = trial.stderr.strip().rpartition("\n")[2]
        logger.warning("There is %s, but torch cannot use a GPU, so the recipe is cpu. %s", tool, cause)
    return not trial.returncode
