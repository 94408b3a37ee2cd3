import polars as pl
import pytest

from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.kb.graph import COLUMNS
from ke_core.kb.graph_file import read_graph
from ke_core.kb.read import load_kb
from tests.helpers import graph_of

TRIPLES = [('"Big" Oak', "grows_in", "Málaga"), ("Elm, Old", "age", "090"), ("Elm, Old", "grows_in", "Málaga")]
TABS = "".join("\t".join(triple) + "\n" for triple in TRIPLES)
FRAME = pl.DataFrame(TRIPLES, schema=COLUMNS, orient="row")


def read(path, content, **settings):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_graph(path, KBSettings(**settings))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.txt", TABS),
        ("g.tsv", ("Trees\n\nhead\trelation\ttail\n" + TABS + TABS).replace("\n", "\r\n").encode("utf-16")),
        ("g.tsv", FRAME.write_csv(separator="\t")),
        ("g.csv", FRAME.write_csv(include_header=False).encode("cp1252")),
        ("g.csv", FRAME.with_row_index("").write_csv(separator=";")),
        ("g.csv", FRAME.select(Source="subject", Target="object", Label="relation", Weight=1).write_csv()),
        ("g.jsonl", FRAME.select(tree="subject", what="relation", answer="object").write_ndjson()),
        ("g.txt", TABS + "Málaga\t~grows_in\tElm, Old\nELM, OLD\tGrows_In\tmálaga\n"),
    ],
)
def test_a_graph_reads_the_same_however_it_is_saved(tmp_path, name, content):
    assert read(tmp_path / name, content).triples.rows() == TRIPLES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("subject,relation,object\n", "empty"),
        ("a,r,b\nc,r,d\ne,r\n", "line 3: 2 cells"),
        ("name,price,size,colour\nmug,1,2,red\n", "line 1: 4 cells"),
    ],
)
def test_a_file_that_is_no_graph_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "g.csv", content)


def test_what_is_left_out_or_doubtful_is_told(tmp_path, notices):
    assert len(read(tmp_path / "g.csv", "tree,fact,answer\nOak,age,9\nElm,age,\nAsh,age,7\n").triples) == 3
    assert "line 1 is read as a triple" in notices.text
    assert "1 triples have an empty cell and are left out, from line 3" in notices.text


def test_a_setting_must_name_a_relation(tmp_path):
    with pytest.raises(InputError, match="no relation 'height'"):
        read(tmp_path / "g.txt", TABS, labels={"height": "size"})


def test_a_stored_graph_opens_whole(tmp_path):
    graph = graph_of("a|r|b", "a|q|c", labels={"~r": "owner"}, fact_columns=["~r"])
    graph.save(tmp_path / "kb.parquet")
    loaded = load_kb(tmp_path / "kb.parquet")
    assert (loaded.triples.rows(), loaded.labels, loaded.types) == (graph.triples.rows(), graph.labels, graph.types)
    assert loaded.facts.rows() == [("kb", "b", "~r", "a")]


def test_the_relation_is_found_in_another_column(tmp_path):
    lines = ["Ash Lake,Norvale,region", "Elm Lake,Sudmark,region", "Ash Lake,Wye,outflow", "Elm Lake,Dee,outflow"]
    (tmp_path / "kb.csv").write_text("\n".join(lines))
    assert ("Ash Lake", "region", "Norvale") in read_graph(tmp_path / "kb.csv", KBSettings()).triples.rows()
    (tmp_path / "kb.csv").write_text("Source,Target,Type,Weight\nAsh Lake,Wye,Directed,1")
    with pytest.raises(InputError, match="no relation column"):
        read_graph(tmp_path / "kb.csv", KBSettings())
