"""A decoder's reply, held to the catalogue: its own words may claim nothing, and the facts come from cells."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from ke_core.base.english import SENTENCE_GAP, singular
from ke_core.base.mentions import words
from ke_core.models.recommender.facts import Facts
from ke_core.models.recommender.linking import Linked, Utterance

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
HARMLESS = frozenset(WORDS["harmless"].split())
NAME = "\0"
OWN_PAST = re.compile(
    r"(?i)\bi\b(?!\W*(?:also |highly )?(?:d|ll|would|will|can|think|hope|a?m glad|a?m happy|recommend|suggest|help)\b)"
)
IS_A_QUESTION = re.compile(r"(?i)(?:(?:how|what) about|(?:have|do|would|did) you)\b")
WANTS_ANOTHER = re.compile(r"(?i)\b(?:recommend|suggest|similar|such as|else|other|(?<!it )(?<!that one )like\b)")
ASKS = re.compile(r"(?i)\?|^\W*(?:who|what|when|where|how|is|was|does|did|tell me)\b")
POINTS_BACK = re.compile(r"(?i)\b(?:it|its|that one|this one|(?:is|was|about|in|of|['’]s) (?:that|this))\b")


class Grounding:
    def __init__(self, facts: Facts, types: Sequence[str]) -> None:
        self._facts, self._types = facts, types
        self._of_type = {kind: words_for(kind) for kind in set(types)}

    def offer(self, reply: str, entities: Sequence[int], history: Linked, wished: Sequence[str] = ()) -> str:
        """The sentences that name the entities and claim nothing, and a fact about what was `wished` for."""
        names = [self._facts.names[entity] for entity in entities]
        for name in names:
            reply = reply.replace(name, NAME, 1)
        kept = [text for text in SENTENCE_GAP.split(reply) if all(self._is_safe(text, row) for row in entities)]
        text = " ".join(map(_tidied, kept))
        if text.count(NAME) != len(names) or not all(words(sentence) for sentence in kept):
            text = f"How about {' or '.join(NAME * len(names))}?"
        for name in names:
            text = text.replace(NAME, name, 1)
        said = wished[:1] or [piece for turn in history if not turn.is_reply for piece in turn.pieces]
        return text if entities[1:] else f"{text} {self._facts.reason(entities[0], ' '.join(said))}".strip()

    def remark(self, reply: str, history: Linked) -> str:
        """A reply that offers nothing may ask anything. A question about an entity gets its cells."""
        asked = " ".join(history[-1].pieces) if history else ""
        latest = next((turn.entities[-1] for turn in reversed(history) if turn.entities), None)
        is_about_one = ASKS.search(asked) and not WANTS_ANOTHER.search(asked)
        if latest is not None and is_about_one and (history[-1].entities or POINTS_BACK.search(asked)):
            return self._facts.answer(latest, asked)
        sentences = SENTENCE_GAP.split(reply)
        kept = [text for text in sentences if text.endswith("?") or self._is_safe(text, latest)]
        return " ".join(map(_tidied, kept)) or WORDS["unanswered" if is_about_one else "prompt"]

    def _is_safe(self, sentence: str, entity: int | None) -> bool:
        allowed = set() if entity is None else self._of_type[self._types[entity]]
        own = set(words(sentence)) - HARMLESS
        return bool(words(sentence) or NAME in sentence) and own <= allowed and not OWN_PAST.search(sentence)


def is_about_the_last(turn: Utterance) -> bool:
    text = " ".join(turn.pieces)
    return bool(ASKS.search(text) and POINTS_BACK.search(text) and not WANTS_ANOTHER.search(text))


def words_for(kind: str) -> set[str]:
    """One watches a film, and listens to a song."""
    own = set(map(singular, words(kind)))
    fitting = (group["words"].split() for group in WORDS["kinds"] if own.intersection(group["types"].split()))
    return own.union(*fitting)


def _tidied(sentence: str) -> str:
    sentence = re.sub(r" +(?=[.,!?])|^[\s.,!?]+", "", sentence)
    if IS_A_QUESTION.match(sentence):
        sentence = f"{sentence.rstrip('.!?')}?"
    return sentence[:1].upper() + sentence[1:] + "." * (sentence[-1:] not in ".!?")
