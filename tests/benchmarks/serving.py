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
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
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
from tests.benchmarks.timing import seconds
from tests.processes import BIN, free_port, ke, wait_for
from tests.serving import WITHOUT_SELECTORS, client_of, llama_cpp, ollama

CLIENTS, PRICE = 16, "How much is Night Ferry?"
QUESTIONS = [PRICE, "Any green tea under $10?", "Where is Paper Crane from?", "How many black teas do you have?"]


@contextmanager
def server():
    address = f"http://127.0.0.1:{(port := free_port())}"
    process = psutil.Popen([BIN / "ke", "serve", "demo", "--port", str(port)], stdout=subprocess.DEVNULL)
    try:
        wait_for(answers(f"{address}/health"))
        yield client_of(address), process
    finally:
        process.terminate()


def ask(client, question):
    reply = client.chat.completions.create(model="demo", messages=[user(question)])
    return reply.system_fingerprint, question, reply.choices[0].message.content


@contextmanager
def clients(client, count):
    """Yield a count of each version's replies, and of the failures under None."""
    heard, done, lock = Counter(), threading.Event(), threading.Lock()

    def go_on(first):
        for question in cycle(QUESTIONS[first % len(QUESTIONS) :] + QUESTIONS[: first % len(QUESTIONS)]):
            try:
                outcome = ask(client, question)
            except Exception:
                outcome = None
            with lock:
                heard[outcome] += 1
            if done.is_set():
                return

    with ThreadPoolExecutor(count) as threads:
        threads.map(go_on, range(count))
        try:
            yield heard
        finally:
            done.set()


def throughput(_):
    """One client and sixteen take turns, so that a slow spell hits both."""
    rates = defaultdict(list)
    with server() as (client, _):
        for count in [1, CLIENTS] * 3:
            started = time.perf_counter()
            with clients(client, count) as heard:
                time.sleep(6)
            rates[f"replies_a_second_of_{count}"].append(round(heard.total() / (time.perf_counter() - started), 1))
    return rates


def change_price(client, folder):
    """The seconds from saving a price until the server gives it."""
    price = f"${time.time() % 9 + 20:.2f}"
    shutil.copytree(EXAMPLES["demo"] / "shop", folder, dirs_exist_ok=True)
    (folder / "kb.csv").write_text((folder / "kb.csv").read_text().replace("$9.80", price))
    started = time.perf_counter()
    updated = ke("update", "demo", "--kb", folder)
    assert updated.returncode == 0, updated.stderr
    wait_for(lambda: price in ask(client, PRICE)[-1])
    return round(time.perf_counter() - started, 1)


def update(_):
    with server() as (client, _), tempfile.TemporaryDirectory() as folder:
        return {"seconds_to_hear_a_price": [change_price(client, Path(folder)) for _ in range(3)]}


def endurance(least_seconds):
    with server() as (client, process), tempfile.TemporaryDirectory() as folder, clients(client, CLIENTS) as heard:
        started, megabytes = time.perf_counter(), []

        def settle():
            time.sleep(10)
            megabytes.append(round(process.memory_info().rss / 1e6))

        settle()
        for _ in range(3):
            change_price(client, Path(folder))
            settle()
        assert ke("rollback", "demo").returncode == 0
        settle()
        time.sleep(max(0, least_seconds - (time.perf_counter() - started)))
        settle()
    replies = Counter(outcome[:2] for outcome in heard if outcome)
    return {
        "seconds": round(time.perf_counter() - started),
        "requests": heard.total(),
        "failed": heard[None],
        "versions": len({version for version, _ in replies}),
        "questions_that_a_version_answered_in_two_ways": sum(count > 1 for count in replies.values()),
        "megabytes": megabytes,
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
    parts = {part.__name__: part for part in (throughput, update, endurance, gguf, first_reply)}
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.serving")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seconds", type=float, default=300, help="the least that the endurance lasts")
    arguments = parser.parse_args()
    for part in arguments.only:
        print(json.dumps({part: parts[part](arguments.seconds)}), flush=True)


if __name__ == "__main__":
    main()
