"""The built-in wordings, and those of them that fit a column."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from ke_core.models.imprint.lessons.grammar import as_text
from ke_core.models.imprint.trained.blueprint import Column, Rules
from ke_core.templates import wordings
from ke_core.templates.traits import trait_of

ABOUT_THE_TOPIC = ("labels", "kinds", "family")
OF_ONE_COLUMN = ("less", "more", "lowest", "highest", "does_less", "does_more", "does_least", "does_most", "bound")
"""Where columns share a topic, these words mean the first of them."""


@cache
def read(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"stock_{name}.toml").read_text(encoding="utf-8"))


def topic_of(column: Column) -> dict[str, Any]:
    for topic in read("topics").values():
        # From the start of a word, since "coffee" is no fee and "destination" no nation.
        is_named = re.search(rf"\b({topic['labels']})", column.label.lower())
        if is_named and column.kind in topic.get("kinds", [column.kind]):
            return topic if column.kind != "yes_no" else {}
    return {}


def rules_for(column: Column, earlier: list[Column]) -> Rules:
    label, topic = as_text(column.label), topic_of(column)
    rules: Rules = {"label": [label]}
    if column.kind == "yes_no":
        trait = trait_of(label)
        for part in ("asked", "claim"):
            rules[part] = [wordings.word_for(f"<{part}>", label, "{name}")]
        signs = ("", "(non-|not )") if trait.verb == "is" else ("with ", "(without|with no) ")
        for answer, verb, sign in zip(("yes", "no"), (trait.verb, trait.denial), signs, strict=True):
            rules[f"after_{answer}"] = [f"(that|which) {verb} {trait.rest}"]
            if trait.verb in ("is", "has"):
                rules[f"after_{answer}"].append(sign + trait.rest)
            if trait.verb == "is":
                rules[f"before_{answer}"] = [sign + trait.rest]
        return rules | {"label": [label.removeprefix("is ").removeprefix("has ")]}
    is_shared = any(topic and topic_of(other) is topic for other in earlier)
    left_out = {*ABOUT_THE_TOPIC, *((*OF_ONE_COLUMN, "nouns") if is_shared else ())}
    rules |= {name: lines if isinstance(lines, list) else [] for name, lines in topic.items() if name not in left_out}
    if column.kind == "date":
        rules["has_dates"] = []
    if column.kind == "category" and not topic:
        rules |= {"is": ["{value}", "(a|an) {value} {noun}"], "before": ["{value}"]}
    return rules


def general_rules(columns: list[Column]) -> Rules:
    """With the questions of the topics that no column is near to, which are to be declined."""
    families = {topic_of(column).get("family") for column in columns} | {"description", "sort"}
    foreign = [topic for topic in read("topics").values() if topic["family"] not in families]
    asks = [line for topic in foreign for line in topic.get("asks", []) if "{label}" not in line]
    nouns = [line for topic in foreign for line in topic["nouns"] if "{label}" not in line]
    talk = {f"talk_{kind}": group["requests"] for kind, group in read("talk").items()}
    return (
        read("requests") | talk | {"foreign_ask": asks or ["<missing>"], "foreign_label": nouns or ["<missing_label>"]}
    )
