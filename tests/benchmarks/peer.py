"""TRL's SFTTrainer on the same tokens, with all that speeds it up here."""

import tempfile
import time

import numpy as np
from datasets import Dataset
from transformers import TrainerCallback
from trl import SFTConfig, SFTTrainer


class _Stopwatch(TrainerCallback):
    def __init__(self):
        self.moments = []

    def on_step_end(self, *_, **__):
        self.moments.append(time.perf_counter())


def peer_seconds(model, tokenizer, data, steps, bf16, batching):
    """For one pass in this many steps, after a step that warms it up and is not timed."""
    size = -(-len(data.lengths) // steps)
    order = np.arange(len(data.lengths)) if batching.get("padding_free") else np.argsort(data.lengths)
    dialogues = [data.take(np.array([index])) for index in [*order[:size], *order]]
    rows = [
        {"input_ids": one.ids.tolist(), "labels": np.where(one.is_reply, one.ids, -100).tolist()} for one in dialogues
    ]
    stopwatch = _Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        settings = SFTConfig(
            folder,
            per_device_train_batch_size=size,
            num_train_epochs=1,
            bf16=bf16,
            use_cpu=model.device.type == "cpu",
            optim="adamw_torch_fused",
            gradient_checkpointing=False,
            max_length=None,
            train_sampling_strategy="sequential",
            dataset_kwargs={"skip_prepare_dataset": True},
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **batching,
        )
        dataset = Dataset.from_list(rows)
        SFTTrainer(model, settings, train_dataset=dataset, processing_class=tokenizer, callbacks=[stopwatch]).train()
    return stopwatch.moments[-1] - stopwatch.moments[0]
