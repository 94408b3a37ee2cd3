import copy

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from ke_core.lm import network
from ke_core.lm.decoding import Responder
from ke_core.lm.encoding import Encoder
from ke_core.lm.loss import ReplyLoss
from ke_core.lm.packing import prepare_packing

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
ARCHITECTURES = {
    "gpt2": {},
    "llama": {"num_key_value_heads": 2, "intermediate_size": 64},
    "mistral": {"num_key_value_heads": 2, "intermediate_size": 64, "sliding_window": 8},
    "bloom": {},
}


def random_model(kind, tokenizer):
    torch.manual_seed(0)
    ends = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), **ends, **SHAPE, **ARCHITECTURES[kind])
    return AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize("device", ["cpu", "cuda"], ids=["attention by dialogue", "attention side by side"])
@pytest.mark.parametrize(("kind", "packs"), [("gpt2", True), ("llama", True), ("mistral", True), ("bloom", False)])
def test_loss_and_gradients_equal_those_of_one_dialogue_at_a_time(demo, tokenizer, kind, packs, device):
    plain = random_model(kind, tokenizer)
    ours = copy.deepcopy(plain)
    dialogues, encoder = [source.messages for source in demo.splits["train"][:5]], Encoder(tokenizer)
    expected = 0
    for messages in dialogues:
        one = encoder.encode([messages], 512)
        ids, labels = (torch.tensor(row).long()[None] for row in (one.ids, np.where(one.is_reply, one.ids, -100)))
        expected += plain(input_ids=ids, labels=labels).loss * one.is_reply.sum()
    expected.backward()

    assert prepare_packing(ours, torch.device(device)) is packs
    loss = ReplyLoss(None, packs)(ours, encoder.encode(dialogues, 512)).sum()
    loss.backward()
    torch.testing.assert_close(loss, expected)
    for mine, reference in zip(ours.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(mine.grad, reference.grad, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_a_trimmed_head_is_saved_as_a_standard_model_that_chooses_the_same_tokens(tokenizer, tmp_path, kind):
    model, tokens, ids = random_model(kind, tokenizer), torch.arange(3, 400, 7), torch.arange(40)[None]
    whole = model(ids).logits
    network.trim_head(model, tokens, freeze_inputs=True)
    torch.testing.assert_close(model(ids).logits, whole[..., tokens])
    network.restore_head(model, tokens)
    network.save(model, tokenizer, tmp_path)
    logits = AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits
    assert logits.shape == whole.shape
    assert torch.equal(logits.argmax(-1), tokens[whole[..., tokens].argmax(-1)])


@pytest.mark.parametrize("kind", ["gpt2", "llama", "bloom"])
def test_batched_decoding_equals_generate_on_one_prompt_at_a_time(demo, tokenizer, tmp_path, kind):
    model, tokens = random_model(kind, tokenizer), torch.tensor([tokenizer.eos_token_id, *range(300, 306)])
    network.trim_head(model, tokens, freeze_inputs=True)  # Few tokens, so that replies end, at different steps.
    network.restore_head(model, tokens)
    network.save(model, tokenizer, tmp_path)
    histories = [history for source in demo.splits["train"][:8] for history in source.histories()]
    expected = []
    for history in histories:
        prompt = tokenizer.apply_chat_template(history, add_generation_prompt=True, return_tensors="pt")
        written = model.generate(**prompt, max_new_tokens=12)[0, prompt["input_ids"].shape[1] :]
        expected.append(" ".join(tokenizer.decode(written, skip_special_tokens=True).split()))
    assert len(set(expected)) > 1
    assert Responder(tmp_path, 12, bf16=False).reply(histories) == expected
