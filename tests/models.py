"""Small random models, and the plain computations that the fast ones are held to."""

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
ARCHITECTURES = {
    "gpt2": {},
    "llama": {"num_key_value_heads": 2, "intermediate_size": 64},
    "mistral": {"num_key_value_heads": 2, "intermediate_size": 64, "sliding_window": 8},
    "bloom": {},
}


def random_model(kind, tokenizer, **changes):
    torch.manual_seed(0)
    ends = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), **ends, **SHAPE | ARCHITECTURES[kind] | changes)
    return AutoModelForCausalLM.from_config(config).eval()


def plain_loss(model, data):
    """Summed over the reply tokens, one dialogue at a time, by transformers itself."""
    total = 0
    for index in range(len(data.lengths)):
        one = data.take(np.array([index]))
        ids, labels = (torch.tensor(row).long()[None] for row in (one.ids, np.where(one.is_reply, one.ids, -100)))
        total += model(input_ids=ids, labels=labels).loss * one.is_reply.sum()
    return total


def similarity(one, other):
    return torch.cosine_similarity(one.flatten(), other.flatten(), dim=0)
