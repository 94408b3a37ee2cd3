"""A causal LM that reads trees of tokens, marks and entities, and a reader that keeps its keys and values."""

from collections.abc import Sequence

import torch
from torch import nn
from transformers import DynamicCache, PreTrainedModel

from ke_core.models.recommender.history import ENT, FIRST_ENTITY, Tree


class Decoder(nn.Module):
    def __init__(self, model: PreTrainedModel, vocabulary: Sequence[int], width: int, like_entity: int) -> None:
        """`vocabulary` is sorted, so [ENT] is its first. That starts out as the token `like_entity`."""
        super().__init__()
        self.body, self.vocabulary = model.base_model, list(vocabulary)
        self.places = {token: place for place, token in enumerate(vocabulary)}
        inputs = model.get_input_embeddings().weight.detach()
        outputs = model.get_output_embeddings().weight.detach()[[like_entity, *vocabulary[1:]]]
        self.marks = nn.Parameter(torch.stack([inputs[like_entity], inputs.mean(0)]))
        self.from_entity = nn.Linear(width, inputs.shape[1])
        nn.init.normal_(self.from_entity.weight, std=float(inputs.std()) / width**0.5)
        # What the rows share only shifts all logits, and would use up bf16's digits.
        self.output = nn.Parameter(outputs - outputs.mean(0))

    def forward(self, tree: Tree, entities: torch.Tensor, cache: DynamicCache | None = None) -> torch.Tensor:
        """The states of the nodes that the cache does not hold yet."""
        start, device = 0 if cache is None else cache.get_seq_length(), entities.device
        ids, positions = (torch.tensor(numbers[start:], device=device) for numbers in (tree.ids, tree.positions))
        inputs = self.body.get_input_embeddings()(ids.clamp(min=0))
        inputs = torch.where((ids < 0)[:, None], self.marks[(ids != ENT).long()], inputs)
        (places,) = (ids <= FIRST_ENTITY).nonzero(as_tuple=True)
        inputs = inputs.index_put((places,), self.from_entity(entities[FIRST_ENTITY - ids[places]]).to(inputs.dtype))
        mask = torch.where(torch.from_numpy(tree.visibility(start)).to(device), 0.0, -torch.inf)
        return self.body(
            inputs_embeds=inputs[None],
            position_ids=positions[None],
            attention_mask=mask[None, None],
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state[0]

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        return (states @ self.output.T).float()


class Reader:
    """Callers grow its tree, and then ask about some of the new nodes. Each node is computed once."""

    def __init__(self, decoder: Decoder, entities: torch.Tensor) -> None:
        self.tree, self.decoder, self._entities, self._cache = Tree(), decoder, entities, DynamicCache()

    def states(self, nodes: Sequence[int]) -> torch.Tensor:
        start = self._cache.get_seq_length()
        return self.decoder(self.tree, self._entities, self._cache)[[node - start for node in nodes]]

    def log_probabilities(self, nodes: Sequence[int]) -> torch.Tensor:
        """Over the decoder's vocabulary."""
        return self.decoder.logits(self.states(nodes)).log_softmax(-1).cpu()

    def forget_from(self, size: int) -> None:
        self.tree.cut(size)
        if (excess := self._cache.get_seq_length() - size) > 0:
            self._cache.crop(-excess)
