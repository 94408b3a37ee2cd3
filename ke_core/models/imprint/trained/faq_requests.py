"""An FAQ's questions, as they stand and in other words, among the requests about the other tables."""

import re
from collections import Counter
from functools import cached_property

from ke_core.base.english import COMMON_WORDS, plural, singular
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.trained import stock
from ke_core.models.imprint.trained.blueprint import Meaning, faq_plan
from ke_core.models.imprint.trained.conversation import Request
from ke_core.models.imprint.trained.requests import TableRequests

PLAIN = COMMON_WORDS | set("how does did much many long should could possible way your mine i'm it's what's".split())


class FaqRequests(TableRequests):
    def restart(self) -> None:
        super().restart()
        self._others = [table for table in self._blueprint.tables if table not in self._blueprint.faqs]
        self.table = self._rng.choice(self._others or [self.table])

    def _kinds(self) -> dict[str, float]:
        if self._was_faq():  # Nothing follows from an answer.
            self.last, self.subject, self.names, self.shown = Request("", Meaning("")), None, [], {}
        share = min(50, 8 + len(self._questions))
        return super()._kinds() | {"faq": share} if self._others else {"faq": 70, "off_subject": 25, "talk": 5}

    def _was_faq(self) -> bool:
        plans = (f"fact {self._blueprint.tables[table][0]}" for table in self._blueprint.faqs)
        return self.last.kind == "faq" or self.last.meaning.plan in plans

    @cached_property
    def _questions(self) -> list[tuple[str, str]]:
        return [(table, question) for table, questions in self._blueprint.faqs.items() for question in questions]

    @cached_property
    def _topics(self) -> list[set[str]]:
        """The words of each question, with those that mean the same."""
        return [{other for word in _telling(question) for other in _alike(word)} for _, question in self._questions]

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(word for topic in self._topics for word in topic)

    def _faq(self) -> Request:
        table, question = self._rng.choice(self._questions)
        if self._happens(0.12):  # It is then one token, as any name is.
            mark = self.mention(self._blueprint.name_features(table), is_name=True)
            (answer,) = self._blueprint.tables[table]
            return Request(mark, Meaning(f"fact {answer}", [f"ask {answer}"], {"name": mark}))
        return Request(self._reworded(question), Meaning(faq_plan(table, question)))

    def _reworded(self, question: str) -> str:
        telling = _telling(question)
        words = [grammar.as_text(word) for word in re.findall(r"[^\s?!.,]+", question.lower())]
        if telling and self._happens(0.4):
            # The rarest word stays, since it tells this question from the others.
            rarest = min(telling, key=lambda word: (self._uses[word], self._rng.random()))
            kept = [self._varied(word) for word in telling if word == rarest or self._happens(0.65)]
            kept = self._rng.sample(kept, len(kept)) if self._happens(0.3) else kept
            return self._draw(self._rng.choice(stock.read("faq")["frames"]), topic=" ".join(kept))
        text = " ".join(
            self._varied(word) if word in telling else word
            for word in words
            if word in telling or not self._happens(0.12)
        )
        for openings in stock.read("faq")["openings"]:
            if opening := next((opening for opening in openings if text.startswith(f"{opening} ")), None):
                return self._rng.choice(openings) + text.removeprefix(opening)
        return text or grammar.as_text(question)

    def _varied(self, word: str) -> str:
        word = self._rng.choice(_alike(word)) if self._happens(0.45) else word
        return self._rng.choice([singular(word), plural(word)]) if self._happens(0.1) else word

    def _foreign(self, line: str, **parts: str) -> str:
        text = super()._foreign(line, **parts)
        return "" if self._is_covered(text) else text

    def _off_subject(self) -> Request | None:
        """What the FAQ may answer is not taught to be declined. Its own frames are, about other things."""
        if self._happens(0.3):
            topic = " ".join(
                self._rng.choice(self._rng.choice(stock.read("faq")["alike"])) if self._happens(0.4) else self._word()
                for _ in range(self._rng.choice([1, 1, 2]))
            )
            request = Request(
                self._draw(self._rng.choice(stock.read("faq")["frames"]), topic=topic), Meaning("decline subject")
            )
        else:
            request = Request(self._draw("<off_subject>"), Meaning("decline subject"))
        return None if self._is_covered(request.text) else request

    def _is_covered(self, text: str) -> bool:
        return any(word in self._uses or singular(word) in self._uses for word in _telling(text))


def _telling(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]{2,}(?:'\w+)?", text.lower()) if word not in PLAIN]


def _alike(word: str) -> list[str]:
    return next((group for group in stock.read("faq")["alike"] if word in group or singular(word) in group), [word])
