"""Putting customers' questions to a model, and the scores `answer_accuracy`, `wrong_rate` and `false_rate`."""

from collections.abc import Iterator, Sequence

import polars as pl

from ke_core.audit.customers import make_questions
from ke_core.audit.marking import Mark, Marker
from ke_core.audit.own_questions import OWN, read_own_questions
from ke_core.audit.question import Question, fitting
from ke_core.audit.recall import Earlier, Reply, mark_scores
from ke_core.base.dialogue import Turn, assistant, user
from ke_core.base.settings import EvaluateSettings
from ke_core.kb.tables import Tables
from ke_core.metrics.score import Score

SCHEMA = pl.Schema(
    dict.fromkeys(["kind", "question", "reply", "expected"], pl.String())
    | dict.fromkeys(["right", "false", "wrong"], pl.Boolean())
)
MAX_SHOWN, GAP = 5, " ⏎ "


def ask_as_customers(
    kb: Tables,
    reply: Reply,
    declines: Sequence[str],
    settings: EvaluateSettings,
    seed: int,
    earlier: Earlier | None = None,
) -> pl.DataFrame:
    questions = read_own_questions(settings.questions) if settings.questions else []
    questions += make_questions(kb, settings.questions_per_kind, settings.split, seed)
    marker = Marker(kb, declines)
    kept = [_still_right(question, earlier or {}, marker) for question in questions]
    due = [question for question, own in zip(questions, kept, strict=True) if not own]
    fresh, rows = iter(converse(due, reply)), []
    for question, own in zip(questions, kept, strict=True):
        replies, mark = own or ((replies := next(fresh)), marker.mark(question, replies))
        rows.append((question.kind, _as_text(question.turns, replies), replies[-1], _expected(question, kb), *mark))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _still_right(question: Question, earlier: Earlier, marker: Marker) -> tuple[list[str], Mark] | None:
    """The owner's questions are always asked again."""
    replies: list[str] = []
    for count in range(1, len(question.turns) + 1):
        if question.kind == OWN or not (text := earlier.get(_as_text(question.turns[:count], replies))):
            return None
        replies.append(text)
    mark, is_outdated = marker.mark(question, replies), any(marker.mark(question, [one]).false for one in replies[:-1])
    return (replies, mark) if mark.right and not is_outdated else None


def _as_text(turns: Sequence[str], replies: Sequence[str]) -> str:
    """A conversation, up to its last reply."""
    return "".join(f"{turn}{GAP}{reply}{GAP}" for turn, reply in zip(turns[:-1], replies, strict=False)) + turns[-1]


def replies_in(table: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Each reply in a table of the audit, after what had been said before it."""
    for question, reply in table.select("question", "reply").iter_rows():
        texts = [*question.split(GAP), reply]
        yield from ((GAP.join(texts[:place]), texts[place]) for place in range(1, len(texts), 2))


def converse(questions: Sequence[Question], reply: Reply) -> list[list[str]]:
    """Each later turn follows the model's own earlier replies."""
    histories: list[list[Turn]] = [[] for _ in questions]
    for turn in range(max((len(question.turns) for question in questions), default=0)):
        going = [
            (history, question)
            for history, question in zip(histories, questions, strict=True)
            if turn < len(question.turns)
        ]
        for history, question in going:
            history.append(user(question.turns[turn]))
        for (history, _), text in zip(
            going, reply([history for history, _ in going], "Asking as a customer"), strict=True
        ):
            history.append(assistant(text))
    return [[turn["content"] for turn in history[1::2]] for history in histories]


def answer_scores(answers: pl.DataFrame, settings: EvaluateSettings) -> list[Score]:
    """The owner's questions have a score of their own, since their answers may go out of date."""
    ours = answers.filter(pl.col("kind") != OWN)
    marks = {
        "answer_accuracy": list(ours["right"]),
        "wrong_rate": list(ours["wrong"]),
        "false_rate": list(ours["false"]),
    }
    marks |= {
        f"answer_accuracy.{kind}": list(rows["right"])
        for (kind,), rows in answers.group_by("kind", maintain_order=True)
    }
    return mark_scores(marks, settings)


def _expected(question: Question, kb: Tables) -> str:
    if question.wants == "count":
        return str(fitting(kb[question.table], question.conditions).sum())
    if question.cells:
        rows = kb[question.table].by_name
        names = rows[kb[question.table].name_column]
        return "; ".join(
            f"{name}: {rows.filter(names == name)[column][0]}" for name, column in question.cells[:MAX_SHOWN]
        )
    choices = [" + ".join(texts) for texts in question.any_of] or question.names
    shown = (", " if question.wants == "rows" else " or ").join(choices[:MAX_SHOWN]) + " …" * (len(choices) > MAX_SHOWN)
    return shown or "(none, or a refusal)"
