"""The words by which people speak of a graph's relations, and the sentences that give a node's neighbours."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import polars as pl

from ke_core.base.english import COMMON_WORDS, plural, singular
from ke_core.kb.graph import PREPOSITIONS, REVERSE, Graph, reverse
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.english.column_words import words_for
from ke_core.models.imprint.english.thesaurus import alike
from ke_core.models.imprint.english.words import telling_words
from ke_core.models.imprint.program.catalogue import Column
from ke_core.templates import slots, wordings
from ke_core.templates.graph_wordings import PHRASINGS
from ke_core.templates.template import Template

IRREGULAR = [
    own.split() for own in "write wrote written,make made made,build built built,lead led led,run ran run".split(",")
]
IRREGULAR += [
    own.split() for own in "teach taught taught,sell sold sold,win won won,know knew known,hold held held".split(",")
]
DESCRIBED_ROLES, MAX_NEW_WORDS, MAX_ROLES_OF_A_WORD = 3, 2, 7
EXAMPLES_PER_ACCIDENT = 200
"""Among so many, some word meets some edge by chance, so a word needs one more example for each."""
MAX_BOTH_WAYS = 0.02
"""A share of a relation's nodes. In a large graph, a few stand at both ends by a slip or by a shared name."""


def one_way(graph: Graph) -> set[str]:
    """The relations of which hardly a node is both a subject and an object. The node then tells which way is meant."""
    ends = graph.arcs.select("node", "role", relation=pl.col("role").str.strip_prefix(REVERSE)).unique()
    shares = ends.group_by("relation").agg(both=pl.col("node").is_duplicated().mean())
    return set(shares.filter(pl.col("both") < MAX_BOTH_WAYS)["relation"])


def roles_of_words(
    graph: Graph, synonyms: Mapping[str, list[str]], templates: Sequence[Template]
) -> dict[str, list[str]]:
    """The roles that a node may have if it is a word's subject or owner. A word keeps those that it fits best."""
    meant: dict[str, list[str]] = {}
    for pairs in reversed(_words_by_fit(graph, synonyms, templates)):
        own: dict[str, list[str]] = {}
        for (word, role), _ in Counter((word.lower(), role) for word, role in pairs).most_common():
            own.setdefault(word, []).append(role)
        meant |= own
    return {word: roles[:MAX_ROLES_OF_A_WORD] for word, roles in meant.items()}


def _words_by_fit(
    graph: Graph, synonyms: Mapping[str, list[str]], templates: Sequence[Template]
) -> list[Iterable[tuple[str, str]]]:
    roles = list(dict.fromkeys([*graph.labels, *(role.removeprefix(REVERSE) for role in graph.roles)]))
    spoken, plain = {role: graph.phrasing(role) for role in roles}, one_way(graph)
    # The last two kinds of words do not say which way they go.
    columns = [
        Column(role, label, "category", ())
        for role, (_, label) in spoken.items()
        if role.removeprefix(REVERSE) in plain
    ]
    return [
        ((label, role) for role, (_, label) in spoken.items()),
        (
            (word, role)
            for role, (_, label) in spoken.items()
            for own in (role, label)
            for word in synonyms.get(own, [])
        ),
        (
            (word, reverse(role) if is_turned else role)
            for role, (kind, label) in spoken.items()
            for word, is_turned in dict.fromkeys(_forms(kind, label))
        ),
        ((word, role) for word, role in _of_examples(templates) if role.removeprefix(REVERSE) in plain),
        ((word, column.name) for word, column in words_for(columns) if word not in COMMON_WORDS - {"where", "when"}),
    ]


def _forms(kind: str, label: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it turns the relation round, as "owns" does "owned by"."""
    verb, _, rest = label.partition(" ")
    if kind == "noun":
        yield from ((form, False) for form in alike(label))
        stems, is_passive = [label[:-2], label[:-1]] if label.endswith(("er", "or")) else [], True
    elif kind == "state" and rest != "by":
        yield from [(verb, False)] * (verb not in PREPOSITIONS)
        return
    else:
        stems, is_passive = [verb[:-2], verb[:-1]] if verb.endswith("ed") else [singular(verb)], kind == "state"
    past = next((forms for forms in IRREGULAR if verb in forms or set(stems) & set(forms)), None)
    ending = "" if is_passive else rest
    for stem in [past[0]] if past else stems:
        done, participle = past[1:] if past else [stem.removesuffix("e") + "ed"] * 2
        for form in (stem, plural(stem), done, stem.removesuffix("e") + "ing"):
            yield from ((text, is_passive) for text in dict.fromkeys([f"{form} {ending}".strip(), form]))
        if not ending:
            doers = (form for suffix in ("er", "or") for form in alike(stem.removesuffix("e") + suffix))
            yield from ((text, not is_passive) for text in [f"{participle} by", *doers])


def _of_examples(templates: Sequence[Template]) -> list[tuple[str, str]]:
    """A short request that names one node stands for the edge that leads from there to what its reply names.

    A word that people mostly say without meaning that edge, as in "any idea", stands for nothing.
    """
    pairs, uses = list[tuple[str, str]](), Counter[str]()
    for template in (template for template in templates if template.kind in ("example", "written")):
        arcs = [(fact["name"], fact["column"], fact["value"]) for fact in template.facts]
        arcs += [(end, reverse(role), start) for start, role, end in arcs]
        for request, reply in pairwise(template.messages):
            asked, said = (slots.slots_in_turns([turn]) for turn in (request, reply))
            roles = {role for start, role, end in arcs if {start} == asked and {end} == said - asked}
            words = telling_words(slots.literal_text(request["content"]))
            if request["role"] == "user":
                uses.update(words)
                pairs += [(word, min(roles)) for word in words if len(roles) == 1 and len(words) <= MAX_NEW_WORDS]
    counts, fewest = Counter(pairs), 1 + len(templates) // EXAMPLES_PER_ACCIDENT
    return [(word, role) for word, role in pairs if counts[word, role] >= max(fewest, uses[word] / 2)]


def facts_as_typed(graph: Graph) -> pl.DataFrame:
    """Nodes such as X-Ray and X Ray are typed alike. Where both have a role, its one answer gives the facts of both."""
    names = graph.tables[0].frame["name"]
    keys = pl.DataFrame({"name": names, "key": pl.Series([key_of(name) for name in names], dtype=pl.String)})
    facts, is_shared = graph.facts.join(keys, "name", maintain_order="left"), pl.struct("key", "column").is_duplicated()
    both = pl.format("{} ({})", "value", "name").str.join("; ")
    merged = (
        facts.filter(is_shared).group_by("key", "column", maintain_order=True).agg(pl.col("name").first(), value=both)
    )
    return pl.concat(rows.select("name", "column", "value") for rows in (facts.filter(~is_shared), merged))


def sentences(graph: Graph) -> pl.DataFrame:
    """For each `name` and role, which is its `column`: the answer's `text`, and the `other` node if there is one."""
    leads = {
        role: wordings.word_for(PHRASINGS[kind].lead, label, "\0").split("\0")
        for role in graph.roles
        for kind, label in [graph.phrasing(role)]
    }
    before, after = (pl.col("column").replace_strict({role: own[n] for role, own in leads.items()}) for n in (0, 1))
    lone = graph.arcs.unique(["node", "role"], keep="none").rename({"node": "name", "role": "column"})
    facts = facts_as_typed(graph).join(lone, ["name", "column"], "left", maintain_order="left")
    return facts.with_columns(text=pl.concat_str(before, "name", after, pl.lit(" "), "value", pl.lit(".")))


def descriptions(graph: Graph, facts: pl.DataFrame) -> pl.DataFrame:
    """For each `name`, the `text` of its most telling facts."""
    ranks = pl.col("column").replace_strict({role: rank for rank, role in enumerate(graph.ranking)}, default=-1)
    ranked = facts.sort(pl.col("column").str.starts_with(REVERSE), ranks, maintain_order=True)
    return ranked.group_by("name", maintain_order=True).agg(pl.col("text").head(DESCRIBED_ROLES).str.join(" "))
