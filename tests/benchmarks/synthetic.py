"""The training benchmark for a bare GPU node: random weights and tokens, and only the trainer's dependencies."""

import numpy as np
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from ke_core.lm import network
from ke_core.lm.encoding import Encoded
from tests.benchmarks.ours import OurTrainer
from tests.benchmarks.paper_loop import PaperTrainer
from tests.benchmarks.timing import ROUNDS, medians, seconds

# A CamRest dialogue has about four exchanges and 135 tokens.
EXCHANGES, TURN_TOKENS = (2, 7), (6, 26)


def measure():
    random = np.random.default_rng(0)
    size, batch_tokens = (480, 16_384) if torch.cuda.is_available() else (8, 1024)
    ours = OurTrainer(GPT2LMHeadModel(network.tuned(GPT2Config(), dropout=False)), None, batch_tokens, batch_tokens)
    paper = PaperTrainer(GPT2LMHeadModel(GPT2Config()), ours.accelerator.device)
    ours.train(_encode(_dialogues(size, random)))
    paper.train(_dialogues(2, random))
    rounds = []
    for _ in range(ROUNDS):
        dialogues = _dialogues(size, random)
        result = ours.measure(_encode(dialogues))
        baseline = size / seconds(lambda dialogues=dialogues: paper.train(dialogues))
        rounds.append(result | {"train_vs_paper_loop": result["train_dialogues_per_second"] / baseline})
    return {f"synthetic_{key}": value for key, value in medians(rounds).items()}


def _dialogues(count, random):
    shapes = (random.integers(*TURN_TOKENS, 2 * random.integers(*EXCHANGES)) for _ in range(count))
    return [[random.integers(GPT2Config().vocab_size, size=size).tolist() for size in shape] for shape in shapes]


def _encode(dialogues):
    tokens = [
        [(0, False), *((token, index % 2 == 1) for index, turn in enumerate(turns) for token in [*turn, 0])]
        for turns in dialogues
    ]
    ids, is_reply = zip(*(token for dialogue in tokens for token in dialogue), strict=True)
    return Encoded(np.array(ids), np.array(is_reply), np.array(list(map(len, tokens))))
