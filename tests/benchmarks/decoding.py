"""Replies to CamRest's dev dialogues from GPT-2 small, trained just long enough to end its replies as people do."""

import random
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ke_core.lm.decoding import Responder
from ke_core.lm.encoding import Encoder
from ke_core.models.finetuned import steps
from tests.benchmarks import paper_loop
from tests.benchmarks.timing import ROUNDS, medians
from tests.benchmarks.training import camrest
from tests.helpers import write_dialogues

DIALOGUES_PER_ROUND = 45
BASELINE_STRIDE = 12
"""The paper's loop gains nothing from more prompts, so it answers only every twelfth of them, by length."""


def measure():
    brief = {"train.tokens": 25_000, "train.steering_rounds": 0, "train.batch_tokens": 512, "train.min_steps": 1}
    corpus, recipe = camrest(**brief)
    with tempfile.TemporaryDirectory() as scratch:
        real, generated, folder, work = (Path(scratch, name) for name in ("real", "generated", "weights", "work"))
        corpus.save(real)
        write_dialogues([], corpus.kb, recipe.generate, 0, generated)
        steps.train(
            folder.parent,
            real,
            generated,
            generated,
            recipe.model,
            None,
            recipe.train,
            0,
            launch=recipe.launch,
            work=work,
            on_report=print,
        )
        responder, tokenizer = Responder(folder, paper_loop.MAX_REPLY_TOKENS), AutoTokenizer.from_pretrained(folder)
        plain = AutoModelForCausalLM.from_pretrained(folder).to("cuda" if torch.cuda.is_available() else "cpu")

    def one_at_a_time(histories):
        prompts = (Encoder(tokenizer).prompt(history, 512) for history in histories)
        return [tokenizer.decode(paper_loop.decode(plain, prompt, tokenizer.eos_token_id)) for prompt in prompts]

    def rate_and_words(reply, histories):
        started = time.perf_counter()
        words = sum(len(text.split()) for text in reply(histories))
        return len(histories) / (time.perf_counter() - started), words / len(histories)

    chance, rounds = random.Random(0), []
    for reply in (responder.reply, one_at_a_time):
        reply(corpus.splits["dev"][0].histories()[:2])
    for _ in range(ROUNDS):
        dialogues = chance.sample(corpus.splits["dev"], DIALOGUES_PER_ROUND)
        histories = [history for dialogue in dialogues for history in dialogue.histories()]
        by_length = sorted(histories, key=lambda history: sum(len(turn["content"]) for turn in history))
        ours, our_words = rate_and_words(responder.reply, histories)
        theirs, their_words = rate_and_words(one_at_a_time, by_length[BASELINE_STRIDE // 2 :: BASELINE_STRIDE])
        rounds.append(
            {
                "decode_vs_paper_loop": ours / theirs,
                "decode_replies_per_second": ours,
                "decode_words_per_reply": our_words,
                "paper_loop_replies_per_second": theirs,
                "paper_loop_words_per_reply": their_words,
            }
        )
    return medians(rounds)
