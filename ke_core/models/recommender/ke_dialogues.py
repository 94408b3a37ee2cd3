"""KE dialogues for a recommender: a customer asks by the catalogue's values, and is offered an entity that has them."""

import random
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ke_core.base.english import plural, singular
from ke_core.base.mentions import Value
from ke_core.models.recommender.facts import TYPE_HEADERS, Facts
from ke_core.models.recommender.linking import Linked, Utterance

WORDINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
ENTITY = "@"
MAX_OFFERS = 3


class Customers:
    def __init__(self, names: Sequence[str], types: Sequence[str], texts: Sequence[str], seed: int) -> None:
        self._types, self._chance = types, random.Random(seed)
        self._values = [
            [Value(label, value) for label, values in cells.items() if label not in TYPE_HEADERS for value in values]
            for cells in Facts(names, texts).cells
        ]
        self._holders: dict[tuple[str, Value | None], list[int]] = defaultdict(list)
        for row, values in enumerate(self._values):
            for value in [None, *values]:
                self._holders[types[row], value].append(row)

    def dialogue(self) -> Linked:
        chance, turns = self._chance, list[Utterance]()
        first = chance.randrange(len(self._types))
        for asked, answered, share in [("greeting", "welcome", 0.3), ("vague", "what_kind", 0.3)]:
            if chance.random() < share:
                turns += self._exchange(asked, answered, first)
        entity, wanted = first, None
        for _ in range(chance.randint(1, MAX_OFFERS)):
            named = {row for turn in turns for row in turn.entities}
            other = self._another(entity, wanted, named) if named and chance.random() < 0.5 else None
            if other is None:
                entity = chance.randrange(len(self._types)) if named else first
                if entity in named:
                    break
                request, wanted = self._request(entity, named)
            else:
                request, entity = self._say("another", entity), other
            turns += [request, self._say("offer", entity, [entity], is_reply=True)]
            if chance.random() < 0.3:
                turns += self._exchange("question", "answer", entity)
        return turns + self._exchange("thanks", "farewell", entity) * (chance.random() < 0.6)

    def _request(self, entity: int, named: set[int]) -> tuple[Utterance, Value | None]:
        """With the value that a further offer should have too."""
        chance, values = self._chance, self._values[entity]
        if not values:
            return self._say("anything", entity), None
        wanted, *further = chance.sample(values, min(len(values), 2))
        kind = chance.choice(["one", "one", "two", "like", "like", "without"])
        rival = self._another(entity, wanted, named | {entity})
        lacking = [] if rival is None else [value for value in self._values[rival] if value not in values]
        if kind == "like" and rival is not None:
            return self._say("like", entity, [rival]), wanted
        if kind == "without" and lacking:
            return self._say("without", entity, values=[wanted, chance.choice(lacking)]), wanted
        both = [wanted, *further] if kind == "two" else [wanted]
        return self._say("two" if both[1:] else "one", entity, values=both), wanted

    def _another(self, entity: int, value: Value | None, named: set[int]) -> int | None:
        holders = self._holders[self._types[entity], value]
        return next((row for row in self._chance.sample(holders, min(len(holders), 8)) if row not in named), None)

    def _exchange(self, asked: str, answered: str, entity: int) -> list[Utterance]:
        values = self._chance.choices(self._values[entity] or [Value("name", "")])
        return [self._say(asked, entity, values=values), self._say(answered, entity, is_reply=True)]

    def _say(
        self, act: str, about: int, entities: Sequence[int] = (), values: Sequence[Value] = (), is_reply: bool = False
    ) -> Utterance:
        kind = singular(self._types[about].replace("_", " ").lower())
        slots = {"type": kind, "types": plural(kind)}
        for name, value in zip(["value", "other"], values, strict=False):
            slots |= {name: value.text, f"{name}_label": value.column}
        pieces = [piece.format(**slots) for piece in self._chance.choice(WORDINGS[act]).split(ENTITY)]
        return Utterance(is_reply, pieces, list(entities))
