"""Made-up requests to a graph: for a node's neighbours, by one edge or by two."""

from typing import ClassVar

from ke_core.models.imprint.trained.blueprint import Meaning
from ke_core.models.imprint.trained.conversation import Conversation, Request, joined


class GraphRequests(Conversation):
    OPENINGS: ClassVar = {
        "edge": 55,
        "path": 14,
        "about": 4,
        "missing_fact": 6,
        "off_subject": 4,
        "talk": 2,
        "example": 12,
    }
    FOLLOW_UPS: ClassVar = {"edge_of_it": 90, "other_name": 25, "example_goes_on": 200}

    def _edge(self) -> Request | None:
        return self._about_a_row(self._question)

    def _question(self, name: str) -> Request:
        role = self._rng.randrange(len(self._blueprint.roles))
        rules = self._blueprint.roles[role].rules
        text = self._draw(self._rng.choice(rules["asks"]), name=name, label=rules["label"][0])
        return Request(text, Meaning(f"edge {role}"))

    def _path(self) -> Request | None:
        if not self._blueprint.follows_paths:
            return None
        (name, named), first = self._typed_name(), self._rng.randrange(len(self._blueprint.roles))
        rules = self._blueprint.roles[first].rules
        second = self._question(self._draw(self._rng.choice(rules["neighbour"]), name=name, label=rules["label"][0]))
        return joined(
            Request(second.text, Meaning(f"edge {first}", [second.meaning.plan.replace("edge", "then")])), named
        )

    def _edge_of_it(self) -> Request | None:
        if not self.subject:
            return None
        return joined(self._question(self._draw("(<it>|they|them|there)")), Meaning("", [], self._meant_by_it()))
