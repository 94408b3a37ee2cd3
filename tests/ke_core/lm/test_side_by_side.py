from functools import partial

import numpy as np
import pytest
import torch

from ke_core.lm.muon import Muon
from ke_core.lm.side_by_side import SideBySide
from ke_core.lm.trainer import Optimiser, make_accelerator


def trained(kind, threads, lengths):
    torch.manual_seed(0)
    inputs, before = torch.randn(len(lengths), 8), torch.get_num_threads()
    model = torch.nn.Linear(8, 8)
    model.stack = torch.nn.Parameter(torch.randn(3, 8, 8))

    def loss_of(model, part):
        return (model(inputs[part]) @ model.stack).square().sum()

    torch.set_num_threads(threads)
    try:
        optimiser = kind(model, make_accelerator("fp32"), 1000, 0.9, partial(Muon, stacks=[model.stack]))
        losses = [optimiser.descend(loss_of, np.array(lengths), 7, 0.01) for _ in range(3)]
    finally:
        torch.set_num_threads(before)
    return torch.cat([tensor.detach().flatten() for tensor in (*losses, *model.parameters())])


@pytest.mark.parametrize("lengths", [[5], [90, 1], [1, 90], [3, 9, 4, 4, 7]])
def test_halves_make_the_whole_steps_whatever_the_number_of_threads(lengths):
    halved = trained(SideBySide, 2, lengths)
    assert torch.equal(halved, trained(SideBySide, 1, lengths))
    torch.testing.assert_close(halved, trained(Optimiser, 1, lengths))
