"""Real dialogues as tokens to learn from, among built-in questions for facts."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tokenizers import Tokenizer

from ke_core.models.imprint.english.alphabet import REPLY, USER, WORD_END
from ke_core.models.imprint.trained import quoting
from ke_core.models.imprint.trained.blueprint import Blueprint, Heard, Reading, Recording
from ke_core.models.imprint.trained.lessons import NO_WORD, Label, Lesson, Teacher, Token

FACT_SHARE, WORD_DROPOUT, VALUE_DROPOUT, MIN_PLAIN_USES = 0.25, 0.08, 0.4, 12


class RecordedTeacher(Teacher):
    def __init__(self, blueprint: Blueprint, tokenizer: Tokenizer, seed: int) -> None:
        super().__init__(blueprint, tokenizer, seed)
        self._tokenizer, self._recordings, self._facts_owed = tokenizer, self._shuffled(), 0.0
        uses = Counter(typed for talk in blueprint.recordings for turn in talk for _, typed, _ in turn.mentions)
        words = {typed: self._plain(typed) for typed, count in uses.items() if count >= MIN_PLAIN_USES}
        self._kept_words = {word for group in words.values() for word in group if None not in group}

    def lesson(self) -> Lesson:
        if self._facts_owed > 0 and not self._blueprint.has_own_kbs:
            lesson = super().lesson()
            self._facts_owed -= len(lesson.tokens) / FACT_SHARE
        else:
            lesson = self._recorded(next(self._recordings))
            self._facts_owed += len(lesson.tokens) / (1 - FACT_SHARE)
        return lesson

    def words_that_keep_their_sense(self, lessons: int) -> list[int]:
        return sorted(word for word in self._kept_words if word)

    def _shuffled(self) -> Iterator[Recording]:
        while True:
            yield from self._rng.sample(self._blueprint.recordings, len(self._blueprint.recordings))

    def _plain(self, typed: str) -> list[int | None]:
        words = typed.removesuffix(WORD_END).replace(" ", "Ġ").split(WORD_END)
        return list(map(self._tokenizer.token_to_id, words)) if len(words) <= 2 else [None]

    def _recorded(self, recording: Recording) -> Lesson:
        lesson, places = Lesson(), defaultdict[int, list[int]](list)
        self._in_names = self._rng.choice([0.02, 0.1, 0.3])
        for turn in recording[: 2 * self._blueprint.earlier_exchanges + 2]:
            lesson.tokens.append(Token(REPLY if turn.role == "assistant" else USER))
            if turn.reading:
                lesson.labels.append(self._label(turn.reading, len(lesson.tokens) - 1, places))
            if turn.role == "system":
                looks = (
                    quoting.look_of(place) for word in quoting.quoted_words(turn.texts[0]) for place in range(len(word))
                )
                lesson.tokens += [Token(self._tokenizer.token_to_id(look) or NO_WORD) for look in looks]
            else:
                self._hear(turn, lesson, places)
        del lesson.tokens[lesson.labels[-1].position + 1 :]
        return lesson

    def _hear(self, turn: Heard, lesson: Lesson, places: dict[int, list[int]]) -> None:
        for number, text in enumerate(turn.texts):
            for word in self._encode(f" a{' ' * (number == 0)}{text}".rstrip())[1:]:
                lesson.tokens.append(
                    self._stray()[1] if self._happens(WORD_DROPOUT) else self._piece(word, self._in_names)
                )
            for meaning, typed, features in turn.mentions[number : number + 1]:
                places[meaning].append(len(lesson.tokens))
                words = self._plain(typed)
                is_plain = self._kept_words.issuperset(words) and not self._happens(VALUE_DROPOUT)
                lesson.tokens.append(Token(words[-1] or NO_WORD if is_plain else NO_WORD, tuple(features)))

    def _label(self, reading: Reading, position: int, places: dict[int, list[int]]) -> Label:
        pointers = {pointer: [0] for pointer in self._blueprint.pointers}
        pointers |= {pointer: list(places[meaning]) for pointer, meaning in reading.pointers.items()}
        flags = {flag: flag in reading.flags for flag in self._blueprint.flags}
        return Label(position, reading.plans, flags, pointers, {}, reading.merits)
