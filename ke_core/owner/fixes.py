"""The owner's fixes: what some words mean, and what a question's answer is. Every later version has them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import StringConstraints, TypeAdapter, model_validator

from ke_core.audit.own_questions import OWN
from ke_core.audit.question import Question
from ke_core.base.settings import TO_A_PERSON, OwnWords, Recipe, Settings
from ke_core.kb.kb import KB
from ke_core.kb.table import PART
from ke_core.kb.tables import Tables
from ke_core.owner.files import folder_of, read_yaml, write_yaml

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]
COMMENT = f"""Each has `words` and what each `means`, or a `question` and its `answer`.
# An answer may be a question of the FAQ, or "{TO_A_PERSON}".
# `ke update NAME` takes in what you change here."""


class Fix(Settings):
    words: Text = ""
    means: Text = ""
    """A column's label, a value, or a row's name."""
    question: Text = ""
    """Beside `words`, only the audit asks it, and it enters no model."""
    answer: Text = ""
    withdrawn: bool = False
    """The version that brought it was rolled back."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        has_words, has_an_answer = bool(self.words and self.means), bool(self.question and self.answer)
        if not ((has_words and not self.answer) or (has_an_answer and not self.words + self.means)):
            raise ValueError("give words and what they mean, or a question and its answer")
        if not any(map(str.isalnum, self.words or self.question)):
            raise ValueError("punctuation alone is no question, and means nothing")
        return self

    def is_in(self, words: OwnWords) -> bool:
        if self.words:
            return words.fixed_words.get(self.words) == self.means
        return words.fixed_answers.get(self.question) == self.answer


FIXES = TypeAdapter(list[Fix])


def file_of(model: str) -> Path:
    return folder_of(model) / "fixes.yaml"


def read_fixes(model: str) -> list[Fix]:
    return read_yaml(file_of(model), FIXES, [])


def write_fixes(model: str, fixes: Sequence[Fix]) -> None:
    write_yaml(file_of(model), [fix.model_dump(exclude_defaults=True) for fix in fixes], COMMENT)


def with_fixes(recipe: Recipe, fixes: Sequence[Fix]) -> Recipe:
    live = [fix for fix in fixes if not fix.withdrawn]
    fields = {
        "fixed_words": {fix.words: fix.means for fix in live if fix.words},
        "fixed_answers": {fix.question: fix.answer for fix in live if fix.answer},
    }
    return recipe.model_copy(update={"imprint": recipe.imprint.model_copy(update=fields)})


def follow_rollback(model: str, left: OwnWords, restored: OwnWords) -> None:
    """Otherwise the next update would bring back the fix that was the reason for the rollback."""
    if fixes := read_fixes(model):
        states = (not fix.is_in(restored) and (fix.withdrawn or fix.is_in(left)) for fix in fixes)
        write_fixes(
            model, [fix.model_copy(update={"withdrawn": state}) for fix, state in zip(fixes, states, strict=True)]
        )


def meanings_in(kb: KB) -> dict[str, str]:
    """All that words can be given as their meaning, each with what it is."""
    found = {name: "row" for table in kb if not table.is_faq for name in table.values(table.name_column)}
    for table in (table for table in kb if not table.is_faq):
        for column, label in table.labels.items():
            if table.kind(column) in ("category", "list"):
                found |= dict.fromkeys(table.values(column + PART * (table.kind(column) == "list")), label)
    columns = [label for table in kb if not table.is_faq for label in table.labels.values()]
    return dict.fromkeys(columns, "column") | {text: what for text, what in found.items() if text not in columns}


def faq_of(kb: KB) -> dict[str, str]:
    tables = (table for table in kb if table.is_faq) if isinstance(kb, Tables) else ()
    return {question: answer for table in tables for question, _, answer in table.facts.iter_rows()}


def questions_of(fixes: Sequence[Fix], kb: KB, person: str) -> list[Question]:
    """A right reply has the answer, or speaks of what the words mean. `person` is how a hand-over begins."""
    answers, questions = faq_of(kb) | {TO_A_PERSON: person}, []
    for fix in (fix for fix in fixes if not fix.withdrawn):
        # A reply may give a column by its verb, as "allows dogs" is of "dogs allowed".
        names = [table.values(table.name_column)[0] for table in kb if fix.means in table.labels.values()]
        is_a_column = bool(names)
        any_of = [[answers.get(fix.answer, fix.answer)]] if fix.answer else [["."]] if is_a_column else [[fix.means]]
        asked = fix.question or (f"{fix.words} of {names[0]}" if is_a_column else fix.words)
        none_of = [] if fix.answer else ["Sorry", f"can't check {fix.words}", "I can search by"]
        questions.append(Question(OWN, [asked], "words", any_of=any_of, none_of=none_of))
    return questions
