"""The whole recommender: two decoders, the entity encoder and the heads, with their joint loss."""

import copy
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ke_core.base.errors import InputError
from ke_core.lm.network import NO_CODE, context_tokens
from ke_core.models.recommender.decoder import Decoder
from ke_core.models.recommender.features import load_features
from ke_core.models.recommender.files import WEIGHTS, RecommenderConfig, read_entities
from ke_core.models.recommender.heads import Embedded, EntityEncoder, Heads, Verdicts
from ke_core.models.recommender.history import LEFT, RIGHT, Cue, TextCodec
from ke_core.models.recommender.lessons import Lesson

HEAD_WEIGHT = 4
"""What one of a head's decisions counts in the loss, beside a token."""


class Network(nn.Module):
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        shape: RecommenderConfig,
        later_weight: float = 0,
    ) -> None:
        super().__init__()
        self.later_weight = later_weight
        self.shape, self.tokenizer, self.wording = shape, tokenizer, TextCodec(tokenizer)
        self.config, self.context = model.config, context_tokens(model)
        twin, pronoun = copy.deepcopy(model), self.wording.tokens(["it"])[0]
        twin.set_input_embeddings(model.get_input_embeddings())
        self.rightward, self.leftward = (
            Decoder(decoder, shape.vocabulary, shape.width, pronoun) for decoder in (model, twin)
        )
        self.entities, self.heads = EntityEncoder(shape), Heads(shape, self.word_vectors.shape[1])

    @property
    def decoders(self) -> dict[int, Decoder]:
        """The left-to-right one is also the history's encoder."""
        return {RIGHT: self.rightward, LEFT: self.leftward}

    @property
    def word_vectors(self) -> torch.Tensor:
        return self.rightward.body.get_input_embeddings().weight

    def stock(self, catalogue: Path) -> None:
        places = {kind: place for place, kind in enumerate(self.shape.types)}
        self.entities.stock(read_entities(catalogue, "name"), load_features(catalogue))
        types = [places.get(kind, -1) for kind in read_entities(catalogue, "type")]
        self.entity_types = nn.Buffer(torch.tensor(types), persistent=False)

    def judge(self, summaries: torch.Tensor, cues: list[Cue], entities: Embedded) -> Verdicts:
        return self.heads(summaries, cues, entities, self.word_vectors)

    def forward(self, lesson: Lesson) -> torch.Tensor:
        """The summed loss."""
        entities = self.entities()
        summaries = self.word_vectors.new_zeros(len(lesson.cues), self.word_vectors.shape[1])
        loss = 0 * entities.biases[0]  # A lesson may be empty, and must still have a gradient.
        for direction, decoder in self.decoders.items():
            if labels := lesson.labels[direction]:
                states = decoder(lesson.trees[direction], entities.vectors)
                wanted = torch.tensor([decoder.places[token] for _, token in labels], device=states.device)
                loss = loss + cross_entropy(decoder.logits(states[[at for at, _ in labels]]), wanted, reduction="sum")
                summaries = states[lesson.summaries] if direction == RIGHT else summaries
        if lesson.cues:
            loss = loss + HEAD_WEIGHT * self._heads_loss(self.judge(summaries, lesson.cues, entities), lesson)
        return loss

    def _heads_loss(self, verdicts: Verdicts, lesson: Lesson) -> torch.Tensor:
        """Each entity of a reply is a target of its own. Those named later share a weight, as they fit it too."""
        device = verdicts.trigger.device
        pairs = [(row, entity) for row, targets in enumerate(lesson.targets) for entity in targets]
        rows, targets = torch.tensor(pairs, dtype=torch.long, device=device).view(-1, 2).T
        wanted = torch.zeros_like(verdicts.entities)
        wanted[rows, targets] = 1
        for row, later in zip(wanted, lesson.later, strict=True):
            row[later] = self.later_weight / max(1, len(later))
        loss = cross_entropy(verdicts.entities, wanted, reduction="sum")
        if not lesson.summaries:
            return loss
        is_new = [bool(set(named) - cue.mentioned) for named, cue in zip(lesson.targets, lesson.cues, strict=True)]
        triggers = torch.tensor(is_new, dtype=torch.float, device=device)
        loss = loss + binary_cross_entropy_with_logits(verdicts.trigger, triggers, reduction="sum")
        return loss + cross_entropy(verdicts.types[rows], self.entity_types[targets], reduction="sum")

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.shape.save(folder)
        save_model(self, str(folder / WEIGHTS))

    @classmethod
    def load(cls, folder: Path) -> "Network":
        try:
            model = AutoModelForCausalLM.from_config(
                AutoConfig.from_pretrained(folder, **NO_CODE), dtype=torch.float32, **NO_CODE
            )
            network = cls(model, AutoTokenizer.from_pretrained(folder, **NO_CODE), RecommenderConfig.load(folder))
            load_model(network, folder / WEIGHTS)
            network.stock(folder)
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{folder} cannot be loaded as a recommender: {cause}") from error
        return network.eval().requires_grad_(False)
