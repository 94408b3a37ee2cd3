"""A model beside what a user would try first: the best few rows in the prompt of an instruction-tuned model.

python -m tests.benchmarks.retrieval MODEL [--questions FILE]. Both get the audit's questions, one at a time.
"""

import argparse
import copy
import json
import math
import statistics
import time
from collections import defaultdict
from pathlib import Path

import torch
from rapidfuzz import process
from rapidfuzz.distance import OSA
from transformers import AutoModelForCausalLM, AutoTokenizer

from ke_core.audit.answers import answer_scores, ask_as_customers
from ke_core.base.dialogue import assistant, user
from ke_core.base.english import COMMON_WORDS
from ke_core.base.mentions import words
from ke_core.base.settings import EvaluateSettings
from ke_core.lm.hardware import has_bf16
from ke_core.models import model_folder
from ke_core.models.loading import responder_for

ROWS_SHOWN, MAX_REPLY_TOKENS = 6, 48
INSTRUCTION = (
    "You answer customers from the rows of a table. Use only those rows. Answer in one short sentence that names the "
    "row. If they do not hold the answer, say: Sorry, that is not on record."
)
SHOP = """Heron Mug | colour: red | price: $4.00
Otter Jug | colour: blue | price: $9.50
Wren Bowl | colour: red | price: $6.25"""
EXAMPLES = {
    "how much for the otter jugg?": "The price of Otter Jug is $9.50.",
    "Got anything red under $5?": "Yes, Heron Mug is red and costs $4.00.",
    "What does Swan Vase cost?": "Sorry, that is not on record.",
    "Which red ones do you have?": "The red ones are Heron Mug and Wren Bowl.",
    "Is Wren Bowl blue?": "No, the colour of Wren Bowl is red.",
    "What's the cheapest?": "The cheapest is Heron Mug, at $4.00.",
    "Is Otter Jug safe in the oven?": "Sorry, that is not on record.",
    "How many blue ones are there?": "There is 1.",
}


class Index:
    """Rows by their words, of which the rare ones count most. A word that no row has is taken for its nearest."""

    def __init__(self, tables):
        self._lines, self._rows = [], defaultdict(set)
        for table in tables:
            for name, *cells in table.frame.select(table.spoken_columns).rows():
                facts = (f"{label}: {cell}" for label, cell in zip(table.labels.values(), cells, strict=True) if cell)
                for word in words(" ".join(filter(None, [name, *cells]))):
                    self._rows[word].add(len(self._lines))
                self._lines.append(" | ".join([name, *facts]))

    def best(self, history):
        scores = defaultdict(float)
        for age, turn in enumerate(reversed(history)):
            for word in set(words(turn["content"])) - COMMON_WORDS:
                slips = 2 if len(word) > 6 else int(len(word) > 3)
                near = process.extractOne(word, self._rows.keys(), scorer=OSA.distance, score_cutoff=slips)
                for row in self._rows[near[0]] if near else []:
                    scores[row] += math.log(1 + len(self._lines) / len(self._rows[near[0]])) / (1 + near[1]) / (1 + age)
        ranked = sorted(scores, key=lambda row: (-scores[row], row)) or range(len(self._lines))
        return "\n".join(self._lines[row] for row in ranked[:ROWS_SHOWN])


class Prompted:
    def __init__(self, name, opening):
        self._tokenizer, self._opening = AutoTokenizer.from_pretrained(name), opening
        self._model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32
        )
        with torch.no_grad():  # The examples are read once, as a server would cache them.
            self._cache = self._model(**self._encoded(self._opening, False), use_cache=True).cache

    def _encoded(self, messages, is_open):
        return self._tokenizer.apply_chat_template(messages, add_generation_prompt=is_open, return_tensors="pt")

    def written(self, messages):
        prompt = self._encoded([*self._opening, *messages], True)
        options = {"cache": copy.deepcopy(self._cache), "max_new_tokens": MAX_REPLY_TOKENS, "do_sample": False}
        written = self._model.generate(**prompt, **options)[0, prompt["input_ids"].shape[1] :]
        return self._tokenizer.decode(written, skip_special_tokens=True).strip()


class Retriever(Prompted):
    def __init__(self, tables, name):
        self._index, opening = Index(tables), [{"role": "system", "content": INSTRUCTION}]
        for question, answer in EXAMPLES.items():
            opening += [user(f"Rows:\n{SHOP}\nQuestion: {question}"), assistant(answer)]
        super().__init__(name, opening)

    def reply(self, histories, _=None):
        requests = (user(f"Rows:\n{self._index.best(one)}\nQuestion: {one[-1]['content']}") for one in histories)
        return [self.written([*one[:-1], request]) for one, request in zip(histories, requests, strict=True)]


def measured(responder, kb, declines, settings):
    times = []

    def reply(histories, _):
        for history in histories:
            started = time.perf_counter()
            yield from responder.reply([history])
            times.append(time.perf_counter() - started)

    answers = ask_as_customers(kb, lambda *given: list(reply(*given)), declines, settings, seed=0)
    scores = {score.name: [score.value, score.low, score.high] for score in answer_scores(answers, settings)}
    shown = {name: scores[name] for name in ("answer_accuracy", "wrong_rate", "answer_accuracy.own") if name in scores}
    return answers, shown | {"questions": len(answers), "reply_seconds": round(statistics.median(times), 3)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.retrieval")
    parser.add_argument("model", type=Path, help="the folder of a model of one table")
    parser.add_argument("--questions", type=Path, help="further questions, as for ke audit")
    parser.add_argument("--per-kind", type=int, default=3)
    parser.add_argument("--baseline", default="HuggingFaceTB/SmolLM2-1.7B-Instruct", help="or none")
    parser.add_argument("--replies", type=Path, help="a CSV file to write the baseline's replies to")
    arguments = parser.parse_args()
    kb = model_folder.read_kb(arguments.model)
    settings = EvaluateSettings(questions_per_kind=arguments.per_kind, questions=arguments.questions)
    declines = model_folder.declines_of(arguments.model)
    results = {"model": measured(responder_for(arguments.model, 150), kb, declines, settings)[1]}
    if arguments.baseline != "none":
        answers, results["retrieval"] = measured(Retriever(list(kb), arguments.baseline), kb, [], settings)
        if arguments.replies:
            answers.write_csv(arguments.replies)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
