"""Made-up requests about rows that are named, or were named before."""

from typing import ClassVar

from ke_core.models.imprint.trained.blueprint import NAME, Meaning
from ke_core.models.imprint.trained.conditions import Conditions
from ke_core.models.imprint.trained.conversation import Request, asking, joined


class RowRequests(Conditions):
    def _question(self, column: int, name: str) -> Request:
        """Other columns that answer to the same words are asked for too."""
        if self._kind(column) == "yes_no":
            parts = {part: self._of(column, part, name=name) for part in ("asked", "claim", "label")}
            return asking(self._draw("<trait>", name=name, **parts), [column])
        if (lines := self._rules(column).get("asks")) and self._happens(0.55):
            line = self._rng.choice(lines)
            alike = [
                other for other in self._blueprint.tables[self.table] if line in self._rules(other).get("asks", [])
            ]
            text = self._draw(line, name=name, label=self._of(column, "label"))
            return asking(text, [column] if "{label}" in line else alike or [column])
        line = "<fact_of_it>" if name == "it" and self._happens(0.8) else "<fact>"
        return asking(self._draw(line, name=name, label=self._label(column)), [column])

    def _fact(self) -> Request | None:
        return self._about_a_row(lambda name: self._question(self._column() or NAME, name))

    def _facts(self) -> Request | None:
        return self._about_a_row(self._several_questions)

    def _several_questions(self, name: str) -> Request | None:
        columns = self._blueprint.tables[self.table]
        asked = self._rng.sample(columns, min(len(columns), self._rng.choice([2, 2, 2, 3])))
        if self._happens(0.5) and len(asked) > 1 and all(self._kind(column) != "yes_no" for column in asked):
            *first, last = map(self._label, asked)
            labels = ", ".join(first) + self._draw(" <and_also> ") + last
            return asking(self._draw("<fact>", name=name, label=labels), asked)
        first_question, second = self._question(asked[0], name), self._question(asked[-1], "it")
        flags = [int(flag.split()[1]) for flag in first_question.meaning.flags + second.meaning.flags]
        return asking(first_question.text + self._draw("(,|?|) (and|and|also) ") + second.text, flags)

    def _check(self) -> Request | None:
        return self._about_a_row(self._claim)

    def _claim(self, name: str) -> Request | None:
        if not (column := self._column(where=lambda column: self._blueprint.columns[column].is_typed)):
            return None
        if self._blueprint.columns[column].is_ordered and self._happens(0.5):
            condition = self._bounded(column)
            line = "<is_it>" if condition.how else "is {name's} {label} {bound}"
            text = self._draw(line, name=name, how=condition.how, label=self._label(column), bound=condition.before)
            text = (
                self._of(column, "bound_checks", name=name, bound=condition.before) if self._happens(0.3) else ""
            ) or text
            return joined(asking(text, [column]), Meaning("", condition.flags, condition.pointers))
        meaning, value = self._typed_value(column)
        choices = [self._draw("<check>", name=name, value=value, label=self._label(column))]
        choices += [self._of(column, "checks", name=name, value=value)]
        if how := self._of(column, "is", value=value) or (value if self._kind(column) == "amount" else ""):
            choices += [self._draw("<is_it>", name=name, how=how)] * 4
        elif self._kind(column) == "list":
            choices += [self._draw("does {name} (have|contain|include) {value}", name=name, value=value)] * 2
        text = self._rng.choice(list(filter(None, choices)))
        return joined(asking(text, [column]), meaning)

    def _compare(self) -> Request:
        column, (name, named) = self._column() or NAME, self._typed_name()
        if named.flags and self._happens(0.7):
            name = named.pointers["name"] = self.name()
            named.flags.clear()
        second = self.name() if self._happens(0.93) else self.mention()
        names = {"name": name, "second": second}
        named.pointers["second"] = second
        if self._happens(0.15):
            return joined(Request(self._draw("<compare>", **names), Meaning("about")), named)
        choices = [self._draw("<compare_in>", label=self._label(column), **names)]
        if self._kind(column) == "yes_no":
            choices = [self._of(column, "asked", name=self._draw("{name} (or|and) {second}", **names))]
        elif question := self._question(column, self._draw("(both|) {name} and {second}", **names)):
            choices += [question.text] * (self._happens(0.5) and len(question.meaning.flags) == 1)
        if self._blueprint.columns[column].is_ordered:
            side = self._rng.choice(["less", "more"])
            general = self._draw("has (a|the) (lower|higher|bigger|smaller|larger) {label}", label=self._label(column))
            how = self._of(column, side)
            for more in filter(None, [general, how and f"is {how}", self._of(column, f"does_{side}")]):
                choices.append(self._draw("<compare_by>", more=more, **names))
            choices += [self._draw("<is_more>", how=how, **names)] if how else []
        return joined(asking(self._rng.choice(choices), [column]), named)

    def _link(self) -> Request | None:
        if not (column := self._column(where=lambda column: self._blueprint.columns[column].link)):
            return None
        far = self._rng.choice(self._blueprint.tables[str(self._blueprint.columns[column].link)])
        name, named = self._typed_name()
        text = self._draw("<along_a_link>", name=name, label=self._label(far), link=self._of(column, "label"))
        return joined(Request(text, Meaning(f"link {column} {far}")), named)

    def _about_it(self, name: str, subject: str | None) -> Request | None:
        ask = self._rng.choices(
            [
                lambda name: self._question(self._column() or NAME, name),
                self._claim,
                self._several_questions,
                self._missing_question,
            ],
            [10, 2, 1, 1.5],
        )[0]
        request = (
            ask(name)
            if self._happens(0.93)
            else Request(self._draw("(tell me|what is there|say) more (about {name}|)", name=name), Meaning("about"))
        )
        return request and joined(request, Meaning("", [], {"name": subject} if subject else {}))

    def _fact_of_it(self) -> Request | None:
        if not self.subject and self._happens(0.75):
            return None
        links = [(column, link) for column in self.shown if (link := self._blueprint.columns[column].link)]
        if links and self._happens(0.5):
            column, link = links[0]
            far = self._rng.choice(self._blueprint.tables[link])
            if far not in self._blueprint.tables[self.table]:  # Else "its" would mean the first row's.
                return joined(self._question(far, "it"), Meaning("", [], {"name": self.shown[column]}))
        return self._about_it(self._draw("<it>"), self.subject)

    def _first_one(self) -> Request | None:
        names = list(dict.fromkeys(self.names))
        if len(names) != 2:
            return None
        is_last = self._happens(0.35)
        return self._about_it(self._draw("<last_one>" if is_last else "<first_one>"), names[is_last])


class FactRequests(RowRequests):
    """Beside a corpus's own dialogues, so that the model can be asked for any fact."""

    OPENINGS: ClassVar = {"fact": 1}
    FOLLOW_UPS: ClassVar = {}
