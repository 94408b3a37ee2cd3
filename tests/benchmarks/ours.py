"""Our training step beside the paper's loop and the machine's peak. Needs only the trainer's dependencies."""

import statistics

import numpy as np
import torch

from ke_core.lm import network
from ke_core.lm.trainer import Trainer, make_accelerator
from tests.benchmarks.timing import LargeProduct, seconds


def count_steps(data, batch_tokens):
    return max(1, round(len(data.ids) / batch_tokens))


class OurTrainer:
    def __init__(self, model, head_tokens, batch_tokens, micro_batch_tokens):
        self.accelerator, self.batch_tokens = make_accelerator("auto"), batch_tokens
        self.bf16 = self.accelerator.mixed_precision == "bf16"
        if head_tokens is not None:
            network.trim_head(model, torch.from_numpy(head_tokens), freeze_inputs=True)
        self.block_weights = sum(weight.numel() for weight in model.transformer.h.parameters() if weight.ndim == 2)
        self.output_tokens, width = model.get_output_embeddings().weight.shape
        self.output_weights = self.output_tokens * width
        self.learner = Trainer(model, self.accelerator, head_tokens, micro_batch_tokens, momentum=0.5)

    def _steps(self, data):
        for dialogues in np.array_split(np.arange(len(data.lengths)), count_steps(data, self.batch_tokens)):
            yield lambda dialogues=dialogues: self.learner.step(data.take(dialogues), 1e-4)

    def train(self, data):
        for step in self._steps(data):
            step()

    def measure(self, data):
        """Once only: a repeat would find kernels ready for its shapes, as real training does not."""
        product = LargeProduct(self.accelerator.device, torch.bfloat16 if self.bf16 else torch.float32)
        # A shared machine's speed drifts within seconds, so the peak is sampled on both sides of every step.
        taken, rates = 0, product.flops()
        for step in self._steps(data):
            taken += seconds(step)
            rates += product.flops()
        peak = statistics.median(rates)
        useful = 6 * (self.block_weights * len(data.ids) + self.output_weights * int(data.is_reply.sum()))
        return {
            "train_dialogues_per_second": len(data.lengths) / taken,
            "train_tokens_per_second": len(data.ids) / taken,
            "train_share_of_peak": 100 * useful / taken / peak,
            "train_output_tokens": self.output_tokens,
            "peak_gflops": peak / 1e9,
        }
