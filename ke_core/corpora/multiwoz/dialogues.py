"""A MultiWOZ dialogue as turns, with its booking calls and its text put right."""

import re
from collections.abc import Sequence
from typing import Any

from ke_core.base.dialogue import Dialogue, Turn, assistant, user
from ke_core.base.user_files import tidy
from ke_core.corpora.multiwoz.hints import Marker
from ke_core.kb.tables import Tables

PHONE = re.compile(r"\(?\b(\d{3})\)?[-. ]?(\d\d) ?(\d)[-. ]?(\d\d) ?(\d{2,3})\b")
POSTCODE = re.compile(r"\bc\.? ?b\.? ?\d\d?[, ]+\d[. ]?[a-z]\.?[a-z]\b", re.IGNORECASE)
REWRITES = [
    (r"b&b|\bb and b\b", "bed and breakfast"),
    (r"guest house", "guesthouse"),
    (r"[‘’]", "'"),
    (r";", ","),
    (r"/", " and "),
    (r"-", " "),
    (r'[":<>@()]', ""),
    (r"(?<!\d)[?.,!]|[?.,!](?!\d)", r" \g<0> "),
    (r"'s\b", " 's"),
    (r"(?<!\S)'(?!s\b)|'(?!\S)", " "),
]
DIGIT_GROUPS = re.compile(r"(?<!\S)\d+( \d+)+(?!\S)")
DOMAINS = ("attraction", "hotel", "restaurant", "taxi", "train")
NO_BOOKING = "none"
UNSET = ("", "not mentioned", "none", "dontcare")

Record = dict[str, Any]


def close_up(text: str) -> str:
    """Phone numbers and postcodes as the KB writes them."""
    return POSTCODE.sub(lambda code: re.sub(r"[,. ]", "", code[0]), PHONE.sub(r"\1\2\3\4\5", text))


def normalise(text: str, spellings: Sequence[tuple[str, str]]) -> str:
    text = close_up(text.lower())
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    text = f" {' '.join(text.split())} "
    for old, new in spellings:
        text = text.replace(f" {old} ", f" {new} ")
    return DIGIT_GROUPS.sub(lambda digits: digits[0].replace(" ", ""), text.strip())


def read_dialogue(name: str, record: Record, domain: str, kb: Tables) -> Dialogue:
    messages: list[Turn] = []
    calls, entities, results = [], [], []
    marker = Marker(domain, record)
    booked: list[Record] = []
    for request, reply in zip(record["log"][::2], record["log"][1::2], strict=False):
        state = reply["metadata"][domain]
        messages.append(user(close_up(tidy(request["text"]))))
        marker.mark(messages, request, state)
        booking = _booking(domain, state, booked, kb)
        if booking:
            calls.append(len(messages))
            messages.append(assistant(booking[0]))
            marker.mark_call(messages)
            messages.append({"role": "system", "content": booking[1]})
            results += [booking[1].lower()] if booking[1] != NO_BOOKING else []
        messages.append(assistant(close_up(tidy(reply["text"]))))
        marker.mark(messages, reply, state, follows_call=bool(booking))
        entities.append(_gold_entities(reply, domain, bool(booking)))
        booked = state["book"]["booked"]
    notes = {"domain": domain, "goal": record["goal"][domain], "entities": entities, "booking_results": results}
    return Dialogue(name.removesuffix(".json"), messages, {"hints": marker.hints, "calls": calls, **notes})


def _booking(domain: str, state: Record, earlier: list[Record], kb: Tables) -> tuple[str, str] | None:
    """The call and its result, where a booking is new, or its details are given and nothing is booked yet."""
    booked = state["book"]["booked"]
    details = {slot: value for slot, value in sorted(state["book"].items()) if slot != "booked" and value not in UNSET}
    search = {slot: value for slot, value in sorted(state["semi"].items()) if value not in UNSET}
    if not booked:
        return (_call(domain, {"name": search.get("name")} | details), NO_BOOKING) if details else None
    if booked == earlier:
        return None
    new = booked[-1]
    if domain == "taxi":
        return _call(domain, search), f"{new['type']} {new['phone']}"
    if domain == "train":
        return _call(domain, {"id": new["trainID"]} | details), new["reference"] + _fare(new, search | details, kb)
    return _call(domain, {"name": new["name"]} | details), new["reference"]


def _call(domain: str, slots: Record) -> str:
    return " ".join([domain, *(f"{slot} = '{value}'" for slot, value in slots.items() if value)])


def _fare(booking: Record, state: Record, kb: Tables) -> str:
    trains = kb["train"].frame.filter(train_id=booking["trainID"]).to_dicts()
    if not trains or not state.get("people", "").isdigit():
        return ""
    train = max(trains, key=lambda row: len(row.items() & state.items()))  # Some trains share an id.
    return f" {float(train['price'].split()[0]) * int(state['people']):.2f}".rstrip("0").rstrip(".") + " GBP"


def _gold_entities(reply: Record, domain: str, follows_call: bool) -> list[str]:
    acts = reply.get("dialog_act") or {}

    def values(prefix: str) -> list[str]:
        pairs = [pair for act, pairs in acts.items() if act.lower().startswith(prefix) for pair in pairs]
        return [value.lower().strip() for _, value in pairs if value not in ("?", "none")]

    return list(dict.fromkeys(values(domain) + values("booking"))) if follows_call else values(domain)
