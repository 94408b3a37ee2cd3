"""Questions that others wrote: `python -m tests.benchmarks.crowd JUDGE FOLDER...`.

A folder has questions.jsonl, and a table or a folder `kb`. The judge is a Python file with `judge` and `summary`.
"""

import argparse
import importlib.util
import json
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from ke_core import api
from ke_core.audit.answers import converse
from ke_core.audit.question import Question
from ke_core.models.loading import responder_for
from tests.serving import WITHOUT_SELECTORS, llama_cpp

ENGINES = ["ke", "transformers", "llama.cpp", "sql", "retrieval"]


def load_judge(file):
    spec = importlib.util.spec_from_file_location("judge", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@contextmanager
def engine(name, model):
    """Yield what replies to one history after another."""
    if name == "ke":
        yield responder_for(model, 0).reply
    elif name == "transformers":
        import transformers

        pipeline = transformers.pipeline("text-generation", str(model))
        yield lambda histories, _: [pipeline(one)[0]["generated_text"][-1]["content"].strip() for one in histories]
    elif name == "llama.cpp":
        api.export(model, model.parent / "gguf", "gguf")
        with llama_cpp(model.parent / "gguf") as reply:
            yield lambda histories, _: [reply(one).translate(WITHOUT_SELECTORS) for one in histories]
    else:
        from tests.benchmarks import prompting

        yield {"sql": prompting.WritesSql, "retrieval": prompting.ReadsRows}[name](model).reply


def measure(judge, folder, arguments):
    questions = judge.questions_in(folder)
    places = range(0, len(questions), max(1, len(questions) // (arguments.sample or len(questions))))[
        : arguments.sample
    ]
    asked = [Question("", questions[place]["turns"], "words") for place in places]
    with tempfile.TemporaryDirectory() as scratch:
        kb = folder / "kb" if (folder / "kb").is_dir() else next(folder.glob("*.csv"))
        model, results, own = api.train(api.Setup(kb=kb), Path(scratch) / "model"), {}, None
        for name in arguments.engines:
            with engine(name, model) as reply:
                start = time.perf_counter()
                replies = dict(zip(places, (turns[-1] for turns in converse(asked, reply)), strict=True))
                seconds = (time.perf_counter() - start) / sum(len(question.turns) for question in asked)
            marked = judge.judge(folder, [replies.get(place, "") for place in range(len(questions))])
            marked, own = [marked[place] for place in places], own or replies
            results[name] = {key: value for key, value in judge.summary(marked).items() if key != "kinds"}
            results[name] |= {"seconds": round(seconds, 3), "same": sum(own[n] == replies[n] for n in places)}
            if arguments.replies:
                lines = "".join(json.dumps(question) + "\n" for question in marked)
                (arguments.replies / f"{folder.name}-{name}.jsonl").write_text(lines)
        if arguments.audit:
            scores = api.audit(model).scores
            results["audit"] = {key: scores[key] for key in ("answer_accuracy", "wrong_rate")}
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES[:1])
    parser.add_argument("--sample", type=int, help="ask only so many of each folder, evenly spaced")
    parser.add_argument("--audit", action="store_true", help="give the audit's scores beside them")
    parser.add_argument("--replies", type=Path, help="a folder for the marked replies")
    arguments = parser.parse_args()
    judge = load_judge(arguments.judge)
    for folder in arguments.folders:
        print(folder.name, json.dumps(measure(judge, folder, arguments)), flush=True)


if __name__ == "__main__":
    main()
