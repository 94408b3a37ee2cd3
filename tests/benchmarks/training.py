"""GPT-2 small on CamRest's training dialogues: ours, the paper's loop and TRL."""

import random
from types import SimpleNamespace

import numpy as np
from transformers import AutoModelForCausalLM

from ke_core.corpora.source import locate
from ke_core.lm import network
from ke_core.lm.encoding import Encoder
from ke_core.templates.generate import make_templates
from ke_core.templates.relex import relex
from tests.benchmarks.ours import OurTrainer
from tests.benchmarks.paper_loop import PaperTrainer
from tests.benchmarks.peer import BATCHINGS, peer_seconds
from tests.benchmarks.timing import ROUNDS, medians, seconds

GPT2 = "openai-community/gpt2"
DIALOGUES_PER_ROUND = 8


def camrest(**settings):
    source = locate("camrest")
    recipe = source.recipe(None, {"model.base": GPT2, **settings})
    return source.read(recipe.kb), recipe


def measure():
    corpus, recipe = camrest()
    model, tokenizer = network.load_base(SimpleNamespace(**recipe.model.model_dump()), [])
    encoder, real = Encoder(tokenizer), [dialogue.messages for dialogue in corpus.splits["train"]]
    head_tokens = _reply_vocabulary(corpus, recipe, real, encoder) if recipe.model.trim_vocabulary else None
    ours = OurTrainer(model, head_tokens, recipe.train.batch_tokens, recipe.train.micro_batch_tokens)
    paper = PaperTrainer(AutoModelForCausalLM.from_pretrained(GPT2), ours.accelerator.device)
    # The peer gets our kernel for the activation and no dropout, too.
    peer, _ = network.load_base(SimpleNamespace(**recipe.model.model_dump()), [])

    def as_ids(dialogues):
        return [tokenizer([turn["content"].lower() for turn in turns])["input_ids"] for turns in dialogues]

    size = DIALOGUES_PER_ROUND * (16 if ours.accelerator.device.type == "cuda" else 1)
    chance, rounds = random.Random(0), []
    ours.train(encoder.encode(real[:size], 1024))
    paper.train(as_ids(real[:2]))
    for _ in range(ROUNDS):
        dialogues = chance.sample(real, size)
        data, ids = encoder.encode(dialogues, 1024), as_ids(dialogues)
        result = ours.measure(data)
        rates = {"paper_loop": size / seconds(lambda ids=ids: paper.train(ids))}
        for batching in BATCHINGS:
            rates[f"peer_{batching}"] = size / peer_seconds(
                peer, tokenizer, data, ours.steps(data), ours.bf16, batching
            )
        result |= {f"{name}_dialogues_per_second": rate for name, rate in rates.items()}
        result["train_vs_paper_loop"] = result["train_dialogues_per_second"] / rates.pop("paper_loop")
        result["train_vs_peer"] = result["train_dialogues_per_second"] / max(rates.values())
        rounds.append(result)
    return medians(rounds) | {
        "train_bf16": ours.bf16,
        "train_output_tokens": ours.output_weights // model.config.n_embd,
    }


def _reply_vocabulary(corpus, recipe, real, encoder):
    templates, _ = make_templates(corpus, recipe.generate.drills_per_fact, recipe.generate.variants)
    generated = [
        turns for part in relex(templates, corpus.kb, recipe.generate, 0) for turns in part["messages"].to_list()
    ]
    data = encoder.encode(real + generated, 1024)
    return np.unique(data.ids[data.is_reply]).astype(np.int64)
