import copy

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ke_core.lm.encoding import Encoder
from ke_core.lm.packing import SIDE_BY_SIDE
from ke_core.lm.trainer import Trainer, make_accelerator
from tests.models import plain_loss, random_model

pytestmark = pytest.mark.skipif(torch.accelerator.is_available(), reason="the plain computation here is on the CPU")


@pytest.fixture
def data(demo, tokenizer):
    return Encoder(tokenizer).encode([source.messages for source in demo.splits["train"][:9]], 512)


@pytest.fixture
def model(tokenizer):
    return random_model("llama", tokenizer)


def learner_of(model):
    return Trainer(model, make_accelerator("fp32"), None, micro_batch_tokens=64, momentum=0.5)


def test_steps_equal_plain_adamw_after_clipping(model, data):
    plain = copy.deepcopy(model)
    optimizer = torch.optim.AdamW(plain.parameters(), 1e-3, betas=(0.5, 0.98), weight_decay=0)
    learner = learner_of(model)
    for dialogues in np.split(np.arange(9), [1, 6]):
        batch = data.take(dialogues)
        expected = plain_loss(plain, batch) / batch.is_reply.sum()
        expected.backward()
        assert torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0) > 1
        optimizer.step()
        optimizer.zero_grad()
        torch.testing.assert_close(learner.step(batch, 1e-3), expected)
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), atol=5e-5, rtol=0)


def test_likelihoods_are_each_dialogues_own(model, data):
    data.is_reply[1:] &= ~data.is_reply[:-1]  # Only each reply's first token, or the products would vanish.
    expected = [-plain_loss(model, data.take(np.array([index]))).item() for index in range(9)]
    assert np.log(learner_of(model).likelihoods(data)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_a_step_as_on_a_gpu_never_reads_a_tensor_back(tokenizer, data, kind):
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            operations.append(operation)
            return operation(*args, **kwargs or {})

    model, operations = random_model(kind, tokenizer), []
    learner = learner_of(model)
    model.set_attn_implementation(SIDE_BY_SIDE)
    waiting = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    with Recorder():
        learner.step(data, 1e-3).item()
    # Advanced indexing carries such a tag for the sake of boolean masks, which a step does not use.
    reads = [one for one in operations if waiting & set(one.tags) and one != torch.ops.aten.index.Tensor]
    assert reads == [torch.ops.aten._local_scalar_dense.default]  # This test's own.
