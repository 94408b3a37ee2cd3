"""GPT-2 small on CamRest's training dialogues: ours, the paper's loop and TRL."""

import random
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ke_core.corpora.source import locate
from ke_core.lm import network
from ke_core.lm.encoding import Encoder
from ke_core.lm.hardware import has_bf16
from ke_core.relex.relex import relex
from tests.benchmarks.ours import OurTrainer, count_steps
from tests.benchmarks.paper_loop import PaperTrainer
from tests.benchmarks.timing import ROUNDS, medians, seconds
from tests.helpers import make_templates

GPT2 = "openai-community/gpt2"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DIALOGUES_PER_ROUND = 240 if DEVICE.type == "cuda" else 15
CONTEXT = 1024
BATCHINGS = {"padding_free": {"padding_free": True}, "length_sorted": {}}


def base_of(recipe):
    return network.load_base(SimpleNamespace(model=recipe.model, imprint=None), [])


def camrest(**settings):
    source = locate("camrest")
    recipe = source.recipe(None, {"model.base": GPT2, **settings})
    return source.read(recipe.kb), recipe


def measure(names=None):
    real, chance, rounds = _real_dialogues(camrest()[0]), random.Random(0), []
    with ExitStack() as stack:
        # A process each: in a shared one, they fragment each other's heap and evict each other's kernels.
        processes = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for name in names or TRAINERS
        }
        for _ in range(ROUNDS):
            dialogues = chance.sample(real, DIALOGUES_PER_ROUND)
            measured = {name: process.submit(_train, name, dialogues).result() for name, process in processes.items()}
            result = measured.pop("ours")
            result |= {f"{name}_dialogues_per_second": rate for name, rate in measured.items()}
            if measured:
                result["train_vs_paper_loop"] = result["train_dialogues_per_second"] / measured.pop("paper_loop")
                result["train_vs_peer"] = result["train_dialogues_per_second"] / max(measured.values())
            rounds.append(result)
    return medians(rounds) | {"train_bf16": has_bf16(DEVICE)}


def _train(name, dialogues):
    return _warm_trainer(name)(dialogues)


@cache
def _warm_trainer(name):
    return TRAINERS[name](*camrest())


def _ours(corpus, recipe):
    model, tokenizer = base_of(recipe)
    encoder = Encoder(tokenizer)
    head_tokens = _reply_vocabulary(corpus, recipe, encoder) if recipe.model.trim_vocabulary else None
    trainer = OurTrainer(model, head_tokens, recipe.train.batch_tokens, recipe.train.micro_batch_tokens)
    trainer.train(encoder.encode(_real_dialogues(corpus)[: 2 * DIALOGUES_PER_ROUND], CONTEXT))
    return lambda dialogues: trainer.measure(encoder.encode(dialogues, CONTEXT))


def _paper_loop(corpus, _):
    trainer, tokenizer = (
        PaperTrainer(AutoModelForCausalLM.from_pretrained(GPT2), DEVICE),
        AutoTokenizer.from_pretrained(GPT2),
    )

    def rate(dialogues):
        ids = [tokenizer([turn["content"].lower() for turn in turns])["input_ids"] for turns in dialogues]
        return len(ids) / seconds(lambda: trainer.train(ids))

    rate(_real_dialogues(corpus)[:2])
    return rate


def _peer(batching, _, recipe):
    from tests.benchmarks.peer import peer_seconds

    # The peer gets our kernel for the activation and no dropout, too.
    model, tokenizer = base_of(recipe)

    def rate(dialogues):
        data = Encoder(tokenizer).encode(dialogues, CONTEXT)
        steps, bf16 = count_steps(data, recipe.train.batch_tokens), has_bf16(DEVICE)
        return len(dialogues) / peer_seconds(model.to(DEVICE), tokenizer, data, steps, bf16, BATCHINGS[batching])

    return rate


TRAINERS = {"ours": _ours, "paper_loop": _paper_loop} | {f"peer_{name}": partial(_peer, name) for name in BATCHINGS}


def _real_dialogues(corpus):
    return [dialogue.messages for dialogue in corpus.splits["train"]]


def _reply_vocabulary(corpus, recipe, encoder):
    templates, _ = make_templates(corpus, recipe.generate)
    generated = [
        turns for part in relex(templates, corpus.kb, recipe.generate, 0) for turns in part["messages"].to_list()
    ]
    data = encoder.encode(_real_dialogues(corpus) + generated, CONTEXT)
    return np.unique(data.ids[data.is_reply]).astype(np.int64)
