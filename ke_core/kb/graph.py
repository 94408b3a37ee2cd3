"""A graph KB: triples, and what follows from them alone."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from ke_core.base import storage
from ke_core.base.english import MAX_LISTED, listed
from ke_core.base.mentions import short_name
from ke_core.kb.kb import KB
from ke_core.kb.notes import Note, as_metadata, from_metadata
from ke_core.kb.table import TABLE, Table, identifier

COLUMNS = ["subject", "relation", "object"]
METADATA_KEY = "ke_graph"
REVERSE = "~"
"""A role is a relation as one of its ends sees it: `written_by` for the book, `~written_by` for its author."""
TYPE_RELATIONS = {"is_a", "isa", "a", "type", "rdf_type", "has_type", "instance_of", "is_instance_of"}
MAX_REPORTED_ROLES = 40
MIN_HOLDER_SHARE = 0.5
PREPOSITIONS = set("about after as at before by for from in into of on than to under with within".split())
VERBS = set(
    """adjoins borders built causes contains employs feeds follows hosts includes knows leads likes made makes manages
    needs offers owns plays prevents requires runs sells serves stocks supplies teaches treats uses won wrote""".split()
)

Triple = tuple[str, str, str]


def reverse(role: str) -> str:
    return role.removeprefix(REVERSE) if role.startswith(REVERSE) else REVERSE + role


def relation_words(relation: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", relation).lower()) or [relation]


def as_triple(node: str, role: str, other: str) -> Triple:
    return (other, reverse(role), node) if role.startswith(REVERSE) else (node, role, other)


@dataclass(frozen=True, eq=False)
class Graph(KB):
    triples: pl.DataFrame
    """Sorted and distinct, with no reversed relation."""
    labels: dict[str, str] = field(default_factory=dict)
    """What people call some roles."""
    asked: list[str] | None = None
    """The roles that people ask about, if not all."""
    subgraph: list[str] | None = None
    """The nodes that are taught, if not all."""
    earlier_ranking: list[str] = field(default_factory=list)
    """The `ranking` of the version before. It stands, so that the types in stored templates keep their meaning."""
    notes: list[Note] = field(default_factory=list)

    @cached_property
    def arcs(self) -> pl.DataFrame:
        """Each triple from both of its ends, sorted."""
        return self._unsorted_arcs.sort(pl.all())

    @property
    def _unsorted_arcs(self) -> pl.DataFrame:
        forward = self.triples.select(node="subject", role="relation", other="object")
        backward = self.triples.select(node="object", role=REVERSE + pl.col("relation"), other="subject")
        return pl.concat([forward, backward])

    @cached_property
    def degrees(self) -> dict[str, int]:
        return dict(self._unsorted_arcs.group_by("node").len().sort("node").iter_rows())

    @cached_property
    def relation_sizes(self) -> dict[str, int]:
        return dict(self.triples.group_by("relation").len().sort("relation").iter_rows())

    @property
    def roles(self) -> list[str]:
        """Those that hold facts."""
        present = [role for relation in self.relation_sizes for role in (relation, reverse(relation))]
        return [role for role in present if self.asked is None or role in self.asked]

    @property
    def fact_columns(self) -> list[str]:
        is_long = self.asked is None and len(self.roles) > MAX_REPORTED_ROLES
        return [f"all {len(self.relation_sizes)} relations in both directions"] if is_long else self.roles

    def qualified(self, table: str, column: str) -> str:
        return column

    def groups_of(self, column: str) -> list[str]:
        return ["backward" if column.startswith(REVERSE) else "forward"]

    def sizes(self) -> dict[str, int]:
        return {"nodes": len(self.degrees), "edges": len(self.triples)}

    def with_only(self, columns: Collection[tuple[str, str]]) -> Self:
        if self.asked is None:
            return replace(self, notes=[]) if self.notes else self
        kept = {role.removeprefix(REVERSE) for role in [*self.asked, *(column for _, column in columns)]}
        triples = self.triples.filter(pl.col("relation").is_in(kept))
        nodes = {*triples["subject"], *triples["object"]}
        subgraph = self.subgraph and [node for node in self.subgraph if node in nodes]
        ranking = [role for role in self.ranking if role.removeprefix(REVERSE) in kept]
        return replace(self, triples=triples, subgraph=subgraph, earlier_ranking=ranking, notes=[])

    @cached_property
    def tables(self) -> list[Table]:
        return [Table(pl.DataFrame({"name": list(self.degrees)}), "name", {})]

    def taught_rows(self, table: Table) -> int:
        return len(self.subgraph or self.degrees)

    def sheets(self, table: Table) -> dict[str | None, Table]:
        return self._sheets

    @cached_property
    def _sheets(self) -> dict[str | None, Table]:
        """A node that lacks a role which most nodes of its type have is a row with an empty cell."""
        types = pl.DataFrame(sorted(self.types.items()), schema=["name", "type"], orient="row")
        held = self.facts.join(types.with_columns(size=pl.len().over("type")), "name")
        usual = held.filter(pl.len().over("type", "column") >= MIN_HOLDER_SHARE * pl.col("size"))
        expected = types.join(usual.select("type", "column").unique(), "type").select("name", "column")
        cells = expected.join(self.facts, ["name", "column"], "full", coalesce=True)
        if self.subgraph is not None:
            cells = cells.filter(pl.col("name").is_in(self.subgraph))
        by_role = cells.sort("name").partition_by("column", as_dict=True)
        sheets: dict[str | None, Table] = {}
        for role in self.roles:
            phrasing, label = self.phrasing(role)
            frame = by_role.get((role,), cells.clear()).select("name", "value")
            sheets[role] = Table(frame, "name", {"value": label}, role=role, phrasing=phrasing)
        return sheets

    def phrasing(self, role: str) -> tuple[str, str]:
        """Return whether a role is a noun (genre), a verb (owns) or a state (written by), and its label."""
        if role in self.labels:
            return "noun", self.labels[role]
        relation, direction = role.removeprefix(REVERSE), " backward" * role.startswith(REVERSE)
        if relation in self.labels:
            return "noun backward", self.labels[relation]
        words = ["type"] if identifier(relation) in TYPE_RELATIONS else relation_words(relation)
        opening, rest = (words[0], words[1:]) if words[0] in ("has", "is", "was") and words[1:] else ("", words)
        if opening == "has":
            form = "noun"
        elif rest[-1] in PREPOSITIONS and (opening or not (rest[0] in VERBS or re.search(r"[^s]s$", rest[0]))):
            form = "state"
        elif rest[-1] in PREPOSITIONS or rest[0] in VERBS or (len(rest) == 1 and re.search(r"[^e]ed$", rest[0])):
            form = "verb"
        else:
            form = "noun"
        return form + direction, " ".join(rest)

    def links(self, node: str) -> dict[str, list[str]]:
        """Each neighbour, with the node's roles toward it."""
        if node not in self._links:
            found = defaultdict(list)
            for _, role, other in self.arcs.slice(self._starts[node], self.degrees[node]).iter_rows():
                found[other].append(role)
            self._links[node] = dict(found)
        return self._links[node]

    def neighbours(self, node: str, role: str) -> list[str]:
        return [other for other, roles in self.links(node).items() if role in roles]

    @cached_property
    def facts(self) -> pl.DataFrame:
        """For each node and role, its neighbours as an answer lists them."""
        groups = self.arcs.filter(pl.col("role").is_in(self.roles)).group_by("node", "role", maintain_order=True)
        firsts = groups.agg(pl.col("other").head(MAX_LISTED + 1))
        several = (firsts["other"].list.len() > 1).arg_true()  # Most have one neighbour, and need no Python.
        lists = pl.Series(map(listed, firsts["other"].gather(several).to_list()), dtype=pl.String)
        values = firsts["other"].list.first().scatter(several, lists)
        return firsts.select(table=pl.lit(TABLE), name="node", column="role", value=values)

    @property
    def cells(self) -> pl.DataFrame:
        return self.arcs.select(table=pl.lit(TABLE), name="node", column="role", value="other")

    @cached_property
    def type_arcs(self) -> pl.DataFrame:
        """Those that say what a node is."""
        relations = [relation for relation in self.relation_sizes if identifier(relation) in TYPE_RELATIONS]
        return self._unsorted_arcs.filter(pl.col("role").is_in(relations)).sort(pl.all())

    @cached_property
    def ranking(self) -> list[str]:
        """Roles, those first that nodes hold many times over. They tell most about a node, and are seldom missing."""
        telling = self._unsorted_arcs.filter(~pl.col("role").is_in(self.type_arcs["role"].unique().implode()))
        counts = telling.group_by("role").agg(repeats=pl.len() - pl.col("node").n_unique(), size=pl.len())
        ranked = counts.sort("repeats", "size", "role", descending=[True, True, False])["role"]
        return list(dict.fromkeys([*self.earlier_ranking, *ranked]))

    @cached_property
    def types(self) -> dict[str, str]:
        """A node's stated type, where the graph gives nodes one each. Else its role of the highest rank."""
        rank = pl.col("role").replace_strict({role: place for place, role in enumerate(self.ranking)}, default=None)
        best = self.arcs.sort(rank, "role", nulls_last=True).unique("node", keep="first")
        stated = self.type_arcs.unique("node", keep="first")
        is_single = len(stated) >= 0.95 * len(self.type_arcs)
        pairs = [best.select("node", "role"), *([stated.select("node", role="other")] if is_single else [])]
        return dict(pl.concat(pairs).iter_rows())

    @cached_property
    def spoken(self) -> dict[str, str]:
        """Short names, for the nodes that have one to themselves."""
        uses = Counter(short_name(node).casefold() for node in self.degrees)
        return {
            node: short for node in self.degrees if (short := short_name(node)) != node and uses[short.casefold()] == 1
        }

    def save(self, path: Path) -> None:
        fields = {"labels": self.labels, "asked": self.asked, "subgraph": self.subgraph}
        metadata = {METADATA_KEY: json.dumps(fields | {"earlier_ranking": self.ranking})}
        storage.write_parquet(self.triples, path, **metadata, **as_metadata(self.notes))

    @classmethod
    def load(cls, path: Path) -> "Graph":
        metadata = storage.read_metadata(path)
        return cls(storage.read_parquet(path), **json.loads(metadata[METADATA_KEY]), notes=from_metadata(metadata))

    @cached_property
    def _starts(self) -> dict[str, int]:
        return dict(self.arcs.with_row_index().unique("node", keep="first").select("node", "index").iter_rows())

    @cached_property
    def _links(self) -> dict[str, dict[str, list[str]]]:
        return {}
