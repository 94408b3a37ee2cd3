"""Requests that people wrote, as lines. A query does not say which words mean what, so only the plain ones are kept."""

import bz2
import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ke_core.models.imprint.lessons.lines import Domain, Line, Span
from ke_core.models.imprint.program.roles import Plan

SCHEMA2QA = [f"schema2qa/{domain}-human-paraphrase.tsv" for domain in ("restaurants", "movies", "music")]
WIKISQL, CLINC, BANKING = "wikisql/wikisql.json.bz2", "clinc150/data_full.json", "banking77/train.csv"
SEMIPQA = "semipqa/dev.csv"
CLINC_PLANS = {"greeting": Plan.HELLO, "thank_you": Plan.THANKS, "goodbye": Plan.BYE, "what_can_i_ask_you": Plan.HELP}
CLINC_PLANS |= dict.fromkeys(["book_flight", "book_hotel", "car_rental", "restaurant_reservation"], Plan.BOOKING)
OF_A_TABLE = set(
    """accept_reservations apr calories cancel cook_time definition directions distance flight_status gas_type how_busy
    ingredients_list interest_rate maybe meal_suggestion mpg next_song no nutrition_info order play_music plug_type
    recipe repeat restaurant_reviews restaurant_suggestion travel_suggestion what_song yes""".split()
)
"""The intents of CLINC150 that some table could answer, or that a search could follow."""
RELATIONS = {
    "<=": r"at most|(?:no|not) (?:more|longer|higher|greater|later) than|up to|maximum(?: of)?",
    ">=": r"at least|(?:no|not) (?:less|fewer|shorter|lower|earlier) than|minimum(?: of)?|since",
    "<": r"(?:less|fewer|lower|smaller|shorter|earlier) than|under|below|before|prior to",
    ">": r"(?:more|greater|higher|larger|bigger|longer|later) than|over|above|after|exceeding",
}
AFTERWARDS = {"<=": r"or (?:less|fewer|lower|below|under)", ">=": r"or (?:more|higher|greater|above|better|larger)"}
PROPERTIES = {
    "reviewCount": r"(?:review|rating) counts?|reviews|reviewed",
    "ratingValue": r"ratings?|rated|stars?",
    "duration": r"durations?|lengths?|running times?|run ?times?",
    "datePublished": r"(?:release|publication) dates?|released|published|came out",
    "servesCuisine": r"cuisines?|foods?|serves?|serving",
    "postalCode": r"(?:zip|postal|post) codes?",
    "telephone": r"(?:tele)?phone(?: numbers?)?",
    "priceRange": r"price ranges?|prices?",
    "openingHours": r"(?:opening )?hours",
    "email": r"e-?mail(?: address(?:es)?)?",
    "url": r"urls?|links?|websites?",
    "image": r"images?|photos?|pictures?",
    "description": r"descriptions?|summary",
    "genre": r"genres?",
    "keywords": r"keywords?",
    "contentRating": r"content ratings?",
    "inLanguage": r"languages?",
    "inAlbum": r"albums?",
    "byArtist": r"artists?|singers?|bands?|sung by|performed by|sings|sang",
    "actor": r"actors?|starring|starred|acted|featuring|cast",
    "director": r"directors?|directed(?: by)?",
    "creator": r"creators?|created(?: by)?|producers?|produced(?: by)?",
}
"""Schema2QA's, with the words by which they are known."""
ENDS = {
    "min": {"duration": "shortest|briefest", "datePublished": "oldest|earliest"},
    "max": {"duration": "longest", "datePublished": "newest|latest|recent"},
}
BY_AN_END = {
    "min": "lowest|least|fewest|smallest|minimum|worst",
    "max": "highest|most|largest|greatest|maximum|best|top",
}
NOUNS = r"restaurants?|diners?|cafeterias?|eatery|eateries|movies?|films?|songs?|(?:music )?recordings?|tracks?"
STAND_INS = {"QUOTED_STRING": "something", "NUMBER": "25", "DATE": "1995", "LOCATION": "somewhere"}
"""A lesson refills them."""
NEAR = 28
"""Characters between a value and the word for its column."""


class Unclear(Exception):
    """The request does not say, in words that are known, what its query does."""


class Marking:
    def __init__(self, text: str) -> None:
        self.text, self._marks = text, dict[tuple[int, int], str]()

    def free(self, pattern: str) -> list[tuple[int, int]]:
        found = (one.span() for one in re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", self.text))
        return [own for own in found if all(own[1] <= start or end <= own[0] for start, end in self._marks)]

    def mark(self, pattern: str, mark: str) -> tuple[int, int]:
        if len(places := self.free(pattern)) != 1:
            raise Unclear
        self._marks[places[0]] = mark
        return places[0]

    def mark_all(self, pattern: str, mark: str) -> None:
        self._marks |= dict.fromkeys(self.free(pattern), mark)

    def number(self, pattern: str, direction: str) -> tuple[int, int]:
        """The words say whether a bound is strict, and must agree with the query on its `direction`."""
        start, end = place = self.mark(pattern, "=")
        signs = [sign for sign, words in AFTERWARDS.items() if re.match(rf" (?:\w+ )?{words}", self.text[end:])]
        signs += [sign for sign, words in RELATIONS.items() if re.search(rf"\b(?:{words}) $", self.text[:start])]
        self._marks[place] = (signs or ["="])[0]
        if self._marks[place][0] != direction:
            raise Unclear
        return place

    def column(self, pattern: str, value: tuple[int, int]) -> bool:
        """Mark the nearest word for a value's column, if no other mark is between them."""
        gaps = {own: (own[1], value[0]) if own < value else (value[1], own[0]) for own in self.free(pattern)}
        near = [
            (end - start, own)
            for own, (start, end) in gaps.items()
            if end - start <= NEAR and not any(start <= other[0] < end for other in self._marks)
        ]
        if near:
            self._marks[min(near)[1]] = "col>" if min(near)[1] < value else "col<"
        return bool(near)

    def line(self, plan: Plan, reworded: Callable[[str], str] = str) -> Line:
        spans, place = list[Span](), 0
        for (start, end), mark in sorted(self._marks.items()):
            spans += [Span(self.text[place:start]), Span(reworded(self.text[start:end]), mark)]
            place = end
        return Line(plan, None, tuple(span for span in [*spans, Span(self.text[place:])] if span.text))


def domains(folder: Path) -> Iterator[Domain]:
    """One for each source. Its columns are those of all its tables."""
    rows = (line.split("\t") for name in SCHEMA2QA for line in (folder / name).read_text("utf-8").splitlines())
    yield Domain("schema2qa", [], [], _clear_ones(_of_schema2qa, ((text, query) for _, text, query in rows)))
    questions = (
        (one["sql"][0], own)
        for one in json.loads(bz2.decompress((folder / WIKISQL).read_bytes()))
        for own in one["sentences"]
    )
    yield Domain("wikisql", [], [], _clear_ones(_of_wikisql, questions))
    requests = json.loads((folder / CLINC).read_bytes())["train"]
    plans = ((text, CLINC_PLANS.get(intent, Plan.OTHER)) for text, intent in requests if intent not in OF_A_TABLE)
    yield Domain("clinc150", [], [], [Line(plan, None, (Span(text),)) for text, plan in plans])
    yield Domain(
        "banking77", [], [], [Line(Plan.OTHER, None, (Span(text),)) for text in _column(folder / BANKING, "text")]
    )


def questions(folder: Path) -> list[str]:
    """Those that an FAQ could answer."""
    requests = [text for text, _ in json.loads((folder / CLINC).read_bytes())["train"]]
    return sorted({*requests, *_column(folder / BANKING, "text"), *_column(folder / SEMIPQA, "question", "\t")})


def _column(file: Path, name: str, delimiter: str = ",") -> list[str]:
    with file.open(encoding="utf-8", newline="") as lines:
        return [row[name].strip() for row in csv.DictReader(lines, delimiter=delimiter)]


def _clear_ones(marked: Callable[..., Line], requests: Iterator[tuple]) -> list[Line]:
    lines = []
    for request in requests:
        try:
            lines.append(marked(*request))
        except Unclear:
            continue
    return lines


def _of_wikisql(sql: str, sentence: dict) -> Line:
    def words_of(column: str) -> str:
        return re.escape(column.lower().replace("_", " ")) + "s?"

    parts = re.fullmatch(r"SELECT (MAX |MIN |AVG )?TABLEalias0\.([A-Z_]+)_FIELD FROM .*? WHERE (.*) ;", sql)
    if not parts or sentence["question-split"] != "train":
        raise Unclear
    request, values, function = (
        Marking(sentence["text"].lower()),
        sentence["variables"],
        (parts[1] or "").strip().lower(),
    )
    tests = [
        re.fullmatch(r'(?:TABLEalias0\.)?([A-Z_]+)_FIELD ([<>=]) "?(var\d)"?', one) for one in parts[3].split(" AND ")
    ]
    if not all(test and re.fullmatch(r"[\d.,]+|[a-zA-Z ]+", values.get(test[3], "")) for test in tests):
        raise Unclear
    places = [
        (column, request.number(name, sign) if values[name][0].isdigit() else request.mark(name, "is"), name)
        for column, sign, name in (test.groups() for test in tests if test)
    ]
    if not all(request.column(words_of(column), place) or values[name][0].isalpha() for column, place, name in places):
        raise Unclear
    request.mark(words_of(parts[2]), function if function in BY_AN_END else "ask")
    said = [end for end, words in (BY_AN_END | {"avg": "average|mean"}).items() if request.free(words)]
    if said != [function] * bool(function) or request.free(r"\w*var\d\w*|how many|total|sum|not|no"):
        raise Unclear
    return request.line(Plan.AVERAGE if function == "avg" else Plan.OFFER, lambda text: values.get(text, text))


def _of_schema2qa(text: str, query: str) -> Line:
    query = re.sub(r"aggregateRating \. |address \. ", "", query).replace("ratingCount", "reviewCount")
    query = re.sub(r"count \( review \)", "reviewCount", query)
    if re.search(r"\$|distance|count \(|starRating|Review |MusicAlbum \( \)|\|\||GENERIC|enum|!| : ", query):
        raise Unclear
    request, is_named = Marking(re.sub(r" (?=[.?,]|'\w|n't)", "", text)), "id =~" in query
    tests = re.findall(r'(?:contains~? \( )?(\w+) (,|=~|==|>=|<=) (?:null \S+ \( " (.*?) " \)|([A-Z_]+\d|\d+))', query)
    if len(tests) != (query.count("&&") + 1) * ("filter" in query):
        raise Unclear
    places = []
    for name, sign, words, other in tests:
        if name in ("reviewCount", "ratingValue", "duration", "datePublished"):
            unit = r"(?: (?:hours?|minutes?|mins?|days?))?"
            places.append((name, request.number(re.escape(other) + unit, sign[0])))
        else:
            places.append((name, request.mark(re.escape(words or other), "name" if name == "id" else "is")))
    for name, place in places:
        is_hinted = name in PROPERTIES and request.column(PROPERTIES[name], place)
        if name in ("reviewCount", "ratingValue") and not is_hinted:
            raise Unclear
    if order := re.search(r"sort \( (\w+) (asc|desc)", query):
        end = "min" if order[2] == "asc" else "max"
        if is_named or not (request.free(BY_AN_END[end]) or order[1] in ENDS[end]):
            raise Unclear
        request.mark(ENDS[end].get(order[1]) or PROPERTIES.get(order[1], order[1]), end)
    asked = re.match(r"\[ (\w+) \] of", query)
    if asked:
        request.mark(PROPERTIES.get(asked[1], asked[1]), "ask")
    is_several = any(request.text[end - 1] == "s" for _, end in request.free(NOUNS))
    request.mark_all(NOUNS, "noun")
    if request.free("|".join([*PROPERTIES.values(), r"[A-Z_]+\d|\d+|how many|near\w*|open"])) or not (tests or order):
        raise Unclear
    if is_named and (is_several or tests[2:] or re.search("[<>=]=", query)):
        raise Unclear  # Nobody who has named a row goes on to describe it so.
    plan = (Plan.FACT if asked else Plan.ABOUT) if is_named else Plan.LIST if is_several and not order else Plan.OFFER
    return request.line(plan, lambda words: re.sub(r"([A-Z_]+)_\d", lambda found: STAND_INS.get(found[1], ""), words))
