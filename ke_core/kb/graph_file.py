"""A user's file of triples, in any form that a table may have."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from ke_core.base.errors import InputError
from ke_core.base.places import RDF_FORMATS, Database, Place
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import check_limit
from ke_core.kb.diff import diff
from ke_core.kb.files import read_grid
from ke_core.kb.graph import COLUMNS, REVERSE, Graph
from ke_core.kb.layout import Grid
from ke_core.kb.publishing import public_triples
from ke_core.kb.rdf import read_rdf, with_spoken_names
from ke_core.kb.table import TABLE, identifier

logger = logging.getLogger(__name__)

HEADERS = [
    {"subject", "subj", "s", "head", "h", "source", "src", "from", "entity"},
    {"relation", "relationship", "rel", "r", "predicate", "pred", "p", "property", "attribute", "edge", "label"},
    {"object", "obj", "o", "tail", "t", "target", "dst", "to", "value"},
]
KEYED_ENDINGS = {".json", ".jsonl", ".ndjson", ".parquet"}
RELATION_LIKE = r"^[~/]?\p{Ll}[\p{L}_ :/.#-]*$|^\p{Lu}+(_\p{Lu}+)+$|^P\d+$"
MANY_RELATIONS = 2000
FORM = "A graph has three columns: subject, relation and object."


def read_graph(path: Place, settings: KBSettings) -> Graph:
    return make_graph(public_triples(_read_triples(path), settings), settings, path)


def _read_triples(path: Place, respells: bool = True) -> pl.DataFrame:
    if isinstance(path, Database) or path.is_dir():
        raise InputError(f"{path}: a graph is one file of triples, not a folder or a database.")
    if path.suffix.lower() in RDF_FORMATS:
        return read_rdf(path)
    grid = [(place, cells) for place, cells in read_grid(path, bare_tabs=True) if any(cells)]
    start = next((index for index, (_, cells) in enumerate(grid) if sum(map(bool, cells)) > 1), 0)  # Below any title.
    positions = _named_positions(grid[start][1]) if grid else None
    has_header = bool(positions) or path.suffix.lower() in KEYED_ENDINGS
    rows = grid[start + has_header :]
    if grid and not positions:
        _refuse_missing_relation(*grid[start], path)
    triples = _triples(rows, positions, path)
    triples = triples if positions else _in_usual_order(triples, path)
    if not has_header and _stands_apart(triples):
        logger.warning("%s, %s is read as a triple. If it is a header: %s", path, rows[0][0], FORM)
    return with_spoken_names(triples) if respells else triples


def read_next_graph(path: Place, old: Graph, settings: KBSettings) -> Graph:
    """Relations keep the case that they had. A subgraph takes in the nodes that changed."""
    # A model of format 1 learnt addresses and underscores as they stood.
    respells = not old.triples["subject"].str.contains(r"^\S*(_|://)\S*$").any()
    read = make_graph(public_triples(_read_triples(path, respells), settings, old), KBSettings(), path)
    spellings = {name.lower(): name for name in old.relation_sizes}
    recased = {name: spellings.get(name.lower(), name) for name in read.relation_sizes}
    triples = read.triples.with_columns(pl.col("relation").replace(recased))
    new = Graph(triples.sort(pl.all()), dict(settings.labels), settings.fact_columns, None, old.ranking)
    new = new.with_only([(TABLE, relation) for relation in old.relation_sizes])
    if old.subgraph is None:
        return new
    return replace(new, subgraph=sorted({*old.subgraph, *diff(old, new).touched_names} & new.degrees.keys()))


def make_graph(triples: pl.DataFrame, settings: KBSettings, origin: object) -> Graph:
    """`~r` is `r` backward. Names that differ only in case are one, in its commonest spelling."""
    backward = pl.col("relation").str.starts_with(REVERSE)
    triples = triples.select(
        subject=pl.when(backward).then("object").otherwise("subject"),
        relation=pl.col("relation").str.strip_chars_start(REVERSE + " "),
        object=pl.when(backward).then("subject").otherwise("object"),
    ).filter(pl.all_horizontal(pl.all() != ""))
    if triples.is_empty():
        raise InputError(f"{origin}: the KB is empty. {FORM}")
    for columns in (["subject", "object"], ["relation"]):
        counts = pl.concat([triples[column].rename("text") for column in columns]).value_counts()
        usual = pl.col("text").first().over(pl.col("text").str.to_lowercase())
        spellings = counts.sort("count", "text", descending=[True, False]).select("text", usual=usual)
        triples = triples.with_columns(pl.col(columns).replace_strict(spellings["text"], spellings["usual"]))
    graph = Graph(triples.unique().sort(COLUMNS))
    for role in [*(settings.fact_columns or []), *settings.labels]:
        if role not in graph.roles:
            raise InputError(f"{origin}: no relation {role!r}. The graph has {', '.join(graph.fact_columns)}.")
    return Graph(graph.triples, dict(settings.labels), settings.fact_columns)


def _named_positions(header: list[str | None]) -> list[int] | None:
    names = [identifier(cell) if cell else "" for cell in header]
    positions = [next((place for place, name in enumerate(names) if name in known), -1) for known in HEADERS]
    return None if -1 in positions else positions


def _refuse_missing_relation(place: str, header: list[str | None], path: Path) -> None:
    names, (subjects, relations, objects) = {identifier(cell) for cell in header if cell}, HEADERS
    if names & subjects and names & objects and len(names) != len(COLUMNS):
        raise InputError(f"{path}, {place}: no relation column was found. Name it {', '.join(sorted(relations))}.")


def _in_usual_order(triples: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Relations are few, and are written like headers. Names are many, or have capitals or digits."""
    sizes = {cells.name: cells.n_unique() for cells in triples}
    plain = {cells.name for cells in triples if cells.str.contains(RELATION_LIKE).sum() > 0.9 * len(cells)}
    fewest = min(sizes, key=lambda column: (sizes[column], column not in plain))
    if fewest == "relation" or sizes["relation"] < 2 * sizes[fewest]:
        return triples
    number = COLUMNS.index(fewest) + 1
    if fewest not in plain or ("relation" in plain and sizes["relation"] < MANY_RELATIONS):
        if "relation" not in plain:
            logger.warning(
                "%s: column 2 is read as the relation. If it is column %d, add a header. %s", path, number, FORM
            )
        return triples
    logger.warning("%s: column %d has by far the fewest values, and is read as the relation.", path, number)
    subject, target = (column for column in COLUMNS if column != fewest)
    return triples.select(subject=subject, relation=fewest, object=target)


def _triples(rows: Grid, positions: list[int] | None, path: Path) -> pl.DataFrame:
    """Without a header that names them, there must be just three columns."""
    first = min((next(place for place, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    wanted = positions or [first, first + 1, first + 2]
    triples, incomplete = [], []
    for place, cells in rows:
        if len(cells) <= max(wanted) or (not positions and any(cells[first + 3 :])):
            raise InputError(f"{path}, {place}: {len(cells) - first} cells. {FORM}")
        triple = [cells[position] or "" for position in wanted]
        check_limit(max(map(len, triple)), "characters", f"{path}, {place}, a cell")
        triples.append(triple)
        if not all(triple):
            incomplete.append(place)
    if incomplete:
        logger.warning(
            "%s: %d triples have an empty cell and are left out, from %s.", path, len(incomplete), incomplete[0]
        )
    return pl.DataFrame(triples, schema=dict.fromkeys(COLUMNS, pl.String), orient="row")


def _stands_apart(triples: pl.DataFrame) -> bool:
    """The first row shares nothing with the others."""
    return len(triples) > 1 and not any(triples[column][1:].is_in(triples.row(0)).any() for column in COLUMNS)
