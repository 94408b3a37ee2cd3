import zlib
from pathlib import Path

import polars as pl

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.settings import GenerateSettings, KBSettings
from ke_core.kb.corpus import Corpus
from ke_core.kb.files import table_of_records
from ke_core.kb.graph import COLUMNS
from ke_core.kb.graph_file import make_graph
from ke_core.kb.read import read_kb
from ke_core.kb.tables import KB
from ke_core.relex.relex import SCHEMA, relex


def table(header, *rows, **settings):
    """A KB from lines of cells that are separated by |."""
    records = [dict(zip(header.split("|"), row.split("|"), strict=True)) for row in rows]
    return table_of_records(records, KBSettings(**settings), Path("kb"))


def read_table(path, settings):
    return read_kb(path, settings).only


def corpus_of(one_table, *dialogues):
    return Corpus(KB([one_table]), {"train": list(dialogues)})


def turns(*texts):
    return [(assistant if index % 2 else user)(text) for index, text in enumerate(texts)]


def dialogue(*texts):
    return Dialogue(str(zlib.crc32(repr(texts).encode())), turns(*texts))


def ke_dialogues(templates, kb, **settings):
    kb = kb if isinstance(kb, KB) else KB([kb])
    return pl.concat([SCHEMA.to_frame(), *relex(templates, kb, GenerateSettings(**settings), seed=0)])


def texts_of(dialogues):
    return [tuple(turn["content"] for turn in messages) for messages in dialogues["messages"].to_list()]


def graph_of(*lines, **settings):
    """A graph from triples whose parts are separated by |."""
    triples = pl.DataFrame([line.split("|") for line in lines], schema=COLUMNS, orient="row")
    return make_graph(triples, KBSettings(**settings), Path("graph"))
