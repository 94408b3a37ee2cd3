import copy

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from ke_core.lm import network
from ke_core.lm.encoding import Encoder
from ke_core.lm.packing import prepare_packing
from ke_core.lm.trainer import Emphasis, ReplyLoss
from tests.models import plain_loss, random_model, similarity


@pytest.mark.parametrize("device", ["cpu", "cuda"], ids=["attention in groups", "attention side by side"])
@pytest.mark.parametrize(("kind", "packs"), [("gpt2", True), ("llama", True), ("mistral", True), ("bloom", False)])
def test_loss_and_gradients_equal_those_of_one_dialogue_at_a_time(demo, tokenizer, kind, packs, device):
    plain = random_model(kind, tokenizer)
    ours = copy.deepcopy(plain)
    dialogues, encoder = [source.messages for source in demo.splits["train"][:5]], Encoder(tokenizer)
    expected = plain_loss(plain, encoder.encode(dialogues, 512))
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


@pytest.mark.parametrize("speed_up", ["bf16", "exact gelu"])
def test_speed_ups_that_round_differently_keep_the_loss_and_gradients(demo, tokenizer, speed_up):
    plain = random_model("gpt2", tokenizer, initializer_range=0.05)
    config = copy.deepcopy(plain.config)
    ours = AutoModelForCausalLM.from_config(config if speed_up == "bf16" else network.tuned(config, dropout=False))
    ours.load_state_dict(plain.state_dict())
    data = Encoder(tokenizer).encode([source.messages for source in demo.splits["train"][:5]], 512)
    assert prepare_packing(ours, ours.device)
    with torch.autocast("cpu", torch.bfloat16, enabled=speed_up == "bf16"):
        loss = ReplyLoss(None, packed=True)(ours, data).sum()
    expected = plain_loss(plain, data)
    (loss + expected).backward()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-3)
    assert not torch.equal(ours.transformer.wpe.weight.grad, plain.transformer.wpe.weight.grad)
    for mine, reference in zip(ours.parameters(), plain.parameters(), strict=True):
        assert similarity(mine.grad, reference.grad) > 0.999


def test_a_trimmed_head_has_the_plain_loss_and_gradients_over_its_own_tokens(demo, tokenizer):
    plain = random_model("gpt2", tokenizer, tie_word_embeddings=False)
    ours = copy.deepcopy(plain)
    data = Encoder(tokenizer).encode([source.messages for source in demo.splits["train"][:5]], 512)
    tokens = np.unique(data.ids[data.is_reply]).astype(np.int64)
    others = torch.from_numpy(~np.isin(np.arange(len(tokenizer)), tokens))
    plain.lm_head.register_forward_hook(lambda _, __, logits: logits.masked_fill(others, -torch.inf))
    network.trim_head(ours, torch.from_numpy(tokens), freeze_inputs=True)
    loss, expected = ReplyLoss(tokens, prepare_packing(ours, ours.device))(ours, data).sum(), plain_loss(plain, data)
    (loss + expected).backward()
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(ours.lm_head.weight.grad, plain.lm_head.weight.grad[tokens], atol=1e-3, rtol=1e-3)
    for mine, reference in zip(ours.transformer.h.parameters(), plain.transformer.h.parameters(), strict=True):
        torch.testing.assert_close(mine.grad, reference.grad, atol=1e-3, rtol=1e-3)


def test_emphasis_sharpens_the_choice_among_values_and_makes_no_value_likelier_than_a_word(demo, tokenizer):
    data = Encoder(tokenizer).encode([source.messages for source in demo.splits["train"][:3]], 512)
    values = np.unique(data.ids[data.is_reply])[::3]

    def gradient(emphasis):
        model = random_model("gpt2", tokenizer)
        bias = model.lm_head.bias = torch.nn.Parameter(torch.zeros(len(tokenizer)))
        ReplyLoss(None, packed=False)(model, data, emphasis).sum().backward()
        return bias.grad

    plain, emphasised = gradient(None), gradient(Emphasis(values, 0.2))
    torch.testing.assert_close(emphasised[values].sum(), 0.2 * plain[values].sum())
    assert (emphasised[values] - emphasised[values].mean()).norm() > 0.9 * (plain[values] - plain[values].mean()).norm()


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_only_the_top_feed_forward_parts_and_the_output_layer_are_left_to_learn(tokenizer, kind):
    model = random_model(kind, tokenizer)
    network.trim_head(model, torch.arange(9), freeze_inputs=False)
    network.freeze_below(model, top_layers=1)
    learning = [name for name, weight in model.named_parameters() if weight.requires_grad]
    assert [name for name in learning if ".1.mlp." not in name] == ["lm_head.weight"]
    assert len(learning) > 3
