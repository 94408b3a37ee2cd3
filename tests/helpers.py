import zlib
from pathlib import Path

import polars as pl

from ke_core.base import storage
from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.settings import GenerateSettings, KBSettings
from ke_core.corpora.smd.tracker import delex_own_kbs
from ke_core.delex.graph.delex import delex_graph
from ke_core.kb.corpus import Corpus
from ke_core.kb.files import table_of_records
from ke_core.kb.graph import COLUMNS, Graph
from ke_core.kb.graph_file import make_graph
from ke_core.kb.read import read_tables
from ke_core.kb.table import Fact
from ke_core.kb.tables import Tables
from ke_core.pipeline import generate
from ke_core.relex.fill import SCHEMA
from ke_core.relex.relex import relex


def table(header, *rows, **settings):
    """A KB from lines of cells that are separated by |."""
    records = [dict(zip(header.split("|"), row.split("|"), strict=True)) for row in rows]
    return table_of_records(records, KBSettings(**settings), Path("kb"))


def template_settings(
    drills_per_fact, variants=0, searches_per_fact=0, refusals=False, sampled_tables=(), examples=None
):
    """Only the kinds of template that a test asks for."""
    return GenerateSettings(
        drills_per_fact=drills_per_fact,
        variants=variants,
        searches_per_fact=searches_per_fact,
        refusals_per_row=int(refusals),
        sampled_tables=dict.fromkeys(sampled_tables, 1),
        templates=examples,
    )


def make_templates(corpus, settings):
    infer = delex_graph if isinstance(corpus.kb, Graph) else delex_own_kbs
    return generate.make_templates(corpus, infer, settings)


def write_dialogues(templates, kb, settings, seed, path):
    storage.stream_parquet(relex(templates, kb, settings, seed), SCHEMA, path)


def delex_corpus(corpus):
    return delex_own_kbs(corpus, template_settings(0))


def facts_of(kb):
    return [Fact(*row) for row in kb.facts.select("name", "column", "value").iter_rows()]


def read_table(path, settings):
    return read_tables(path, settings).only


def corpus_of(one_table, *dialogues):
    return Corpus(Tables([one_table]), {"train": list(dialogues)})


def turns(*texts):
    return [(assistant if index % 2 else user)(text) for index, text in enumerate(texts)]


def dialogue(*texts):
    return Dialogue(str(zlib.crc32(repr(texts).encode())), turns(*texts))


def ke_dialogues(templates, kb, **settings):
    kb = kb if isinstance(kb, Tables) else Tables([kb])
    return pl.concat([SCHEMA.to_frame(), *relex(templates, kb, GenerateSettings(**settings), seed=0)])


def texts_of(dialogues):
    return [tuple(turn["content"] for turn in messages) for messages in dialogues["messages"].to_list()]


def graph_of(*lines, **settings):
    """A graph from triples whose parts are separated by |."""
    triples = pl.DataFrame([line.split("|") for line in lines], schema=COLUMNS, orient="row")
    return make_graph(triples, KBSettings(**settings), Path("graph"))
