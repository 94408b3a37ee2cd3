"""The graph in kuzu. Only this module imports it, and every name reaches it as a parameter."""

import hashlib
import os
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from ke_core import storage
from ke_core.errors import KEError
from ke_core.graph.graph import Graph
from ke_core.graph.pattern import Pattern
from ke_core.home import ke_home

BUFFER_BYTES = 2**29
LOADING_BUFFER_BYTES = 2**31
MAX_FILE_BYTES = 2**34
PATTERN_SECONDS = 5
EDGES_SECONDS = 120
MAX_RESULTS = 100_000
FILE = "graph.kuzu"


class Store:
    def __init__(self, graph: Graph) -> None:
        self._connection = _connect(_loaded(graph) / FILE, BUFFER_BYTES, read_only=True)

    def edges(self, relation: str) -> pl.DataFrame:
        query = "MATCH (s:Node)-[e:Edge]->(o:Node) WHERE e.relation = $relation RETURN s.name AS s, o.name AS o"
        if (found := self._run(query, {"relation": relation}, EDGES_SECONDS)) is None:
            raise KEError(f"kuzu did not list the edges of {relation!r} within its bounds of time and memory.")
        return found

    def matches(self, pattern: Pattern) -> pl.DataFrame | None:
        """A column for each variable. None if there are too many, or if kuzu runs out of time or memory."""
        aliases = {variable: f"v{number}" for number, variable in enumerate(pattern.variables)}
        paths, values = [], {}
        for number, (subject, relation, target) in enumerate(pattern.edges):
            paths.append(f"({aliases[subject]}:Node)-[e{number}:Edge]->({aliases[target]}:Node)")
            values[f"e{number}.relation"] = relation
        values |= {f"{aliases[variable]}.kind": kind for variable, kind in pattern.types.items()}
        values |= {f"{aliases[variable]}.name": name for variable, name in pattern.names.items()}
        tests = [f"{place} = $p{number}" for number, place in enumerate(values)]
        tests += [f"{one}.name <> {other}.name" for one, other in combinations(aliases.values(), 2)]
        names = ", ".join(f"{alias}.name" for alias in aliases.values())
        query = f"MATCH {', '.join(paths)} WHERE {' AND '.join(tests)} RETURN {names} LIMIT {MAX_RESULTS + 1}"
        found = self._run(query, {f"p{number}": value for number, value in enumerate(values.values())}, PATTERN_SECONDS)
        if found is None or len(found) > MAX_RESULTS:
            return None
        return found.rename(dict(zip(found.columns, aliases, strict=True)))

    def _run(self, query: str, parameters: dict[str, str], seconds: float) -> pl.DataFrame | None:
        self._connection.set_query_timeout(int(1000 * seconds))
        try:
            return self._connection.execute(query, parameters).get_as_pl().sort(pl.all())
        except RuntimeError as error:  # kuzu raises nothing narrower.
            if "Interrupted" in str(error) or "Buffer manager" in str(error):
                return None
            raise


def _loaded(graph: Graph) -> Path:
    """The folder of this graph's database, which is loaded once."""
    nodes = pl.DataFrame(sorted(graph.types.items()), schema=["name", "kind"], orient="row")
    edges = graph.triples.select("subject", "object", "relation")
    key = hashlib.sha256((nodes.write_csv() + edges.write_csv()).encode()).hexdigest()[:32]
    folder = ke_home() / "cache" / "kuzu" / key
    if not (folder / FILE).is_file():
        with storage.atomic(folder / FILE) as draft:
            connection = _connect(draft, LOADING_BUFFER_BYTES, read_only=False)
            connection.execute("CREATE NODE TABLE Node(name STRING PRIMARY KEY, kind STRING)")
            connection.execute("CREATE REL TABLE Edge(FROM Node TO Node, relation STRING)")
            connection.execute("COPY Node FROM $rows", {"rows": nodes})
            connection.execute("COPY Edge FROM $rows", {"rows": edges})
            connection.execute("CHECKPOINT")
            connection.close()
            connection.database.close()
    os.utime(folder)  # Cleaning goes by the last use.
    return folder


def _connect(path: Path, buffer_bytes: int, read_only: bool) -> Any:
    import kuzu

    database = kuzu.Database(
        path, read_only=read_only, buffer_pool_size=buffer_bytes, max_db_size=MAX_FILE_BYTES, max_num_threads=2
    )
    return kuzu.Connection(database)
