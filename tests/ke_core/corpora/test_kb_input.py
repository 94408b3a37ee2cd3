import pytest

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.corpora import kb_input
from ke_core.corpora.source import Source, locate
from tests.helpers import make_templates


def read(corpus, folder, method):
    source = locate(corpus, data=folder)
    return source.read(source.recipe("cpu", {"method": method}).kb)


def test_gold_rows_are_the_named_ones_among_decoys_in_the_kbs_order(demo):
    table = demo.kb.only
    last, *_ = names = table.frame["name"].to_list()[::-1]
    everything = " ".join(str(cell) for row in table.frame[:20].select(table.fact_columns).rows() for cell in row)
    rows = kb_input.GoldRows(table).of(Dialogue("", [user(everything), assistant(f"Try the {last}.")]))
    chosen = [row["name"] for row in rows]
    assert (len(chosen), chosen[-1]) == (kb_input.GOLD_ROWS, last)
    assert chosen == sorted(chosen, key=names.index, reverse=True)


def test_a_dialogue_that_brings_a_kb_opens_with_all_of_it(smd_folder):
    for dialogue in read("smd", smd_folder, "kb_input").splits["test"]:
        opening, rows = dialogue.messages[0], dialogue.hints["rows"]
        assert opening["role"] == ("system" if rows else "user")
        assert all(cell in opening["content"] for row in rows for cell in row.values() if cell)


@pytest.mark.parametrize("corpus", ["camrest", "multiwoz"])
def test_the_scored_replies_stay_the_same(corpus, ke_data):
    plain, opened = (read(corpus, ke_data / corpus, method).splits["test"] for method in ("ke", "kb_input"))
    assert [one.replies() for one in opened] == [one.replies() for one in plain]
    assert sum(one.messages[0]["role"] == "system" for one in opened) > 0.7 * len(plain)


@pytest.mark.parametrize("example", ["demo", "graph-demo"])
def test_fewer_templates_are_among_the_more_and_a_baseline_has_none(example):
    source = locate(example)
    corpus = source.read(source.recipe("cpu", {}).kb)

    def templates(**settings):
        plan = source.recipe("cpu", {"generate.drills_per_fact": 2} | settings)
        return make_templates(corpus, plan.generate)[0]

    few, more = (
        {one.source_id for one in templates(**{"generate.templates": n}) if one.kind == "example"} for n in (2, 5)
    )
    assert (len(few), len(more), few < more) == (2, 5, True)
    assert templates(method="no_ke") == []
    assert Source(example, {}).model_name(None, "no_ke") == f"{example}-no_ke"
