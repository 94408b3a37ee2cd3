import pytest
import torch

from ke_core.lm import decoding, network
from ke_core.lm.decoding import Responder
from tests.models import ARCHITECTURES, random_model


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_batched_decoding_equals_generate_on_one_prompt_at_a_time(demo, tokenizer, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(decoding, "WINDOW_TOKENS", 300)
    monkeypatch.setattr(decoding, "BATCH_SIZE", 5)
    model, tokens = random_model(kind, tokenizer), torch.tensor([tokenizer.eos_token_id, *range(300, 306)])
    network.trim_head(model, tokens, freeze_inputs=True)  # Few tokens, so that replies end, at different steps.
    network.restore_head(model, tokens)
    network.save(model, tokenizer, tmp_path)
    histories = [history for source in demo.splits["train"][:8] for history in source.histories()]
    histories.append(histories[0])
    expected = []
    for history in histories:
        prompt = tokenizer.apply_chat_template(history, add_generation_prompt=True, return_tensors="pt")
        written = model.generate(**prompt, max_new_tokens=12)[0, prompt["input_ids"].shape[1] :]
        expected.append(" ".join(tokenizer.decode(written, skip_special_tokens=True).split()))
    assert len(set(expected)) > 1
    assert Responder(tmp_path, 12, bf16=False).reply(histories) == expected
    if kind == "gpt2":
        rounded = Responder(tmp_path, 12).reply(histories)
        assert sum(one == other for one, other in zip(rounded, expected, strict=True)) >= 0.7 * len(expected)
