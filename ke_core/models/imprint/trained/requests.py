"""Made-up requests to a KB of tables: those about named rows, and searches."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from ke_core.models.imprint.trained.blueprint import NAME, Meaning
from ke_core.models.imprint.trained.conversation import Condition, Request
from ke_core.models.imprint.trained.row_requests import RowRequests


class TableRequests(RowRequests):
    OPENINGS: ClassVar = {
        "fact": 20,
        "facts": 4,
        "check": 7,
        "about": 4,
        "compare": 6,
        "link": 5,
        "offer": 11,
        "list": 9,
        "count": 6,
        "best": 9,
        "missing_fact": 6,
        "missing_condition": 7,
        "off_subject": 4,
        "talk": 2,
        "example": 7,
    }
    FOLLOW_UPS: ClassVar = {
        "fact_of_it": 60,
        "other_name": 30,
        "first_one": 40,
        "another": 40,
        "alike": 35,
        "refine": 50,
        "rephrase": 35,
        "example_goes_on": 200,
    }

    def _search(self, plan: str, text: str, conditions: list[Condition], flags: Iterable[str] = ()) -> Request | None:
        if "\0" in text:  # The wording needs a part that these conditions do not have.
            return None
        pointers = {pointer: mark for condition in conditions for pointer, mark in condition.pointers.items()}
        every_flag = [*flags, *(flag for condition in conditions for flag in condition.flags)]
        return Request(text, Meaning(f"{plan} {self.table}", every_flag, pointers), conditions)

    def _worded_search(self, plan: str, conditions: list[Condition]) -> Request | None:
        line = self._rng.choice(self._blueprint.rules[plan])
        if "{after}" in line and "{plain}" not in line:
            text = self._draw(line, after=" ".join(condition.after for condition in conditions) or "\0")
        else:
            text = self._draw(line, **self._phrases(conditions, plan == "count"))
        return self._search(plan, text, conditions)

    def _offer(self) -> Request | None:
        conditions = self._conditions([1, 1, 1, 1, 2, 2, 2, 2, 3, 3] + [0] * self._happens(0.3))
        if conditions and conditions[-1].how and self._happens(0.12):
            line = self._blueprint.rules["which_one"][len(conditions) == 1 and self._happens(0.5)]
            text = self._draw(line, how=conditions[-1].how, **self._phrases(conditions[:-1]))
            return self._search("offer", text, conditions)
        return self._worded_search("offer", conditions)

    def _list(self) -> Request | None:
        request = self._worded_search("list", self._conditions([0, 1, 1, 1, 1, 1, 2, 2, 2, 3]))
        return request and replace(
            request, text=request.text + self._draw("(?|,|.) <whole_list>") * self._happens(0.08)
        )

    def _count(self) -> Request | None:
        request = self._worded_search("count", self._conditions([0, 1, 1, 1, 1, 2, 2]))
        chance = 0.08 if request and request.conditions else 0.4
        return request and replace(request, text=request.text + self._draw(" <in_all>") * self._happens(chance))

    def _extreme(self) -> tuple[int, str, str, str] | None:
        """A column, its flag, and words before a noun and after "which one"."""
        if not (column := self._column(where=lambda column: self._blueprint.columns[column].is_ordered)):
            return None
        end, does = self._rng.choice([("lowest", "does_least"), ("highest", "does_most")])
        adjective = self._of(column, end) if self._happens(0.8) else ""
        general = self._draw(f"the <{end}> {{label}}", label=self._label(column))
        predicates = [f"has {general}", adjective and self._draw(f"is (the|) {adjective}"), self._of(column, does)]
        return (
            column,
            f"{end} {column}",
            adjective or f"\1 with {general}",
            self._rng.choice(list(filter(None, predicates))),
        )

    def _best(self) -> Request | None:
        if not (extreme := self._extreme()):
            return None
        column, flag, adjective, most = extreme
        conditions = self._conditions([0, 0, 1, 1, 1, 1, 2], without=column)
        phrases = self._phrases(conditions, is_vague=True)
        best = phrases["bare"]() + adjective[1:] if adjective[0] == "\1" else f"{adjective} {phrases['bare']()}"
        line = "<best>" if self._happens(0.65) else "<best_last>"
        return self._search("best", self._draw(line, best=best, most=most, **phrases), conditions, [flag])

    def _missing_condition(self) -> Request | None:
        conditions = self._conditions([0, 0, 1, 1, 2])
        if self._happens(0.12):
            best = self._foreign("<missing_best>")
            text = self._draw("<best>", best=f"{best} {self._phrases(conditions)['bare']()}")
            return Request(text, Meaning("decline fact")) if best else None
        word = self._foreign("(<missing_value>|<missing_value>|{word})")
        column = self._column(where=lambda column: self._kind(column) in ("category", "list"))
        if column and self._happens(0.45):
            condition = self._equal(column)
            mark = condition.pointers[f"want {column}"]
            # Two values of one column cannot be searched together.
            value = self._draw(f"{mark} (or|and) {self.value(column)}") if self._happens(0.15) else word
            parts = {part: getattr(condition, part).replace(mark, value) for part in ("after", "before", "how")}
            unusable = Condition(column, {}, [], **parts)
        else:
            unusable = Condition(NAME, {}, [], self._foreign("<missing_after>"), word * self._happens(0.7))
        conditions.insert(self._rng.randint(0, len(conditions)), unusable)
        request = self._worded_search(self._rng.choice(["offer", "offer", "list", "count"]), conditions)
        return (request and word and unusable.after and Request(request.text, Meaning("decline search"))) or None

    # Requests that lean on the earlier ones.

    def _another(self) -> Request | None:
        if self.last.kind not in ("offer", "another", "best", "list") or not self.names:
            return None
        return self._search("another", self._draw("<another>"), self.last.conditions)

    def _alike(self) -> Request | None:
        columns = [column for column in self.shown if self._kind(column) == "category"]
        if self.last.kind not in ("fact", "about") or not columns or not self.subject:
            return None
        column = self._rng.choice(columns)
        same = (self._of(column, "same") if self._happens(0.4) else "") or self._draw(
            "<same>", label=self._label(column)
        )
        line = "<alike>" if len(self.shown) == 1 else "(anything else|another one|any others|something else) {same}"
        condition = Condition(column, {f"want {column}": self.shown[column]}, [], "")
        return self._search("another", self._draw(line, same=same), [condition])

    def _refine(self) -> Request | None:
        if self.last.kind not in ("offer", "another", "list", "count", "best"):
            return None
        if not (new := self._conditions([1], kept=self.last.conditions)) or not new[0].after:
            return None
        kept = [condition for condition in self.last.conditions if condition.column != new[0].column]
        words = self._rng.choice(
            list(filter(None, [new[0].after, new[0].how, new[0].before and self._draw(f"(a|) {new[0].before} (one|)")]))
        )
        order = [flag for flag in self.last.meaning.flags if flag.startswith(("lowest", "highest"))]
        plan = "offer" if self.last.kind == "another" else self.last.kind
        return self._search(plan, self._draw("<refine>", after=words), kept + new, order)

    def _rephrase(self) -> Request | None:
        """Another question about the rows of the last search."""
        if self.last.kind not in ("offer", "another", "list", "count") or not self.last.conditions:
            return None
        plan = self._rng.choice(["best", "best", "count", "list", "offer"])
        if plan != "best":
            return (
                self._search(plan, self._draw(f"<refine_{plan}>"), self.last.conditions)
                if plan != self.last.kind
                else None
            )
        if not (extreme := self._extreme()):
            return None
        column, flag, adjective, most = extreme
        best = f"one {adjective[1:]}" if adjective[0] == "\1" else self._draw(f"{adjective} (one|)")
        text = self._draw("<refine_best>", best=best, most=most)
        if (how := self._of(column, "less" if flag.startswith("lowest") else "more")) and self._happens(0.3):
            text = self._draw(f"(anything|something|got anything|is there one|do you have one) {how}")
        return self._search("best", text, self.last.conditions, [flag])
