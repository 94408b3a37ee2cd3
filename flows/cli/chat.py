"""`ke chat` and `ke explain`. They import only what answers, so that the first reply comes soon."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

from ke_core.base.dialogue import Turn, assistant, user
from ke_core.base.errors import InputError
from ke_core.models import model_folder
from ke_core.models.loading import responder_for
from tasks.tracking.models import locate_model


def chat(arguments: Namespace) -> None:
    folder = locate_model(arguments.model)
    manifest = model_folder.read_manifest(folder)
    if arguments.candidates and manifest.kind != "recommend":
        raise InputError(f"--candidates: {arguments.model} is not a recommender.")
    responder: Any = responder_for(folder, manifest.recipe.evaluate.max_reply_tokens)
    for history in _conversations(_typed_lines()):
        fitted = responder.fit(history) if arguments.candidates else []
        answer = responder.decoder.answer_next(fitted) if fitted else None
        history.append(assistant(answer.response if answer else responder.reply([history])[0]))
        print(history[-1]["content"], flush=True)
        if answer:
            names = "; ".join(responder.decoder.names[row] for row in answer.candidates)
            print(f"  trigger {answer.trigger:.2f}, type {answer.type}: {names}", file=sys.stderr)


def explain(arguments: Namespace) -> None:
    from ke_core.models.imprint.explaining import Explainer

    folder = locate_model(arguments.model)
    limit = model_folder.read_manifest(folder).recipe.evaluate.max_reply_tokens
    if not (explainer := Explainer(folder, responder_for(folder, limit))).is_compiled:
        raise InputError(f"{arguments.model}: only a compiled model has queries to show. See docs/queries.md.")
    for history in _conversations(arguments.texts or _typed_lines()):
        (explained,) = explainer.explain([history])
        history.append(assistant(explained.reply))
        unusable = f" -- could not use: {explained.unusable}" * bool(explained.unusable)
        print(f"{explained.reply}\n  {explained.sql or '-- no query'}{unusable}", flush=True)


def _conversations(lines: Iterable[str]) -> Iterator[list[Turn]]:
    """Each ends in a request, and the caller adds the reply."""
    history: list[Turn] = []
    for line in lines:
        if line.strip():
            history.append(user(line))
            yield history
        else:
            history.clear()
            print(flush=True)


def _typed_lines() -> Iterator[str]:
    prompt = "> " if sys.stdin.isatty() else ""
    if prompt:
        print("An empty line starts a new conversation. Ctrl-D ends.", file=sys.stderr)
    while True:
        try:
            yield input(prompt)
        except EOFError:
            return
