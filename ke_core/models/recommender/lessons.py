"""What some dialogues teach a recommender in one forward pass."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from ke_core.models.recommender.history import LEFT, RIGHT, ROOT, SUM, Cue, History, Side, TextCodec, Tree, sides_of


class Stage(IntEnum):
    SHORTCUT = 0
    """The entity head alone, from the cues."""
    REVERSING = 1
    """The right-to-left decoder alone, on reversed replies."""
    JOINT = 2


@dataclass
class Lesson:
    trees: dict[int, Tree] = field(default_factory=lambda: {RIGHT: Tree(), LEFT: Tree()})
    labels: dict[int, list[tuple[int, int]]] = field(default_factory=lambda: {RIGHT: [], LEFT: []})
    """For each decoder, nodes with the tokens that they must predict."""
    cues: list[Cue] = field(default_factory=list)
    targets: list[list[int]] = field(default_factory=list)
    later: list[list[int]] = field(default_factory=list)
    summaries: list[int] = field(default_factory=list)
    """For each reply: its cue, the entities that it names, those named after it, and its [SUM] node."""

    def add_reply(self, history: History, turn: int) -> Cue:
        named = history.dialogue[turn].entities
        self.cues.append(history.cue(turn))
        self.targets.append(sorted(set(named)))
        self.later.append(history.named_later(turn) if named else [])
        return self.cues[-1]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.trees.values()))

    @property
    def size(self) -> int:
        """What the loss is a mean over."""
        return sum(map(len, self.labels.values())) or sum(map(len, self.targets))


@dataclass(frozen=True)
class Teacher:
    wording: TextCodec
    context: int
    backward_history_tokens: int

    def lesson(self, histories: Iterable[History], stage: Stage) -> Lesson:
        lesson = Lesson()
        for history in histories:
            [self._add_cues, self._add_reversed, self._add_whole][stage](lesson, history)
        return lesson

    def _add_cues(self, lesson: Lesson, history: History) -> None:
        for turn in history.replies:
            if history.dialogue[turn].entities:
                lesson.add_reply(history, turn)

    def _add_reversed(self, lesson: Lesson, history: History) -> None:
        tree, end = lesson.trees[LEFT], self.wording.end
        for turn in history.replies:
            tokens = [*history.texts[turn][::-1], end][: self.context]
            lesson.labels[LEFT] += enumerate(tokens, len(tree))
            tree.grow(ROOT, [end, *tokens[:-1]])

    def _add_whole(self, lesson: Lesson, history: History) -> None:
        tree, mark = lesson.trees[RIGHT], len(self.wording.reply_mark)
        for turn, end in history.plant(tree, history.replies, whole=True).items():
            cue, entities = lesson.add_reply(history, turn), history.dialogue[turn].entities
            room = self.context - tree.positions[end] - mark
            lesson.labels[RIGHT] += enumerate([*history.texts[turn], self.wording.end][:room], end + mark)
            lesson.summaries.append(tree.grow(end, [SUM]))
            for mention, entity in enumerate(entities):
                is_new = entity not in cue.mentioned
                if is_new and (sides := sides_of(history.dialogue[turn].pieces, mention, self.wording)):
                    backward_end = history.plant_reversed(lesson.trees[LEFT], turn, self.backward_history_tokens)
                    _add_hopskip(lesson, {RIGHT: end, LEFT: backward_end}, entity, sides)
                    break


def _add_hopskip(lesson: Lesson, ends: dict[int, int], entity: int, sides: dict[int, list[int]]) -> None:
    for direction, own in sides.items():
        side = Side(lesson.trees[direction], ends[direction], entity, direction)
        lesson.labels[direction] += [(side.advance(own[:at], sides[-direction]), token) for at, token in enumerate(own)]
