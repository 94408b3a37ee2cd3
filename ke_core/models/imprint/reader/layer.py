"""The layer of which readers are made."""

import torch
from torch.nn.functional import rms_norm, silu

from ke_core.models.imprint.reader.weights import EPSILON, HEAD_SIZE


def random_weights(*shape: int, size: float) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.randn(shape) * size)


def normal(states: torch.Tensor) -> torch.Tensor:
    return rms_norm(states, states.shape[-1:], eps=EPSILON)


def rotated(vectors: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    """Neighbouring dimensions turn together here, and are sorted into Llama's halves when they are saved."""
    return torch.view_as_real(torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2))) * turns).flatten(-2)


def in_halves(weights: torch.Tensor) -> torch.Tensor:
    by_pair = weights.reshape(-1, HEAD_SIZE // 2, 2, weights.shape[-1])
    return by_pair.transpose(1, 2).reshape(weights.shape)


class Layer(torch.nn.Module):
    """A Llama layer in few and large operations. Its matrices are stacks of square ones, which Muon turns together."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attending, self.attended, self.widening, self.narrowing = (
            random_weights(count, width, width, size=size / width**0.5)
            for count, size in [(3, 0.6), (1, 0.1), (4, 0.6), (2, 0.1)]
        )

    def forward(self, states: torch.Tensor, turns: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        heads = (normal(states) @ self.attending.flatten(0, 1).T).unflatten(2, (3, -1, HEAD_SIZE))
        queries, keys, values = heads.unbind(2)
        queries, keys, values = (
            vectors.transpose(1, 2)
            for vectors in (rotated(queries, turns * HEAD_SIZE**-0.5), rotated(keys, turns), values)
        )
        # For rows this short, torch's fused attention is several times slower on a CPU.
        attended = (scores := queries @ keys.mT).add(mask.to(scores.dtype)).softmax(-1) @ values
        states = states + attended.transpose(1, 2).flatten(2) @ self.attended[0].T
        gates, signals = (normal(states) @ self.widening.flatten(0, 1).T).chunk(2, -1)
        return states + (silu(gates) * signals) @ self.narrowing.flatten(0, 1)

    def take_over(self, llama: dict[str, torch.Tensor]) -> None:
        """The inverse of `as_llama`."""
        queries, keys, values, output = (llama[f"self_attn.{name}_proj"] for name in "qkvo")
        order = in_halves(torch.arange(len(queries))[:, None])[:, 0].argsort()
        self.attending.copy_(torch.stack([queries[order], keys[order], values]))
        self.attended.copy_(output)
        self.widening.copy_(torch.cat([llama["mlp.gate_proj"], llama["mlp.up_proj"]]).view(self.widening.shape))
        self.narrowing.copy_(llama["mlp.down_proj"].T.reshape(self.narrowing.shape))

    def as_llama(self) -> dict[str, torch.Tensor]:
        queries, keys, values = self.attending
        gates, signals = self.widening.flatten(0, 1).chunk(2)
        attention = {"q": in_halves(queries), "k": in_halves(keys), "v": values, "o": self.attended[0]}
        feed_forward = {"gate": gates, "up": signals, "down": self.narrowing.flatten(0, 1).T}
        return {
            **{f"self_attn.{name}_proj": weights for name, weights in attention.items()},
            **{f"mlp.{name}_proj": weights for name, weights in feed_forward.items()},
        }
