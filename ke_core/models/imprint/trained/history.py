"""The earlier replies of a made-up conversation."""

import random

import regex

from ke_core.base.english import listed
from ke_core.models.imprint.lessons import grammar
from ke_core.models.imprint.trained.blueprint import NAME, Blueprint, Meaning, Step
from ke_core.models.imprint.trained.conversation import Conversation, Request


class Replier:
    """Walks a reply's places as the model would, with chance in place of a KB."""

    def __init__(self, blueprint: Blueprint, talk: Conversation, request: Request, rng: random.Random) -> None:
        self._blueprint, self._talk, self._rng = blueprint, talk, rng
        self._meaning: Meaning = request.meaning
        pointers = self._meaning.pointers
        self._true = {*self._meaning.flags, *pointers}
        self._true |= {f"avoid {condition.column}" for condition in request.conditions if "avoid" in condition.pointers}
        self._true |= {f"is {rng.choice(['yes', 'no'])} {column}" for column in blueprint.facts}
        if "loose" in self._true:
            self._true = self._true - {"name"} | ({"far"} if rng.random() < 0.35 else set())
        self._row = ""
        self._neighbours: list[str] = []
        self._named: list[str] = []
        self._shown: dict[int, str] = {}

    def reply(self) -> str:
        text, steps = "", self._blueprint.plans[self._meaning.plan]
        while steps:
            step = next(filter(self._can_take, steps))
            place = self._blueprint.places[step.place]
            filling = None if place.slot is None else self._filling(place.slot, place.gates)
            text += grammar.as_text(step.text) + (filling or "")
            steps = place.otherwise if filling is None else place.then
        talk = self._talk
        talk.names += self._named
        if self._named or not self._meaning.plan.startswith(("talk", "decline")):
            talk.subject, talk.shown = (
                self._named[-1] if len(set(self._named)) == 1 or self._neighbours else None,
                self._shown,
            )
        elif (name := self._meaning.pointers.get("name")) and talk.mentions[name].is_name:
            talk.subject, talk.shown = name if talk.mentions[name].features else None, {}
        return text

    def _can_take(self, step: Step) -> bool:
        return all((condition in self._true) == truth for condition, truth in step.needs.items())

    def _filling(self, number: int, gates: list[str]) -> str | None:
        slot, talk, pointers = self._blueprint.slots[number], self._talk, self._meaning.pointers
        if slot.what == "row":
            return self._find(gates)
        if slot.what == "edges":
            self._row = self._neighbours[0] if self._neighbours else self._row
            is_found = self._rng.random() < 0.85
            self._neighbours = [talk.name() for _ in range(self._rng.choice([1, 1, 1, 2, 3, 5]) * is_found)]
            return "" if is_found else None
        if slot.what == "value" and slot.column != NAME and self._neighbours:
            self._shown = {slot.column: self._neighbours[0]} if len(self._neighbours) == 1 else {}
            return listed(self._neighbours)
        if slot.what == "number":
            sides = ("over", "at least") if "lo" in gates else ("under", "at most")
            return next(pointers[side] for side in sides if side in pointers)
        if slot.what == "answer":
            return talk.mention()
        if slot.what == "count":
            return f"There are {talk.number()}"
        if slot.what == "result":
            return regex.sub(r"{[^}]*}", lambda _: talk.number(), slot.derivations[0].reply)
        if slot.what == "value" and slot.column == NAME:
            self._named.append(self._row)
            return self._row
        if slot.what == "value":
            is_words = self._blueprint.columns[slot.column].kind in ("text", "yes_no")
            is_wanted = not self._meaning.plan.startswith("fact") and pointers.get(f"want {slot.column}")
            self._shown[slot.column] = is_wanted or (talk.mention() if is_words else talk.value(slot.column))
            return "a " * ("a" in slot.forms) + self._shown[slot.column]
        return ""

    def _find(self, gates: list[str]) -> str | None:
        if "by name" in gates:
            pointer = "second" if "second name" in gates else "name"
            row = list(self._shown.values())[-1] if "last name" in gates else self._meaning.pointers[pointer]
            if not self._talk.mentions[row].features:
                return None
        elif "by letters" in gates:
            row = self._talk.name()
        elif self._rng.random() < _chance_of_none(gates):
            return None
        else:
            row = self._row if "last name" in gates else self._talk.name()
        self._row = row
        return ""


def _chance_of_none(gates: list[str]) -> float:
    if "roughly" in gates and not any(gate.startswith(("lowest", "highest")) for gate in gates):
        return 1
    return 0.4 if "unsaid" in gates or "last name" in gates else 0.15
