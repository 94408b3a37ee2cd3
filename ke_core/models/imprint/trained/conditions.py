"""The conditions of a made-up search, and the words for the rows that meet them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ke_core.base.english import plural
from ke_core.models.imprint.trained.blueprint import BOUNDS, Meaning
from ke_core.models.imprint.trained.conversation import Condition, Conversation

DATE_BOUNDS = {
    "under": "(before|earlier than|prior to|older than|pre) {number}",
    "at most": "((by|up to|until|no later than) {number}|{number} or (earlier|before))",
    "over": "(after|later than|newer than|post) {number}",
    "at least": "((since|no earlier than) {number}|{number} (or later|onwards|or after))",
}
WEIGHT_AS_A_CONDITION = {"category": 3, "list": 3, "yes_no": 3, "amount": 2.5, "date": 2, "code": 0.5, "text": 0}


class Conditions(Conversation):
    def _typed_number(self, column: int, mark: str) -> str:
        return self._of(column, "number", number=mark) or mark

    def _typed_value(self, column: int) -> tuple[Meaning, str]:
        if "has_days" in self._rules(column) and self._happens(0.7):  # A year stands for all of its days.
            year = self.number(column)
            return Meaning("", [f"range {column}"], {"at least": year, "at most": year}), year
        is_number = self._kind(column) == "amount" and self._happens(0.5)
        mark = self.number(column) if is_number else self.value(column)
        return Meaning("", [], {f"want {column}": mark}), self._typed_number(column, mark) if is_number else mark

    def _equal(self, column: int) -> Condition:
        other = self._column(where=lambda other: other != column and self._blueprint.columns[other].can_be_avoided)
        if other and self._blueprint.columns[column].can_be_avoided and self._happens(0.05):
            # Only the label says that it is this column's value.
            mark = self.mention([other, self._blueprint.elsewhere_feature])
            after = self._draw("<with_value>", label=self._of(column, "label"), value=mark)
            return Condition(column, {f"want {column}": mark}, [], after)
        meaning, value = self._typed_value(column)
        how, before = (self._of(column, rule, value=value) for rule in ("is", "before"))
        afters = [
            self._draw("<with_value>", label=self._label(column), value=value),
            self._of(column, "after", value=value),
        ]
        if self._kind(column) == "list":
            afters += [self._draw("<with_part>", value=value)] * 3
            before = value if self._happens(0.4) else ""
        elif how:
            is_bare = how.strip().startswith((value, "a ", "an ", "one "))
            afters += [self._draw("<being>", value=how)] if is_bare else [how] * 4
        after = self._rng.choice(list(filter(None, afters)))
        return Condition(column, meaning.pointers, meaning.flags, after, before, how)

    def _unequal(self, column: int) -> Condition:
        value = self.value(column)
        labelled = self._draw("<with_value>", label=self._label(column), value=value)
        how = self._rng.choices([self._of(column, "is", value=value) or labelled, labelled, value], [5, 2, 3])[0]
        line = "<without_part>" if self._kind(column) == "list" else "<without_value>"
        before = self._draw("{value}-free" if self._kind(column) == "list" else "non-{value}", value=value)
        return Condition(
            column, {"avoid": value}, [], self._draw(line, value=value, how=how), before * self._happens(0.2)
        )

    def _bounded(self, column: int) -> Condition:
        """Its `before` is the bare bound, which never stands before a noun."""
        bound = self._rng.choice([*BOUNDS, "under", "under", "over", "between", "between"])
        marks = [self.number(column) for _ in range(1 + (bound == "between"))]
        numbers = dict(zip(["number", "second"], [self._typed_number(column, mark) for mark in marks], strict=False))
        line = f"<{bound.replace(' ', '_')}>"
        if "has_dates" in self._rules(column) and self._happens(0.85):
            line = DATE_BOUNDS.get(bound, line)
        words = self._draw(line, **numbers)
        how = self._of(column, "bound", bound=words)
        after = self._draw("<with_bound>", label=self._label(column), bound=words)
        if how and self._happens(0.7):
            after = (self._of(column, bound.replace(" ", "_"), **numbers) if self._happens(0.3) else "") or how
        pointers = dict(zip(["at least", "at most"] if bound == "between" else [bound], marks, strict=True))
        return Condition(column, pointers, [f"range {column}"], after, words, words if how else "")

    def _condition(self, column: int, others: list[Condition]) -> Condition:
        kind, taken = self._blueprint.columns[column], {pointer for other in others for pointer in other.pointers}
        if kind.kind == "yes_no":
            answer = "yes" if self._happens(0.65) else "no"
            before = self._of(column, f"before_{answer}")
            return Condition(column, {}, [f"{answer} {column}"], self._of(column, f"after_{answer}"), before, before)
        if kind.is_ordered and taken.isdisjoint(BOUNDS) and self._happens(0.85):
            return replace(self._bounded(column), before="")
        if "has_days" in kind.rules and not taken.isdisjoint(BOUNDS):  # A request has bounds on one column only.
            return Condition(column, {}, [], "")
        if kind.can_be_avoided and "avoid" not in taken and self._happens(0.3 if kind.kind == "list" else 0.13):
            return self._unequal(column)
        return self._equal(column)

    def _conditions(
        self, counts: list[int], without: int | None = None, kept: Sequence[Condition] = ()
    ) -> list[Condition]:
        conditions: list[Condition] = []
        weights = {column: WEIGHT_AS_A_CONDITION[self._kind(column)] for column in self._blueprint.tables[self.table]}
        if without and self._happens(0.9):
            weights[without] = 0
        for _ in range(self._rng.choice(counts)):
            if any(weights.values()):
                (column,) = self._rng.choices(list(weights), list(weights.values()))
                weights[column] = 0
                conditions.append(
                    self._condition(column, [other for other in kept if other.column != column] + conditions)
                )
        return conditions

    def _phrases(self, conditions: list[Condition], is_vague: bool = False) -> dict[str, Callable[[], str]]:
        """The ways to speak of the rows that fit."""
        early = [condition for condition in conditions if condition.before and self._happens(0.7)]
        late = [condition for condition in conditions if condition not in early]
        nouns = [condition for condition in early if "is_a_noun" in self._rules(condition.column)]
        before = " ".join(condition.before for condition in [*(c for c in early if c not in nouns), *nouns])
        after = self._draw(" (||||and|,) ").join(condition.after for condition in late)
        is_its_own_noun = bool(early) and self._happens(0.35 if nouns else 0.08)

        def head(is_plural: bool) -> str:
            adjective = self._draw("<harmless> ") if self._happens(0.07) else ""
            # The stock cannot know what every table's rows are called.
            noun = self._word() if (conditions or is_vague) and self._happens(0.1) else self._noun()
            return f"{adjective}{before} {'' if is_its_own_noun else plural(noun) if is_plural else noun}"

        def one() -> str:
            if self._happens(0.3) and conditions:
                return self._draw(f"(something|anything) {before} {after}")
            return self._draw(f"(a|a|a|an|any|some|) {head(False)} {after}")

        def last() -> str:
            return late[-1].how if late and late[-1].how and self._happens(0.5) else late[-1].after if late else ""

        but_last = " ".join(condition.after for condition in late[:-1])
        return {
            "one": one,
            "bare": lambda: f"{head(False)} {after}",
            "many": lambda: f"{head(True)} {after}",
            "plain": lambda: f"{head(True)} {but_last}",
            "after": lambda: last() or "\0",
        }
