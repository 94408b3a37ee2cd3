"""What KE-DELEX is told about SMD: other words for its values, and which words are about no row."""

import re
from collections.abc import Iterator
from itertools import product

from ke_core.base.dialogue import Hints, Turn
from ke_core.base.english import plural
from ke_core.base.mentions import MentionFinder, Value, normalise, words
from ke_core.kb.table import Row
from ke_core.kb.tables import Tables
from ke_core.templates.slots import NUMBER_WORDS

Synonyms = dict[str, dict[str, str]]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


PLAIN_WORDS = {
    "navigate": _words(r"car|nearby|near|roads?|way|places?|drive|center|miles?(?! from)|less traffic|along"),
    "schedule": _words(r"team|room|company|discuss\w*|over|take|taking|sign"),
    "weather": _words(r"(?:seven|7)[ -]days?|few days|days?|week\w*|weather|skies|sky|city|degrees|could"),
}

ROUTE = _words(
    r"(?:fast|quick|short|b|easi)e[sr]t? (?:possible )?(?:route|way|path|time|distance|direction)s?|another route"
)

WISH = _words(
    r"(?:within|under|less than) \w+ miles?|(?:(?:avoid\w*|without|no|not) (?:all |any |the )*)(?:heavy )?traffic"
    r"|(?:heavy|moderate) traffic"
)
"""What a driver would like. The replies pay it little heed, so it constrains nothing."""

UNKNOWN_DATES = {"date": ["today", "tomorrow"]}
"""A forecast says which day it is, but a calendar does not, and so confirms neither."""

RELATIVE_DAY = _words("|".join(UNKNOWN_DATES["date"]))

OF_ONE_EVENT = _words(r"play\w*|tak(?:e|ing)|pills?|eye|group|lessons?")

KIND_WORDS = r"restaurants?|stores?|shops?|house|stations?|garages?|cafes?|hotels?|malls?|markets?|friend['’]?s?"

TEMPERATURE = re.compile(r"\b(low|high)\w*(?: temp\w*)?(?: of| is| will be| at)? (\d+)", re.IGNORECASE)

STREETS = {"ave": "avenue", "dr": "drive", "st": "street", "ct": "court", "pl": "place", "rd": "road", "ln": "lane"}

OCCASIONS = ["", "appointment", "activity", "class", "lesson", "game", "match", "practice", "event", "session"]

WEATHER = {
    "rain": "rainy raining rains",
    "snow": "snowy snowing snows",
    "stormy": "storm storms",
    "foggy": "fog",
    "windy": "wind winds",
    "cloudy": "cloud clouds",
    "misty": "mist",
    "drizzle": "drizzling drizzly",
    "hail": "hailing",
    "frost": "frosty",
    "dew": "dewy",
    "humid": "humidity",
    "clear skies": "clear",
}


def marked(hints: Hints, messages: list[Turn]) -> Hints:
    domain = hints["table"]
    spans: list[tuple[int, int, int, str | None]] = []
    places = _places_spoken_of(messages, hints["rows"]) if domain == "navigate" else []
    kind = _kind_meant(messages, places)
    for index, turn in enumerate(messages):
        text = turn["content"]
        patterns = [PLAIN_WORDS[domain]]
        if domain == "navigate":
            patterns += [ROUTE] if len(places) < 2 else []  # Among several places, "the quickest" picks one.
            patterns += [WISH] if turn["role"] == "user" else []
            patterns += [_words("|".join([*(f"{word}s?" for word in words(kind)), KIND_WORDS]))] if kind else []
        found = (match for pattern in patterns for match in pattern.finditer(text))
        spans += [(index, *match.span(), None) for match in found if not _is_a_value(match[0])]
        spans += [(index, *match.span(2), match[1].lower()) for match in TEMPERATURE.finditer(text)]
        spans += [(index, *match.span(), "poi") for match in _words("home").finditer(text)]
        spans += [(index, *match.span(), "relative_day") for match in RELATIVE_DAY.finditer(text)]
    meant = {"poi_type": kind, "event": _event_meant(messages, hints["rows"]) if domain == "schedule" else None}
    return hints | Hints(spans=spans, bounds=[(column, "=", text) for column, text in meant.items() if text])


def _is_a_value(text: str) -> bool:
    return text.lower() in ("home", "weekend")


def _places_spoken_of(messages: list[Turn], rows: list[Row]) -> list[Row]:
    finder = MentionFinder(Value(column, str(row[column])) for row in rows for column in ("poi", "address"))
    mentioned = {value for turn in messages for mention in finder.find(turn["content"]) for value in mention.values}
    return [row for row in rows if mentioned & row.items()]


def _kind_meant(messages: list[Turn], places: list[Row]) -> str | None:
    """The kind of place that words such as "I need gas" stand for. They stay, so the template is held to that kind."""
    if len(kinds := {str(place["poi_type"]) for place in places}) != 1:
        return None
    (kind,), opening = kinds, normalise(messages[0]["content"])
    is_exact = any(normalise(str(place[column])) in opening for place in places for column in ("poi", "poi_type"))
    return kind if kind == "home" or not is_exact else None


def _event_meant(messages: list[Turn], rows: list[Row]) -> str | None:
    """ "When do I play" and "when do I take" each fit one event, to which the template is then held."""
    text = " ".join(turn["content"] for turn in messages)
    events = {str(row["event"]) for row in rows}
    named = [event for event in events if words(event.removeprefix("taking "))[0] in words(text)]
    return named[0] if len(named) == 1 and OF_ONE_EVENT.search(text.replace("taking medicine", "")) else None


def synonyms(kb: Tables) -> Synonyms:
    found: Synonyms = {}
    for column, text, value in _other_words(kb):
        found.setdefault(column, {})[text] = value
    return found


def is_respelling(text: str, value: str) -> bool:
    """The same words in another form, which the preprocessed references write as the entity too."""
    return (
        bool(re.match(r"\d+ \w", value) and text.split()[0] == value.split()[0]) or text == f"{value}s" or "'s " in text
    )


def _other_words(kb: Tables) -> Iterator[tuple[str, str, str]]:
    def values(table: str, column: str) -> list[str]:
        return kb[table].frame[column].drop_nulls().unique().sort().to_list()

    for address in values("navigate", "address"):
        street, _, ending = address.rpartition(" ")
        for spellings in STREETS.items():
            yield from (("address", f"{street} {other}", address) for other in spellings if ending.lower() in spellings)
    for distance in values("navigate", "distance"):
        number = distance.split()[0]
        for amount, unit in product([number, NUMBER_WORDS[int(number)]], ["mile", "miles"]):
            yield "distance", f"{amount} {unit}", distance
    yield from (("poi", name[4:], name) for name in values("navigate", "poi") if name.startswith("The "))
    yield from (("traffic_info", text, "car collision nearby") for text in ("car collision", "collision"))
    yield "traffic_info", "road block", "road block nearby"
    for event in values("schedule", "event"):
        head = event.removeprefix("taking ").split()[0]
        for owner, occasion in product([head, f"{head}'s"], OCCASIONS if " " in event else []):
            yield "event", f"{owner} {occasion}".strip(), event
        yield "event", plural(event), event
    yield from (("date", date[4:], date) for date in values("schedule", "date") if date.startswith("the "))
    yield from (("party", short, party) for short, party in {"mom": "mother", "dad": "father"}.items())
    for agenda in values("schedule", "agenda"):
        topic = re.sub(r"^(?:go over|discuss|sign|onboard) (?:the )?", "", agenda)
        verb = agenda.removesuffix(topic).removesuffix("the ")
        yield from (("agenda", text, agenda) for text in (f"{verb}{topic}", f"{verb}the {topic}"))
    yield from (("weather", text, value) for value, texts in WEATHER.items() for text in texts.split())
    yield from (("two_days", text, "two days") for text in ("2 days", "48 hours", "two day", "2 day"))
    for column in ("low", "high"):
        for degrees in values("weather", column):
            yield from ((column, degrees[:-1] + unit, degrees) for unit in ("", " degrees", " degrees F"))
