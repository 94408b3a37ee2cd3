"""The reader and its training: `accelerate launch -m ke_core.models.imprint.reader JOB`."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, rms_norm
from transformers import PreTrainedModel
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from ke_core.base.errors import InputError
from ke_core.lm import network
from ke_core.lm.job import SCRATCH, Job, OnReport
from ke_core.lm.schedule import rate_factor, split_by_tokens
from ke_core.lm.train import main
from ke_core.lm.trainer import Optimiser, Step, run_steps
from ke_core.models.imprint import grammar
from ke_core.models.imprint.alphabet import END, LAST, PROMPT, REPLY, USER, for_reading
from ke_core.models.imprint.blueprint import Blueprint
from ke_core.models.imprint.lessons import NO_WORD, Label, Lesson, Teacher

FEATURE_GAIN = 8
"""The features' vectors start from nothing, so they learn faster than the pretrained weights."""
NEVER = -1e9
MARKERS = [USER, REPLY]


class Reader(torch.nn.Module):
    """The first layers of a language model, and what turns their states into a request's meaning."""

    def __init__(self, base: PreTrainedModel, kept_words: list[int], blueprint: Blueprint) -> None:
        super().__init__()
        self.body, size, head_size = base.model, base.config.hidden_size, base.config.head_dim
        self._plans, self._pointers = list(blueprint.plans), blueprint.pointers
        words = self.body.embed_tokens.weight.detach()[kept_words]
        self.body.embed_tokens, self.body.norm = None, torch.nn.Identity()
        self.words = torch.nn.Parameter(words)
        features = torch.randn(blueprint.feature_count + len(MARKERS), size)
        self.features = torch.nn.Parameter(features * words.std() / FEATURE_GAIN)
        self.plans, self.flags, self.in_name = (
            torch.nn.Parameter(torch.zeros(count, size)) for count in (len(self._plans), len(blueprint.flags), 1)
        )
        # The last weights are shared, so that what one pointer learns helps all.
        shape = len(self._pointers) + 1, head_size, size
        self.queries, self.keys = (torch.nn.Parameter(torch.randn(shape) * 0.3 / size**0.5) for _ in range(2))
        # The slowest pair of rotating dimensions is kept free, to silence the pointers while a reply is written.
        self.register_buffer("is_used", (torch.arange(head_size) % (head_size // 2) < head_size // 2 - 1)[:, None])

    def forward(self, lessons: Sequence[Lesson]) -> torch.Tensor:
        """The summed loss of lessons that are laid end to end."""
        states, positions = self.read(lessons)
        states = rms_norm(states.float(), states.shape[-1:])
        starts = np.cumsum([0, *(len(lesson.tokens) for lesson in lessons)]).tolist()
        labels = [(start, label) for start, lesson in zip(starts, lessons, strict=False) for label in lesson.labels]
        ends = self._tensor([start + label.position for start, label in labels])
        plans = self._tensor([self._plans.index(label.plan) for _, label in labels])
        flags = self._tensor([list(label.flags.values()) for _, label in labels])
        tags = {start + place: truth for start, label in labels for place, truth in label.in_name.items()}
        return (
            cross_entropy((states[ends] @ self.plans.T).float(), plans, reduction="sum")
            + _binary_loss(states[ends] @ self.flags.T, flags)
            + _binary_loss(states[self._tensor(list(tags))] @ self.in_name[0], self._tensor(list(tags.values())))
            + self._pointing_loss(states, positions, ends, labels)
        )

    def _pointing_loss(
        self, states: torch.Tensor, positions: torch.Tensor, ends: torch.Tensor, labels: list[tuple[int, Label]]
    ) -> torch.Tensor:
        is_visible = torch.zeros(len(self._pointers), len(labels), len(states), dtype=torch.bool)
        is_right = is_visible.clone()
        for row, (start, label) in enumerate(labels):
            is_visible[:, row, start : start + label.position + 1] = True
            for pointer, places in label.pointers.items():
                is_right[self._pointers.index(pointer), row, [start + place for place in places]] = True
        cosines, sines = self.body.rotary_emb(states, positions)
        queries, keys = self.pointers()
        queries, keys = (torch.einsum("phd,td->pth", *pair)[None] for pair in [(queries, states[ends]), (keys, states)])
        queries = apply_rotary_pos_emb(queries, queries, cosines[:, ends], sines[:, ends])[0]
        keys = apply_rotary_pos_emb(keys, keys, cosines, sines)[0]
        scores = (queries[0] @ keys[0].mT).float() / keys.shape[-1] ** 0.5
        every, right = (
            scores.masked_fill(~mask.to(scores.device), NEVER).logsumexp(2) for mask in (is_visible, is_right)
        )
        return (every - right)[is_right.any(2).to(scores.device)].sum()

    def read(self, lessons: Sequence[Lesson]) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = [token for lesson in lessons for token in lesson.tokens]
        flags = torch.zeros(len(tokens), len(self.features))
        for place, token in enumerate(tokens):
            if token.word in MARKERS:
                flags[place, MARKERS.index(token.word) - len(MARKERS)] = FEATURE_GAIN
            elif token.features:
                flags[place, list(token.features)] = FEATURE_GAIN
        words = self._tensor([token.word for token in tokens])
        embedded = self.words[words] * (words != NO_WORD)[:, None] + flags.to(words.device) @ self.features
        positions = self._tensor([place for lesson in lessons for place in range(len(lesson.tokens))])[None]
        # Given positions that start again, and no mask, transformers keeps the lessons apart.
        return self.body(inputs_embeds=embedded[None], position_ids=positions, use_cache=False)[0][0], positions

    def pointers(self) -> list[torch.Tensor]:
        return [(weights[:-1] + weights[-1]) * self.get_buffer("is_used") for weights in (self.queries, self.keys)]

    def _tensor(self, numbers: list) -> torch.Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self.words.device)


def _binary_loss(logits: torch.Tensor, truths: torch.Tensor) -> torch.Tensor:
    return binary_cross_entropy_with_logits(logits.float(), truths.float(), reduction="sum")


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    assert job.imprint and job.train.tokens
    blueprint = Blueprint.load(Path(job.dialogues_file))
    base, base_tokenizer = network.load_base(job, _texts_of(blueprint), job.imprint.layers)
    if base.config.model_type != "llama" or base.config.attention_bias or base.config.mlp_bias:
        raise InputError(f"imprint.base={job.model.base!r} is not of the plain Llama architecture, as SmolLM2 is.")
    tokenizer, kept_words = for_reading(base_tokenizer.backend_tokenizer, base_tokenizer.eos_token)
    teacher, lessons, budget = Teacher(blueprint, tokenizer, job.seed), [], job.train.tokens
    while budget > 0:
        lessons.append(teacher.lesson())
        budget -= len(lessons[-1].tokens)
    reader = Reader(base, kept_words, blueprint)
    # Frozen, the words of the stock stay near their synonyms, which users will type.
    reader.words.requires_grad_(job.model.base in SCRATCH)
    fit(job, reader, lessons, accelerator, on_report)
    if accelerator.is_main_process:
        folder = Path(job.output_folder)
        base.config.save_pretrained(folder)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        plain_words = sorted(word for word, count in teacher.plain_words.items() if count > 2)
        save(accelerator.unwrap_model(reader, keep_fp32_wrapper=False).cpu(), lessons[:50], plain_words, folder)


def _texts_of(blueprint: Blueprint) -> list[str]:
    """What the vocabulary of a model from scratch is made of."""
    rules = [blueprint.rules, *(column.rules for column in blueprint.columns)]
    lines = [line for group in rules for lines in group.values() for line in lines]
    lines += [step.text for place in blueprint.places for step in place.then + place.otherwise]
    lines += [piece for example in blueprint.examples for exchange in example for piece in exchange.pieces[::2]]
    return [f" {word}" for line in dict.fromkeys(lines) for word in sorted(grammar.words_in([line]))] * 2


def fit(job: Job, reader: Reader, lessons: list[Lesson], accelerator: Accelerator, on_report: OnReport) -> None:
    order, lengths = np.arange(len(lessons)), np.array([len(lesson.tokens) for lesson in lessons])
    bounds = np.cumsum([0, *map(len, split_by_tokens(order, lengths, job.train.batch_tokens))])
    optimiser = Optimiser(reader, accelerator, job.train.micro_batch_tokens, job.train.momentum)

    def take_step(step: int, numbers: np.ndarray) -> Step:
        rate = job.train.learning_rate * rate_factor(step - 1, len(bounds) - 1, job)
        labels = sum(len(lessons[number].labels) for number in numbers)
        loss = optimiser.descend(
            lambda model, part: model([lessons[n] for n in numbers[part]]), lengths[numbers], labels, rate
        )
        return Step(loss, rate, {})

    for report in run_steps(job, accelerator, optimiser, order, bounds, lengths, take_step):
        on_report(report)


@torch.no_grad()
def save(reader: Reader, lessons: list[Lesson], plain_words: list[int], folder: Path) -> None:
    sizes = reader.eval().read(lessons)[0].square().mean(1).sqrt()
    notes = {"plain_words": plain_words, "typical_size": sizes.median().item(), "start_size": sizes[0].item()}
    (folder / "reader.json").write_text(json.dumps(notes))
    words, features = reader.words.clone(), reader.features * FEATURE_GAIN
    words[MARKERS] += features[-len(MARKERS) :]
    words[[LAST, PROMPT]], words[END] = words[MARKERS], 0
    queries, keys = reader.pointers()
    tensors = {"words": words, "features": features, "queries": queries, "keys": keys, **reader.body.state_dict()}
    tensors |= {"plans": reader.plans, "flags": reader.flags, "in_name": reader.in_name}
    save_file({name: tensor.bfloat16().contiguous() for name, tensor in tensors.items()}, folder / "reader.safetensors")


if __name__ == "__main__":
    main(train)
