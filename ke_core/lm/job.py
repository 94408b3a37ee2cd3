"""All that the trainer process is told, as one JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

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
DRILL_PREFIX = "drill-"
"""Starts the id of each drill's template."""
REPORT_MARK = "ke-report "
"""Starts each line of the trainer's stdout that is meant for the launcher."""
OWNER_VARIABLE = "KE_OWNER_PID"
"""The process that the trainer must not outlive."""
# glibc would otherwise hand every large tensor back to the kernel, and fault it in again at the next step.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}

Report = dict[str, float]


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
    goes_on: bool = False
    """The model is a KE model already, and must keep the words that it has learnt to write."""
    lora_rank: int = 0
    top_layers: int = 0
    wording_weight: float = 1

    # As in ModelSettings and TrainSettings, which need pydantic.
    base: str
    lowercase: bool
    trim_vocabulary: bool
    name_tokens: bool
    spell_out: str | None
    dropout: bool
    tokens: int | None
    passes: float
    real_share: float
    max_real_passes: float
    real_lateness: float
    chain_share: float
    steering_rounds: int
    batch_tokens: int
    batch_replies: int | None = None
    min_steps: int
    micro_batch_tokens: int
    learning_rate: float
    momentum: float
    warmup_share: float
    decay_share: float
    precision: str

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))
