"""The reader and its training: `accelerate launch -m ke_core.models.imprint.reader JOB`."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy, rms_norm
from transformers import PreTrainedModel
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from ke_core.base.errors import InputError
from ke_core.lm import network
from ke_core.lm.job import SCRATCH, Job, OnReport
from ke_core.lm.schedule import rate_factor, split_by_tokens
from ke_core.lm.train import main
from ke_core.lm.trainer import Optimiser, Step, run_steps
from ke_core.models.imprint.alphabet import for_reading
from ke_core.models.imprint.blueprint import Blueprint
from ke_core.models.imprint.lessons import NO_WORD, Lesson, Teacher, reply_texts

FEATURE_GAIN = 8
"""The features' vectors start from nothing, so they learn faster than the pretrained weights."""
NEVER = -1e9


class Reader(torch.nn.Module):
    """A language model that says a word or a kind of answer, and points at the earlier tokens that decide it."""

    def __init__(self, base: PreTrainedModel, kept_words: list[int], blueprint: Blueprint, outputs: int) -> None:
        super().__init__()
        self.body, config = base.model, base.config
        words = self.body.embed_tokens.weight.detach()[kept_words]
        self.body.embed_tokens, self.body.norm = None, torch.nn.Identity()
        self.words = torch.nn.Parameter(words)
        self.features = torch.nn.Parameter(
            torch.randn(blueprint.feature_count, config.hidden_size) * words.std() / FEATURE_GAIN
        )
        self.outputs = torch.nn.Parameter(torch.zeros(outputs, config.hidden_size))
        # One more pointer finds a row's name. The last weights are shared, so that what one pointer learns helps all.
        shape = len(blueprint.columns) + 2, config.head_dim, config.hidden_size
        self.queries, self.keys = (
            torch.nn.Parameter(torch.randn(shape) * 0.3 / config.hidden_size**0.5) for _ in range(2)
        )

    def forward(self, lessons: Sequence[Lesson]) -> torch.Tensor:
        """The summed loss of lessons that are laid end to end."""
        states, positions = self.read(lessons)
        states = rms_norm(states.float(), states.shape[-1:])
        starts = np.cumsum([0, *(len(lesson.tokens) for lesson in lessons)]).tolist()
        labels = [(start, label) for start, lesson in zip(starts, lessons, strict=False) for label in lesson.labels]
        logits = states[[start + label.position for start, label in labels]] @ self.outputs.T
        outputs = self._tensor([label.output for _, label in labels])
        seconds = self._tensor([-100 if label.second is None else label.second for _, label in labels])
        without_first = logits.float().scatter(1, outputs[:, None], NEVER)
        loss = cross_entropy(logits.float(), outputs, reduction="sum") + cross_entropy(
            without_first, seconds, reduction="sum"
        )

        pointing = [(start, label) for start, label in labels if label.pointers]
        is_visible = torch.zeros(len(self.keys) - 1, len(pointing), len(states), dtype=torch.bool)
        is_right = is_visible.clone()
        for row, (start, label) in enumerate(pointing):
            is_visible[:, row, start : start + label.position + 1] = True
            for pointer, places in (label.pointers or {}).items():
                is_right[pointer, row, [start + place for place in places]] = True
        queries, keys = (torch.einsum("phd,td->pth", weights, states)[None] for weights in self.pointers())
        queries, keys = apply_rotary_pos_emb(queries, keys, *self.body.rotary_emb(states, positions))
        rows = self._tensor([start + label.position for start, label in pointing])
        scores = (queries[0][:, rows] @ keys[0].mT).float() / keys.shape[-1] ** 0.5
        every, right = (
            scores.masked_fill(~mask.to(scores.device), NEVER).logsumexp(2) for mask in (is_visible, is_right)
        )
        return loss + (every - right)[is_right.any(2).to(scores.device)].sum()

    def read(self, lessons: Sequence[Lesson]) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = [token for lesson in lessons for token in lesson.tokens]
        flags = torch.zeros(len(tokens), len(self.features))
        for place, token in enumerate(tokens):
            if token.features:
                flags[place, list(token.features)] = FEATURE_GAIN
        words = self._tensor([token.word for token in tokens])
        embedded = self.words[words] * (words != NO_WORD)[:, None] + flags.to(words.device) @ self.features
        positions = self._tensor([place for lesson in lessons for place in range(len(lesson.tokens))])[None]
        # Given positions that start again, and no mask, transformers keeps the lessons apart.
        return self.body(inputs_embeds=embedded[None], position_ids=positions, use_cache=False)[0][0], positions

    def pointers(self) -> list[torch.Tensor]:
        return [weights[:-1] + weights[-1] for weights in (self.queries, self.keys)]

    def _tensor(self, numbers: list[int]) -> torch.Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self.words.device)


def train(job: Job, accelerator: Accelerator, on_report: OnReport) -> None:
    assert job.imprint and job.train.tokens
    blueprint = Blueprint.load(Path(job.dialogues_file))
    requests = (piece for script in blueprint.scripts for turn in script.turns[::2] for piece in turn)
    texts = [f" {text.lower()}" for text in [*reply_texts(blueprint), *requests] if isinstance(text, str)]
    base, base_tokenizer = network.load_base(job, texts, job.imprint.layers)
    if base.config.model_type != "llama" or base.config.attention_bias or base.config.mlp_bias:
        raise InputError(f"imprint.base={job.model.base!r} is not of the plain Llama architecture, as SmolLM2 is.")
    tokenizer, kept_words = for_reading(base_tokenizer.backend_tokenizer, base_tokenizer.eos_token)
    teacher, lessons, budget = Teacher(blueprint, tokenizer, job.seed), [], job.train.tokens
    while budget > 0:
        lessons.append(teacher.lesson())
        budget -= len(lessons[-1].tokens)
    reader = Reader(base, kept_words, blueprint, len(teacher.words) + len(blueprint.answers))
    # Frozen, the words of the scripts stay near their synonyms, which users will type.
    reader.words.requires_grad_(job.model.base in SCRATCH)
    fit(job, reader, lessons, accelerator, on_report)
    if accelerator.is_main_process:
        folder = Path(job.output_folder)
        base.config.save_pretrained(folder)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        plain_words = sorted({word for text in texts for word in tokenizer.encode(text).ids})
        notes = {
            "words": list(teacher.words),
            "plain_words": plain_words,
            "chat_template": base_tokenizer.chat_template,
        }
        save(accelerator.unwrap_model(reader, keep_fp32_wrapper=False).cpu(), lessons[:50], notes, folder)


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
def save(reader: Reader, lessons: list[Lesson], notes: dict[str, object], folder: Path) -> None:
    states, _ = reader.eval().read(lessons)
    notes = notes | {"typical_size": states.square().mean(1).sqrt().median().item()}
    (folder / "reader.json").write_text(json.dumps(notes))
    queries, keys = reader.pointers()
    tensors = {"words": reader.words, "features": reader.features * FEATURE_GAIN, "outputs": reader.outputs}
    tensors |= {"queries": queries, "keys": keys, **reader.body.state_dict()}
    save_file({name: tensor.bfloat16().contiguous() for name, tensor in tensors.items()}, folder / "reader.safetensors")


if __name__ == "__main__":
    main(train)
