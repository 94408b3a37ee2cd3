"""The lines that the reader learns from: a plan, and a request in which the words that mean something are marked.

The files `lines_*.txt` hold model-written ones, each by another writer. docs/reader.md has their format.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ke_core.models.imprint.program.roles import Plan

MARK = re.compile(r"\[([^][|]+)\|([^][|]+)]")
RELATIONS = ("<", "<=", ">", ">=", "=")
VALUES, ANSWERS = ("is", "not"), ("yes", "no")
COMPARISONS = ("min", "max", "less", "more")
HELD_OUT = "printers,candles,marinas,therapists,cameras,podcasts,florists,backpacks,storage units,airports".split(",")
HELD_OUT += ["telescopes", "burgers", "theme parks", "barbecues"]
"""A domain of each writer. No lesson has their lines, nor their words."""
FOR_SOMEONE = re.compile(
    r"(?i)\b(speak|talk|chat|human|person|some(one|body)|anybody|anyone|manager|agent|staff|operator|ring|call|phone|bot|reach)"
)
"""Writers give one plan to these wishes and to bookings."""
MEASURE = re.compile(
    r"price|fee|cost|rat(e|ing)|year|weight|length|size$|time|hours|reviews|pages|score|rooms|age$|height"
)


class Span(NamedTuple):
    text: str
    mark: str = ""


class Line(NamedTuple):
    plan: Plan
    keeps: bool | None
    """Whether it keeps the earlier wishes. None where it does not say."""
    spans: tuple[Span, ...]

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def marks(self) -> set[str]:
        return {span.mark for span in self.spans}


@dataclass(eq=False)
class Domain:
    name: str
    labels: list[str]
    yes_no: list[str]
    lines: list[Line] = field(default_factory=list)

    def marked(self, *marks: str) -> list[str]:
        return [span.text for line in self.lines for span in line.spans if span.mark in marks]

    @cached_property
    def measures(self) -> set[str]:
        """The labels of the columns that have numbers, as far as the lines show it."""
        words = {word[:4] for text in self.marked(*COMPARISONS) for word in text.lower().split()}
        return {label for label in self.labels if MEASURE.search(label) or label[:4] in words}

    def is_yes_no(self, text: str) -> bool:
        own = {word[:4] for label in self.yes_no for word in re.findall(r"\w{2,}", label.lower())}
        return any(word[:4] in own for word in re.findall(r"\w{2,}", text.lower()))


def parse(text: str) -> Line:
    plan, request = text.split(" ", 1)
    parts = MARK.split(request)
    spans = (span for n in range(0, len(parts), 3) for span in [Span(parts[n]), Span(*parts[n + 1 : n + 3] or [""])])
    name, keeps = plan.removesuffix("+"), True if plan.endswith("+") else False if plan == "afresh" else None
    chosen = {"same": Plan.AGAIN, "afresh": Plan.LIST}.get(name) or Plan[name.upper()]
    if chosen == Plan.PERSON and not FOR_SOMEONE.search(request):
        chosen = Plan.BOOKING
    return Line(chosen, keeps, tuple(span for span in spans if span.text))


def taught_domains() -> list[Domain]:
    return [domain for domain in domains() if domain.name not in HELD_OUT]


@cache
def domains() -> list[Domain]:
    return [domain for file in sorted(Path(__file__).parent.glob("lines_*.txt")) for domain in _domains_in(file)]


def _domains_in(file: Path) -> Iterator[Domain]:
    found: dict[str, Domain] = {}
    for section in f"\n{file.read_text(encoding='utf-8')}".split("\n# ")[1:]:
        heading, *lines = filter(None, section.splitlines())
        name, _, schema = heading.partition(": ")
        columns = re.findall(r"(?:^|, )([^,(]+?)(?: \(([^)]*)\))?(?=,|$)", schema)
        yes_no = [label for label, note in columns if note == "yes/no"]
        domain = found.setdefault(name, Domain(name, [label for label, _ in columns if label not in yes_no], yes_no))
        domain.lines += map(parse, lines)
    yield from (domain for domain in found.values() if domain.lines)
