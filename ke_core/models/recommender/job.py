"""What the trainer is told of a recommender, besides what it is told of any model."""

from dataclasses import dataclass

from ke_core.lm.job import Job


@dataclass(frozen=True, kw_only=True)
class RecommendJob(Job):
    """Its `dialogues_file` holds linked dialogues."""

    catalogue_folder: str

    # As in RecommendSettings.
    width: int
    shortcut_passes: int
    shortcut_learning_rate: float
    later_weight: float
    backward_tokens: int
    backward_history_tokens: int
