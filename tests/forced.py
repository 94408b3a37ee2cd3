"""Forcing queries into a compiled model. In place of the reader, a marker before a token gives it its role."""

import csv
import math
import random
from decimal import Decimal
from itertools import islice

import numpy as np
from ml_dtypes import bfloat16
from tokenizers import Tokenizer

from ke_core.base.settings import KBSettings
from ke_core.kb.read import read_kb
from ke_core.kb.table import LIST_GAP
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.models.imprint.compile.llama import HALF, TURNS
from ke_core.models.imprint.compile.table_program import TableProgram
from ke_core.models.imprint.compile.writer import Writer
from ke_core.models.imprint.english import numbers, phrases
from ke_core.models.imprint.english.alphabet import PROMPT, REPLY, START, USER, key_of
from ke_core.models.imprint.english.predicates import phrased
from ke_core.models.imprint.program.catalogue import NAME, Catalogue
from ke_core.models.imprint.program.interpreter import Interpreter
from ke_core.models.imprint.program.query import Bound, Order, Query, Relative, Value, Word
from ke_core.models.imprint.program.roles import RELATIONS, Feature, Plan, Role
from ke_core.models.imprint.program.voice import Voice
from ke_core.models.imprint.reader.weights import SHIPPED, TOKENIZER, ReaderWeights

WIDTH, PIECES = 160, Tokenizer.from_file(str(SHIPPED / TOKENIZER)).get_vocab()
MARKERS = sorted(number for piece, number in PIECES.items() if piece.startswith("Ġ"))[-64:]
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in ("a", "e", "i", "o", "u", "ar", "en", "ol")]


class MarkerReader(ReaderWeights):
    def looks(self, pieces, features):
        """An entry is no marker, even if one of its pieces is."""
        return super().looks(pieces if pieces.shape[1] == 1 else np.full((len(pieces), 1), USER), features)


def marker_reader():
    """Dimension 0 is a constant, 32 to 95 are a marker's own, and 96 to 159 have those of the token before."""
    tokenizer = Tokenizer.from_file(str(SHIPPED / TOKENIZER))
    words, (query, key, value) = np.zeros((tokenizer.get_vocab_size(), WIDTH)), np.zeros((3, 64, WIDTH))
    words[MARKERS, 32 + np.arange(64)] = 1
    for head in (0, 32):
        for pair in range(4):
            query[[head + pair, head + HALF + pair], 0] = 4 * math.cos(TURNS[pair]), -4 * math.sin(TURNS[pair])
            key[head + pair, 0] = 4
    # A marker is no larger than any other token, so that all keys are equal.
    words[:, 1] = 1 - words.sum(1)
    value[:, 32:96] = np.eye(64)
    roles, plans = np.zeros((len(Role), WIDTH)), np.zeros((len(Plan) + 2, WIDTH))
    roles[:, 96 : 96 + len(Role)], plans[: len(Plan), 136 : 136 + len(Plan)] = np.eye(len(Role)), np.eye(len(Plan))
    roles[Role.NONE, 0], plans[len(Plan), 0] = 1, 1
    tensors = {
        "words": words,
        "features": np.zeros((len(Feature), WIDTH)),
        "common": np.eye(WIDTH)[0],
        "roles": roles,
        "plans": plans,
    }
    attention = {"q": query, "k": key, "v": value, "o": np.eye(WIDTH, 64, -96)}
    tensors |= {f"layers.0.self_attn.{name}_proj": matrix for name, matrix in attention.items()}
    return MarkerReader({name: own.astype(bfloat16) for name, own in tensors.items()}, tokenizer)


def random_table(folder, size, rng):
    """Every kind of column, with empty cells, ties, odd cells and rows that share a name."""

    def words(count, syllables=3):
        return sorted({"".join(rng.choices(SYLLABLES, k=syllables)) for _ in range(count)})

    def skewed(values):
        return values[int(len(values) * rng.random() ** 2)]

    def price():
        return "on request" if rng.random() < 0.02 else f"${rng.randint(100, 300 * rng.choice([1, 10, 100])) / 100:.2f}"

    kinds, makers, tags, prose = (
        words(rng.randint(2, 9)),
        words(max(3, size // rng.choice([3, 8, 40]))),
        words(rng.choice([6, 40]), 4),
        words(150, 5),
    )
    firsts, lasts = words(int(3 * size**0.5) + 9, 4), words(int(3 * size**0.5) + 9, 4)
    columns = {
        "type": ("category", lambda: skewed(kinds)),
        "maker": ("category", lambda: skewed(makers).title()),
        "price": ("amount", price),
        "rating": ("amount", lambda: str(rng.randint(20, 50) / 10)),
        "weight": ("amount", lambda: f"{rng.randint(1, 400) * 25} g"),
        "temperature": ("amount", lambda: str(rng.randint(-30, 30))),
        "shelves": ("amount", lambda: str(rng.randint(1, 4))),
        "released": ("date", lambda: f"{rng.randint(1990, 2024)}-{rng.randint(1, 12):02}-{rng.randint(13, 28)}"),
        "opens": ("date", lambda: f"{rng.randint(6, 22):02}:{rng.choice([0, 15, 30]):02}"),
        "organic": ("yes_no", lambda: rng.choice(["yes", "no"])),
        "tags": ("list", lambda: ", ".join(dict.fromkeys(skewed(tags) for _ in range(rng.randint(1, 3))))),
        "description": ("text", lambda: " ".join(skewed(prose) for _ in range(4)) + "."),
    }
    kept = [name for name in columns if name in ("type", "maker", "price") or rng.random() < 0.7]
    gaps = {name: rng.choice([0, 0, 0.1]) for name in kept}
    with (file := folder / "kb.csv").open("w", newline="") as out:
        rows = [
            [
                f"{rng.choice(firsts)} {rng.choice(lasts)}".title(),
                *("" if rng.random() < gaps[name] else columns[name][1]() for name in kept),
            ]
            for _ in range(size)
        ]
        csv.writer(out).writerows([["name", *kept], *rows])
    return read_kb(
        file, KBSettings(name_column="name", fact_columns=kept, kinds={name: columns[name][0] for name in kept})
    )


class Forced:
    """A random table, compiled, with its interpreter."""

    def __init__(self, folder, size, seed):
        self.rng, self.model, reader = random.Random(seed), folder / "model", marker_reader()
        self.catalogue = Catalogue(
            random_table(folder, size, self.rng), key_of, phrases.KIND_LABEL, lambda own: phrased(own, {})
        )
        voice = Voice(phrases.DECLINES, phrases.SMALL_TALK)
        self.program, self.interpreter = (
            TableProgram(self.catalogue, voice, reader),
            Interpreter(self.catalogue, voice),
        )
        Writer(self.program, reader, voice.declines).write(self.model)
        self.decoder, self._tokenizer = (
            SparseResponder(self.model, 0),
            Tokenizer.from_file(str(self.model / "tokenizer.json")),
        )
        self._parts = {True: {}, False: {}}
        for is_wanted, terms in [(True, self.program.parts.wanted), (False, self.program.parts.avoided)]:
            self._parts[is_wanted] = {(term.column.name if term.column else "", term.text) for term in terms}
        self._words = sorted(text for column, text in self._parts[True] if not column)
        self._repeated = set(self.catalogue.rows[NAME].filter(self.catalogue.rows[NAME].is_duplicated()))

    def replies(self, queries):
        return [self.decoder.text_of(tokens) for tokens in self.decoder.generate(list(map(self.prompt, queries)))]

    def sample(self, count):
        """Queries with several conditions, which leave few parts of the circuit unused."""
        return list(islice((query for query in iter(self.query, None) if query.conditions[1:]), count))

    def query(self):
        rng, columns = self.rng, self.catalogue.columns
        plans = [
            Plan.OFFER,
            Plan.LIST,
            Plan.COUNT,
            Plan.VALUES,
            Plan.RANGE,
            Plan.AVERAGE,
            Plan.MORE,
            Plan.ANOTHER,
            Plan.FACT,
            Plan.ABOUT,
            Plan.CLAIM,
        ]
        (plan,), ordered = (
            rng.choices(plans, [5, 4, 4, 1, 1, 1, 2, 1, 2, 1, 3]),
            [column for column in columns if column.is_ordered],
        )
        row, is_named = self._row(), plan in (Plan.FACT, Plan.ABOUT, Plan.CLAIM)
        count = rng.choice([1, 1, 2] if plan == Plan.CLAIM else [0, 0, 0, 1] if is_named else [0, 1, 1, 1, 2, 2, 3, 4])
        conditions = [
            one
            for column in rng.sample([*columns, None], min(count, len(columns)))
            for one in self._conditions(column, row)
        ]
        parts = {"names": (row[NAME], self._row()[NAME])[: rng.choice([1, 1, 2])]} if is_named else {}
        free = [
            one
            for one in columns
            if (one.is_ordered or one.has_values)
            and self.interpreter._is_known(row, one)
            and all(getattr(c, "column", "") != one.name for c in conditions)
        ]
        if plan <= Plan.COUNT and free and row[NAME] not in self._repeated and rng.random() < 0.15:
            column = rng.choice([one for one in free if one.kind != "yes_no"] or ordered[:0] or [None])
            conditions += [Relative(column.name, rng.choice("<>=") if column.is_ordered else "=")] if column else []
            parts |= {"names": (row[NAME],)} if column else {}
        if plan not in (Plan.VALUES, Plan.RANGE, Plan.AVERAGE, Plan.ABOUT, Plan.CLAIM) and rng.random() < 0.4:
            parts["order"] = Order(rng.choice(ordered).name, rng.random() < 0.5)
        if plan in (Plan.VALUES, Plan.RANGE, Plan.AVERAGE):
            parts["asked"] = (
                rng.choice(columns if plan == Plan.VALUES else [one for one in ordered if one.kind == "amount"]).name,
            )
        elif plan == Plan.FACT or (plan <= Plan.LIST and rng.random() < 0.2):
            parts["asked"] = tuple(column.name for column in rng.sample(columns, rng.choice([1, 1, 2])))
        if plan <= Plan.LIST and rng.random() < 0.3:
            parts[rng.choice(["top", "nth"])] = rng.choice([2, 3, 5, 12])
        if plan in (Plan.MORE, Plan.ANOTHER) and row[NAME] not in self._repeated:
            parts["after"] = row[NAME]
        query = Query(plan, tuple(conditions), unusable=("purple",) * (rng.random() < 0.05), **parts)
        fits = not query.after or self.interpreter._fits(row, query)
        return query if fits and (plan != Plan.CLAIM or conditions) else self.query()

    def _row(self):
        return self.interpreter._rows[self.rng.randrange(len(self.catalogue.rows))]

    def _conditions(self, column, row):
        """Most hold of the row, so that few searches are empty."""
        rng = self.rng
        if column is None or column.kind == "text":
            own = [
                word
                for word in (row.get("description") or "").rstrip(".").split() + row[NAME].lower().split()
                if ("", word) in self._parts[True]
            ]
            return (
                [Word(rng.choice(own if own and rng.random() < 0.8 else self._words))]
                if self._words and not column
                else []
            )
        cells = [
            cell
            for cell in (row[column.name], *(self._row()[column.name] for _ in range(rng.choice([0, 0, 1, 2]))))
            if cell
        ]
        cells = list(dict.fromkeys(cells[rng.random() < 0.15 :]))
        if column.is_ordered:
            order, scale = (
                self.interpreter._orders[column.name],
                rng.choice([numbers.scales_of(column)[0]] * 12 + numbers.scales_of(column)),
            )
            signs = rng.choice([["<"], ["<="], [">"], [">="], ["="], [">=", "<="], [">", "<"]])
            values = sorted(order[cell][1] / scale.size for cell in cells if cell in order)
            if column.kind == "date":
                typed = [Decimal(f"{float(value):.{2 * numbers.is_time(column)}f}") for value in values]
            else:
                near = (float(value) + rng.choice([0, 0, 0, 1, -1]) * rng.random() for value in values)
                typed = [Decimal(f"{value:.{rng.choice([0, 2, 2])}f}") + 0 for value in near]
            unit = scale.words[0] if scale.size != 1 else ""
            return [Bound(column.name, sign, number, unit) for sign, number in zip(signs, typed, strict=False)]
        if column.kind == "list":
            values = [
                Value(column.name, rng.choice(cell.split(LIST_GAP)), not place or rng.random() < 0.3)
                for place, cell in enumerate(cells)
            ]
            return [one for one in dict.fromkeys(values) if (one.column, one.value) in self._parts[one.is_wanted]]
        if column.kind == "yes_no":
            return [Value(column.name, cell) for cell in cells[:1]]
        is_wanted, avoidable = rng.random() < 0.7, self.catalogue.values(column).head(5000)
        return [Value(column.name, cell, is_wanted) for cell in cells if is_wanted or cell in avoidable]

    def prompt(self, query):
        marked = [(name, Role.NAME) for name in query.names]
        for condition in query.conditions:
            label = "" if isinstance(condition, Word) else self.catalogue[condition.column].label
            if isinstance(condition, Word):
                marked.append((condition.word, Role.IS))
            elif isinstance(condition, Relative):
                marked.append((label, {"<": Role.LESS, ">": Role.MORE, "=": Role.SAME}[condition.relation]))
            elif isinstance(condition, Bound):
                role = next(role for role, sign in RELATIONS.items() if sign == condition.relation)
                marked += [
                    (label, Role.OF_NEXT),
                    *_figures(f"{condition.number:f}", role),
                    *[(condition.unit, Role.PART)] * bool(condition.unit),
                ]
            elif self.catalogue[condition.column].kind == "yes_no":
                marked.append((label, Role.IS if condition.value == "yes" else Role.NOT))
            else:
                marked += [(label, Role.OF_NEXT), (condition.value, Role.IS if condition.is_wanted else Role.NOT)]
        marked += [(self.catalogue[name].label, Role.ASK) for name in query.asked] + [
            (word, Role.UNUSABLE) for word in query.unusable
        ]
        marked += (
            [(self.catalogue[query.order.column].label, Role.HIGHEST if query.order.is_descending else Role.LOWEST)]
            if query.order
            else []
        )
        marked += [
            one for role, n in [(Role.TOP, query.top), (Role.NTH, query.nth)] if n for one in _figures(str(n), role)
        ]
        marked += [(None, Role.HISTORY), (query.after, Role.LISTED)] if query.after else []
        tokens = [token for text, role in marked for token in (MARKERS[role], self._token(text))]
        return (START, USER, *tokens, MARKERS[40 + query.plan], PROMPT)

    def _token(self, text):
        if text is None or text in "0123456789.-":
            return REPLY if text is None else self._tokenizer.token_to_id(text)
        (token,) = self._tokenizer.encode(f" {text}").ids
        return token


def _figures(text, role):
    return [(sign, Role.POINT if sign == "." else Role.PART if place else role) for place, sign in enumerate(text)]
