"""All that the trainer process is told, as one JSON file."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self, cast

if TYPE_CHECKING:
    from ke_core.base.settings import ModelSettings, ReaderSettings, RecommendSettings, TrainSettings, TuningSettings

SCRATCH: dict[str, dict[str, str | int]] = {
    "scratch": {"model_type": "gpt2", "n_layer": 2, "n_head": 4, "n_embd": 64, "n_positions": 512},
    "scratch-llama": {
        "model_type": "llama",
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "hidden_size": 128,
        "intermediate_size": 512,
        "max_position_embeddings": 512,
    },
    "scratch-gpt2": {"model_type": "gpt2"},
}
"""The base models that start untrained, with their shapes."""
WORD_LEVEL = "scratch-gpt2"
"""The one whose tokens are whole words, as the paper's for bAbI."""
WEIGHTS, REPORTS = "weights", "reports.json"
"""What a step that makes a model leaves in its folder."""
REPORT_MARK = "ke-report "
"""Starts each line of the trainer's stdout that is meant for the launcher."""
OWNER_VARIABLE = "KE_OWNER_PID"
"""The process that the trainer must not outlive."""
# glibc would otherwise hand every large tensor back to the kernel, and fault it in again at the next step.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
RARE_COLLECTIONS = 100_000
"""The garbage collector's threshold. By default, large imports and tables spend a third of their time in it."""

Report = dict[str, float]
OnReport = Callable[[Report], None]


@dataclass(frozen=True, kw_only=True)
class Job:
    corpus_file: str | None
    dialogues_file: str
    probes_file: str = ""
    """A question for each fact, in the steering wordings."""
    output_folder: str
    work_folder: str
    """Holds the checkpoint. A job that finds one there goes on from it."""
    seed: int
    processes: int | None
    """How many there must be; None where an accelerate configuration decides."""
    checkpoint_steps: int
    model: "ModelSettings"
    train: "TrainSettings"
    tuning: "TuningSettings | None" = None
    """Set where the model is a KE model already, and must keep the words that it has learnt to write."""
    recommend: "RecommendSettings | None" = None
    imprint: "ReaderSettings | None" = None
    catalogue_folder: str = ""

    def with_train(self, **changes: Any) -> Self:
        return replace(self, train=cast("TrainSettings", SimpleNamespace(**vars(self.train) | changes)))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self, default=vars))

    @classmethod
    def load(cls, path: Path) -> Self:
        """The settings were validated before they were saved, so the trainer reads them without pydantic."""
        return cls(**vars(json.loads(path.read_text(), object_hook=lambda fields: SimpleNamespace(**fields))))
