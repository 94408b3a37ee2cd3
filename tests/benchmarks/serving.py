"""Serving, updating and exporting the demo: python -m tests.benchmarks.serving [--only PART ...] [--seconds N].

It needs the registered model `demo`, which `ke run demo` makes, and adds versions to it.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, cycle, islice
from pathlib import Path

import psutil
import transformers

from deployments.services import answers
from ke_core import api
from ke_core.audit.answers import answer_scores, ask_as_customers
from ke_core.base.dialogue import user
from ke_core.base.settings import EvaluateSettings
from ke_core.corpora.source import EXAMPLES
from ke_core.models import model_folder
from tasks.tracking.models import locate_model
from tests.benchmarks.timing import medians, seconds
from tests.processes import BIN, free_port, wait_for
from tests.serving import WITHOUT_SELECTORS, client_of, llama_cpp, ollama

CLIENTS, PROMOTIONS, EDIT_SECONDS, PRICE = 16, 20, 10, "How much is Night Ferry?"
QUESTIONS = [PRICE, "Any green tea under $10?", "Where is Paper Crane from?", "How many black teas do you have?"]


@contextmanager
def server(model="demo", *options, env=None):
    address = f"http://127.0.0.1:{(port := free_port())}"
    command = [BIN / "ke", "serve", model, "--port", str(port), *options]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=env)
    try:
        wait_for(answers(f"{address}/health"))
        yield client_of(address), process
    finally:
        process.terminate()
        process.wait()


@cache
def model_of(client):
    return client.models.list().data[0].id


def ask(client, question):
    reply = client.chat.completions.create(model=model_of(client), messages=[user(question)])
    return reply.system_fingerprint, question, reply.choices[0].message.content


@contextmanager
def clients(client, how_many, questions=QUESTIONS):
    """Yield a count of each version's replies, and of the failures under None."""
    heard, done, lock = Counter(), threading.Event(), threading.Lock()

    def go_on(first):
        for question in islice(cycle(questions), first, None):
            try:
                outcome = ask(client, question)
            except Exception:
                outcome = None
            with lock:
                heard[outcome] += 1
            if done.is_set():
                return

    with ThreadPoolExecutor(how_many) as threads:
        threads.map(go_on, range(how_many))
        try:
            yield heard
        finally:
            done.set()


@contextmanager
def watched():
    """Yield a client, the server's process, and what saves a new price and returns it."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(EXAMPLES["demo"] / "shop", folder, dirs_exist_ok=True)
        table, cents = Path(folder) / "kb.csv", count(2000 + int(time.time()) % 1000)
        original = table.read_text()

        def save():
            table.write_text(original.replace("$9.80", price := f"${next(cents) / 100:.2f}"))
            return price

        with server("demo", "--watch", folder) as (client, process):
            hear(client, save())  # The first change waits for Prefect and MLflow to start.
            yield client, process, save


def hear(client, price):
    wait_for(lambda: price in ask(client, PRICE)[-1])


def promotions(_):
    """The seconds from saving a price until the server gives it, and the server's memory."""
    taken, megabytes = [], []
    with watched() as (client, process, save):
        for _ in range(PROMOTIONS):
            time.sleep(2)
            taken.append({"seconds": round(seconds(lambda: hear(client, save())), 1)})
            megabytes.append(round(process.memory_info().rss / 1e6))
    return medians(taken) | {"megabytes": megabytes}


def endurance(least_seconds):
    with watched() as (client, _, save), clients(client, CLIENTS) as heard:
        started = time.perf_counter()
        while time.perf_counter() - started < least_seconds:
            save()
            time.sleep(EDIT_SECONDS)
    replies = Counter(outcome[:2] for outcome in heard if outcome)
    return {
        "seconds": round(time.perf_counter() - started),
        "requests": heard.total(),
        "failed": heard[None],
        "versions": len({version for version, _ in replies}),
        "questions_that_a_version_answered_in_two_ways": sum(ways > 1 for ways in replies.values()),
    }


def gguf(_):
    model, settings = locate_model("demo"), EvaluateSettings()
    kb, declines = model_folder.read_kb(model), model_folder.declines_of(model)
    stock = transformers.pipeline("text-generation", str(model))

    def scores(reply):
        asked = ask_as_customers(kb, lambda histories, _: reply(histories), declines, settings, seed=0)
        return {score.name: score.value for score in answer_scores(asked, settings)[:2]}

    with tempfile.TemporaryDirectory() as folder:
        size = api.export(model, folder, "gguf")["megabytes"]
        in_transformers = scores(partial(_each, lambda history: stock(history)[0]["generated_text"][-1]["content"]))
        found = {"megabytes": size, "transformers": in_transformers}
        for engine in (ollama, llama_cpp):
            with engine(Path(folder)) as reply:
                found[engine.__name__] = scores(partial(_each, reply))
    return found


def _each(reply, histories):
    return [reply(history).translate(WITHOUT_SELECTORS) for history in histories]


def first_reply(_):
    """Beside a program that asks through transformers."""
    plain = f"import sys, transformers; transformers.pipeline('text-generation', sys.argv[1])([{user(PRICE)}])"
    commands = {
        "ke_chat": [BIN / "ke", "chat", "demo"],
        "transformers": [sys.executable, "-c", plain, locate_model("demo")],
    }

    def once(command):
        return round(seconds(lambda: subprocess.run(command, input=PRICE.encode(), capture_output=True, check=True)), 1)

    return {f"{name}_seconds": sorted(once(command) for _ in range(3)) for name, command in commands.items()}


def main():
    parts = {part.__name__: part for part in (promotions, endurance, gguf, first_reply)}
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.serving")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=300, help="the least that the endurance lasts")
    arguments = parser.parse_args()
    for part in arguments.only:
        print(json.dumps({part: parts[part](arguments.seconds)}), flush=True)


if __name__ == "__main__":
    main()
