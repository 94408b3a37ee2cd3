"""Reads dialogues about the lodgings as a person would. It imports nothing of the product's.

A sentence that it cannot read is a fault too, so nothing passes unread.
"""

import csv
import re
from pathlib import Path

FOLDER = Path(__file__).with_name("lodgings")
OWNERS, STAYS = (list(csv.DictReader((FOLDER / name).read_text().splitlines())) for name in ("owners.csv", "stays.csv"))
for stay in STAYS:
    stay["owner"] = next((owner["name"] for owner in OWNERS if owner["id"] == stay["owner_id"]), "")
ROWS = {row["name"]: row for row in sorted(STAYS + OWNERS, key=lambda row: -len(row["name"]))}
NAME = "(" + "|".join(map(re.escape, ROWS)) + ")"
COLUMN = "(kind|area|distance|bedrooms|phone|parking|owner|town|email)"
KIND, AREA = "(inn|hostel|apartment)", "(north|east|old town)"
NUMBERS = "zero one two three four five six".split()
BAD_GRAMMAR = r"\ba (inn|apartment)|\ban hostel|\b(1|one) bedrooms\b|\b([23]|two|three) bedroom\b|None|[Tt]he The"


def number(text):
    return NUMBERS.index(text) if text in NUMBERS else int(text.split()[0])


class Listener:
    def __init__(self):
        self.wanted, self.row, self.offered, self.place, self.request = {}, None, [], None, ""

    def hear_request(self, text):
        self.request = text
        named = re.search(rf"(?<!\w){NAME}(?!\w)", text)
        self.row = ROWS[named[1]] if named else self.row
        for column, pattern in {"kind": KIND, "area": AREA}.items():
            self.wanted |= {column: said[1]} if (said := re.search(rf"\b{pattern}\b", text)) else {}
        self.wanted |= {"parking": "yes"} if "with parking" in text else {}
        if superlative := re.search("(second )?(nearest|farthest)", text):
            self.place = (bool(superlative[1]), 1 if superlative[2] == "nearest" else -1)

    def matching(self, **more):
        return [row for row in STAYS if (self.wanted | more).items() <= row.items()]

    def has(self, column, value, name=None):
        self.row = ROWS[name] if name else self.row
        return self.row[column] == ("" if value == "not on record" else value) and value != ""

    def offers(self, name):
        self.row, is_new = ROWS[name], name not in self.offered
        self.offered.append(name)
        return is_new and self.row in self.matching()

    def stands_there(self, name, distance):
        ahead, sign = self.place
        miles = [sign * number(row["distance"]) for row in self.matching() if row["distance"]]
        in_place = sum(other < sign * number(distance) for other in miles) == ahead
        return self.offers(name) and self.has("distance", distance) and in_place

    def finds_none(self, wishes):
        """No row has all that the reply lists, in whichever columns the request asked for."""
        asked = re.search(COLUMN, self.request)
        listed = {"yes" if wish == "parking" else wish for wish in re.split(", | and ", wishes)}
        rows = ROWS.values()
        return not any(
            listed <= ({row.get(asked[1])} if asked and len(listed) == 1 else set(row.values())) for row in rows
        )

    def readings(self):
        return {
            rf"Try {NAME}": self.offers,
            rf"{NAME} is (\d+ miles?) away": self.stands_there,
            rf"(?:{NAME}|It) is in the {AREA}": lambda name, area: self.has("area", area, name),
            rf"{NAME} is an? {KIND}": lambda name, kind: self.has("kind", kind, name),
            rf"{NAME} is based in (.+)": lambda name, town: self.has("town", town, name),
            rf"{NAME} has (\w+) bedrooms?": lambda name, count: self.has("bedrooms", str(number(count)), name),
            rf"{NAME} runs it": lambda owner: self.has("owner", owner),
            r"Write to (.+)": lambda email: ROWS[self.row["owner"]]["email"] == email,
            r"Ring (.+)": lambda phone: self.has("phone", phone),
            r"It has no parking": lambda: self.has("parking", "no"),
            r"Yes": lambda: self.request == "Does it have parking?" and self.has("parking", "yes"),
            rf"(?:There are|I have) (\w+) {KIND}s": lambda n, kind: len(self.matching(kind=kind)) == number(n) > 1,
            r"There is one": lambda: len(self.matching()) == 1,
            rf"There is no {KIND} in the {AREA}": lambda kind, area: not self.matching(kind=kind, area=area),
            rf"Would you like {AREA} or {AREA}\?": lambda one, other: (
                one != other and self.matching(area=one) and self.matching(area=other)
            ),
            rf"The {COLUMN} (?:of|for) {NAME} (?:is|are) (.+)": lambda column, name, value: self.has(
                column, value, name
            ),
            rf"{NAME}'s {COLUMN} (?:is|are) (.+)": lambda name, column, value: self.has(column, value, name),
            rf"(?:The|the|Its) {COLUMN} (?:is|are) (.+)": self.has,
            rf"One whose {COLUMN} (?:is|are) (.+) is {NAME}": lambda *said: self.has(*said) and said[1] in self.request,
            rf"(Yes|No), (?:{NAME}|it) (has|does not have) parking": lambda verdict, name, verb: (
                (verdict == "Yes") == (verb == "has") and self.has("parking", verdict.lower(), name)
            ),
            rf"Whether {NAME} has parking is not on record": lambda name: self.has("parking", "not on record", name),
            rf"One that has parking is {NAME}": lambda name: self.has("parking", "yes", name),
            r"Sorry, I found none for (.+)": self.finds_none,
            r"I don't know that name": lambda: self.row is None,
            r"Where\?|Fine|Goodbye": lambda: True,
        }

    def believes(self, sentence):
        said = ((re.fullmatch(pattern, sentence), is_true) for pattern, is_true in self.readings().items())
        return next((bool(is_true(*found.groups())) for found, is_true in said if found), False)


def faults(messages):
    """The sentences that are false, ungrammatical or unreadable."""
    listener, found = Listener(), []
    for message in messages:
        text = message["content"]
        if message["role"] == "user":
            found += re.findall(r"\ba (?:inn|apartment)|\ban hostel", text)
            listener.hear_request(text)
        else:
            sentences = re.split(r"\. | and (?=the \w+ (?:is|are) )", text.removesuffix("."))
            found += [one for one in sentences if re.search(BAD_GRAMMAR, one) or not listener.believes(one)]
    return found
