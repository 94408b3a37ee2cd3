"""Triples whose parts are addresses, spoken by their labels or their last parts. No address is ever fetched."""

import logging
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ke_core.base.errors import InputError
from ke_core.base.places import RDF_FORMATS
from ke_core.base.user_files import check_limit, read_text, tidy
from ke_core.kb.graph import COLUMNS

logger = logging.getLogger(__name__)

LABELS = ("prefLabel", "label", "name", "title")
"""The last parts of the relations that name a node, best first."""
OF_A_PERSON = re.compile(r"(foaf|vcard)\b.*[/#]title$")
"""This title is Mr or Dr, or a job's."""
ADDRESS = r"^<?(https?://|urn:)\S+$"
GIVES_AN_ADDRESS = re.compile(r"(?i)home ?page|url|website|image|depiction|same ?as|mbox|see ?also")
BASE = "http://example.invalid/"


def read_rdf(path: Path) -> pl.DataFrame:
    import rdflib

    check_limit(path.stat().st_size, "bytes of RDF", path)
    rdflib.NORMALIZE_LITERALS = False  # 4.50 stays as it was typed.
    logging.getLogger("rdflib").setLevel(logging.CRITICAL)
    text, kind = read_text(path), RDF_FORMATS[path.suffix.lower()]
    try:
        graph = rdflib.Graph("SimpleMemory").parse(data=text, format=kind, publicID=BASE)
        triples = sorted(
            (
                str(node),
                str(relation),
                str(other),
                (getattr(other, "language", None) or "en").lower().partition("-")[0],
                isinstance(other, rdflib.Literal),
            )
            for node, relation, other in graph
        )
        "".join(part for triple in triples for part in triple[:3]).encode()
    except Exception as error:  # Its parsers raise many kinds, assertions among them.
        raise InputError(
            f"{path}: not valid {'Turtle' if kind == 'turtle' else 'N-Triples'}: {tidy(str(error))[:200]}"
        ) from None
    in_english = {triple[:2] for triple in triples if triple[3] == "en"}
    triples = [triple for triple in triples if triple[3] == "en" or triple[:2] not in in_english]
    named = [triple for triple in triples if triple[4] and _is_label(triple[1]) and triple[2].strip()]
    named.sort(key=lambda triple: LABELS.index(last_part(triple[1])), reverse=True)
    labels = {node: tidy(label) for node, _, label, *_ in named}
    blanks = {str(node) for node in graph.all_nodes() if isinstance(node, rdflib.BNode)} - labels.keys()
    facts = [
        triple
        for triple in triples
        if not (triple[4] and labels.get(triple[0]) == tidy(triple[2]) and _is_label(triple[1]))
    ]
    kept = [triple for triple in facts if blanks.isdisjoint((triple[0], triple[2]))]
    if len(kept) < len(facts):
        logger.warning(
            "%s: %d triples are left out: a blank node without a label has no name.", path, len(facts) - len(kept)
        )
    check_limit(max((len(triple[2]) for triple in kept), default=0), "characters", f"{path}, a literal")
    return _spoken([(*triple[:3], triple[4]) for triple in kept], labels)


def _is_label(relation: str) -> bool:
    return last_part(relation) in LABELS and not OF_A_PERSON.search(relation)


def with_spoken_names(triples: pl.DataFrame) -> pl.DataFrame:
    """For a table of triples that were dumped with their addresses, or with underscores for spaces."""
    if triples["subject"].str.contains(ADDRESS).all():
        rows = triples.select(pl.all().str.strip_chars("<>"), is_text=~pl.col("object").str.contains(ADDRESS))
        return _spoken(rows.filter(pl.all_horizontal(pl.col(COLUMNS) != "")).rows(), {})
    if triples["subject"].str.contains(" ").any() or not triples["subject"].str.contains(r"_\p{Lu}|\p{Lu}.*_").any():
        return triples
    nodes = pl.col("subject", "object")
    is_a_name = ~nodes.str.contains(r"[ @]|://") & nodes.str.contains(r"[^_]")
    return triples.with_columns(
        pl.when(is_a_name).then(nodes.str.replace_all("_+", " ").str.strip_chars()).otherwise(nodes)
    )


def last_part(address: str) -> str:
    return (
        tidy(unquote(re.split(r"[/#]" if "/" in address else ":", address.rstrip("/#"))[-1]).replace("_", " "))
        or address
    )


def _spoken(triples: list[tuple[str, str, str, bool]], labels: dict[str, str]) -> pl.DataFrame:
    """The last part of each says whether its object is plain text."""
    relations = {relation: labels.get(relation) or last_part(relation) for _, relation, *_ in triples}
    as_text = {relation for relation, name in relations.items() if GIVES_AN_ADDRESS.search(name)}
    nodes = {node for node, *_ in triples}
    nodes |= {other for _, relation, other, is_text in triples if not is_text and relation not in as_text}
    names = {node: labels.get(node) or last_part(node) for node in sorted(nodes)}
    # Two things of one name must not become one node.
    for qualifier in (last_part, str):
        uses = Counter(name.lower() for name in names.values())
        names |= {
            node: f"{labels.get(node) or last_part(node)} ({qualifier(node)})"
            for node, name in names.items()
            if uses[name.lower()] > 1
        }
    rows = [
        (names[node], relations[relation], tidy(other) if is_text or relation in as_text else names[other])
        for node, relation, other, is_text in triples
    ]
    return pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String), orient="row")
