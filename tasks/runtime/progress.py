"""Progress in the Prefect UI."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.runtime import deployment

from ke_core.lm.job import Report

EVERY_SECONDS = 5
LOGGED_PARTS = 10
STEPS = {
    "read": "Reading the files",
    "read_next": "Reading the KB",
    "delex": "Turning the examples into templates",
    "relex": "Filling the templates from the KB",
    "relex_changes": "Writing dialogues about the changes",
    "write_recorded_lessons": "Explaining the corpus's replies by its rows",
    "train_reader": "Teaching the reader the corpus's dialogues",
    "compile_kb": "Writing the rows into the weights",
    "compile_corpus": "Writing the rows into the weights",
    "train": "Fine-tuning",
    "finetune": "Fine-tuning further",
    "train_recommender": "Training the recommender",
    "train_reranker": "Learning to rank the catalogue",
    "answer": "Answering the held-out dialogues",
    "answer_split": "Answering the held-out dialogues",
    "answer_with_own_rows": "Answering each dialogue from its own KB",
    "audit": "Asking the model what it knows",
    "audit_update": "Asking the new version what it knows",
    "check_cells": "Reading every fact back from the weights",
    "publish": "Registering the model",
}
"""Those that take long enough to be worth a line."""


def announce(step: str) -> None:
    if step in STEPS:
        logging.getLogger("ke_core.steps").info("%s", STEPS[step])


class LiveProgress:
    def __init__(self, label: str) -> None:
        self._label, self._shown_at, self._logged_part = label, -math.inf, -1
        self._artifact: Any = None

    def show(self, done: float, total: float) -> None:
        if done < total and time.monotonic() - self._shown_at < EVERY_SECONDS:
            return
        percent, text = round(100 * done / total, 1), f"{self._label}: {done:,.0f} of {total:,.0f}"
        with suppress(httpx.HTTPError):  # Work goes on without its progress bar.
            if self._artifact:
                update_progress_artifact(self._artifact, percent, text)
            else:
                self._artifact = create_progress_artifact(percent, description=text)
        self._shown_at = time.monotonic()
        if deployment.id and (part := int(LOGGED_PARTS * done / total)) > self._logged_part:  # A terminal has a bar.
            self._logged_part = part
            get_run_logger().info("%s", text)


def with_progress(on_report: Callable[[Report], None]) -> Callable[[Report], None]:
    progress = LiveProgress("Training steps")

    def show(report: Report) -> None:
        on_report(report)
        progress.show(report["step"], report["steps"])

    return show
