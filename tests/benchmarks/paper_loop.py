"""Training and decoding as the KE paper's authors describe and script them, written anew."""

import random

import torch
from torch.nn.utils.rnn import pad_sequence

BATCH, ACCUMULATION, MAX_REPLY_TOKENS = 8, 4, 150
START, SPEAKERS, END = 0, (1, 2), 3  # Stand-ins for its added tokens; their ids do not affect speed.


class PaperTrainer:
    """An example for each reply, padded batches, fp32, dropout, and logits at every position."""

    def __init__(self, model, device):
        self.model, self.device = model.to(device).train(), device
        self.optimizer = torch.optim.AdamW(model.parameters(), 6.25e-5, eps=1e-6, weight_decay=0)

    def train(self, dialogues):
        """Each dialogue is a list of turns, as token ids."""
        examples = [_example(turns[: end + 1]) for turns in dialogues for end in range(1, len(turns), 2)]
        random.Random(0).shuffle(examples)
        for number, start in enumerate(range(0, len(examples), BATCH), start=1):
            ids, types, labels = (
                pad_sequence(list(map(torch.tensor, column)), batch_first=True, padding_value=fill).to(self.device)
                for column, fill in zip(zip(*examples[start : start + BATCH], strict=True), (0, 0, -100), strict=True)
            )
            loss = self.model(input_ids=ids, token_type_ids=types, labels=labels, use_cache=False).loss
            (loss / ACCUMULATION).backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            if number % ACCUMULATION == 0:
                self.optimizer.step()
                self.optimizer.zero_grad()


def _example(turns):
    ids, types = [START], [SPEAKERS[0]]
    for index, turn in enumerate(turns):
        ids += [SPEAKERS[(len(turns) - 1 - index) % 2], *turn]
        types += [SPEAKERS[(index + 1) % 2]] * (len(turn) + 1)
    reply = [*turns[-1], END]
    return [*ids, END], [*types, types[-1]], [-100] * (len(ids) + 1 - len(reply)) + reply


@torch.no_grad()
def decode(model, prompt, end):
    """One reply, with the whole sequence computed again for each token."""
    reply = []
    while len(reply) < MAX_REPLY_TOKENS:
        ids = torch.tensor([prompt + reply], device=model.device)
        if (token := model(input_ids=ids, use_cache=False).logits[0, -1].argmax().item()) == end:
            break
        reply.append(token)
    return reply
