"""Replies from a trained model: greedy, batched and cached. The model sees the history and nothing else."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

from ke_core.dialogue import Turn
from ke_core.lm.encoding import Encoder
from ke_core.lm.network import context_tokens, has_bf16

BATCH_SIZE = 64


class Responder:
    def __init__(self, folder: Path, max_reply_tokens: int, bf16: bool = True) -> None:
        """`bf16` applies where the hardware has it. A near tie between two tokens may then fall the other way."""
        transformers.logging.disable_progress_bar()
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._model = AutoModelForCausalLM.from_pretrained(folder).to("cuda" if torch.cuda.is_available() else "cpu")
        self._bf16 = bf16 and has_bf16(self._model.device)
        for layer in self._model.modules():
            if self._bf16 and isinstance(layer, torch.nn.Linear | Conv1D):
                # Once, instead of by autocast at each token. New parameters, so that tied embeddings keep their type.
                layer.weight = torch.nn.Parameter(layer.weight.bfloat16())
        self._encoder = Encoder(self._tokenizer)
        self._reply_tokens = min(max_reply_tokens, context_tokens(self._model) // 2)

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]:
        room = context_tokens(self._model) - self._reply_tokens
        prompts = [self._encoder.prompt(history, room) for history in histories]
        by_length = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
        replies: dict[int, str] = {}
        with (
            tqdm(desc=progress_label, total=len(prompts), unit="reply", disable=not progress_label) as bar,
            torch.autocast(self._model.device.type, torch.bfloat16, enabled=self._bf16),
        ):
            for start in range(0, len(prompts), BATCH_SIZE):
                batch = by_length[start : start + BATCH_SIZE]
                replies.update(zip(batch, self._continue([prompts[index] for index in batch]), strict=True))
                bar.update(len(batch))
        return [replies[index] for index in range(len(prompts))]

    @torch.inference_mode()
    def _continue(self, prompts: list[list[int]]) -> list[str]:
        """Unlike `generate`, a finished reply leaves the batch, so one that rambles does not hold up the rest."""
        padded = self._tokenizer.pad(
            {"input_ids": prompts}, padding_side="left", return_tensors="pt", verbose=False
        ).to(self._model.device)
        ids, mask, cache = padded["input_ids"], padded["attention_mask"], None
        written: list[list[int]] = [[] for _ in prompts]
        open_replies = written
        for _ in range(self._reply_tokens):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = self._model(
                input_ids=ids,
                attention_mask=mask,
                position_ids=positions,
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            tokens, cache = output.logits[:, -1].argmax(-1), output.cache
            going = (tokens != self._tokenizer.eos_token_id).nonzero()[:, 0]
            if not len(going):
                break
            if len(going) < len(tokens):
                open_replies = [open_replies[index] for index in going.tolist()]
                cache.reorder_cache(going)
            ids, mask = tokens[going, None], torch.nn.functional.pad(mask[going], (0, 1), value=1)
            for reply, token in zip(open_replies, ids[:, 0].tolist(), strict=True):
                reply.append(token)
        return [
            " ".join(self._tokenizer.decode(reply, clean_up_tokenization_spaces=False).split()) for reply in written
        ]
