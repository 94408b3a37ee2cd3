"""Reading a KB of either kind: tables or a graph."""

from collections.abc import Collection
from pathlib import Path

from ke_core import storage
from ke_core.graph.files import read_graph
from ke_core.graph.graph import METADATA_KEY, Graph
from ke_core.kb.folder import read_kb
from ke_core.kb.tables import KB
from ke_core.recipes import KBSettings

AnyKB = KB | Graph


def read_any_kb(path: Path, settings: KBSettings, not_tables: Collection[Path] = ()) -> AnyKB:
    """From a user's file."""
    return read_graph(path, settings) if settings.graph else read_kb(path, settings, not_tables)


def load_kb(path: Path) -> AnyKB:
    """From a stored one."""
    return Graph.load(path) if METADATA_KEY in storage.read_metadata(path) else KB.load(path)
