"""The same replies for less work, where most weights are zeros and most tokens are only ever read."""

import torch
from transformers import PreTrainedModel


class Narrowed(torch.nn.Module):
    """Computes some rows of a matrix, from the columns in which they hold anything. The other rows give `rest`."""

    rows: torch.Tensor
    columns: torch.Tensor

    def __init__(self, weights: torch.Tensor, rows: torch.Tensor, rest: float) -> None:
        super().__init__()
        self._size, self._rest, weights = len(weights), rest, weights[rows]
        self.register_buffer("rows", rows)
        self.register_buffer("columns", weights.any(0).nonzero()[:, 0])
        self.kept = torch.nn.Linear(1, 1, bias=False)
        self.kept.weight = torch.nn.Parameter(weights[:, self.columns])

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        kept = self.kept(states.index_select(-1, self.columns))
        return kept.new_full((*kept.shape[:-1], self._size), self._rest).index_copy_(-1, self.rows, kept)


@torch.no_grad()
def narrow(model: PreTrainedModel) -> None:
    """An imprinted model's configuration gives the range of the tokens that it writes. Others are left as they are."""
    if not (written := getattr(model.config, "written_tokens", None)):
        return
    rows = torch.tensor([model.config.eos_token_id, *range(*written)])
    for name, layer in list(model.base_model.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            model.base_model.set_submodule(name, Narrowed(layer.weight, layer.weight.any(1).nonzero()[:, 0], 0))
    model.set_output_embeddings(Narrowed(model.get_output_embeddings().weight, rows, -torch.inf))
