import shlex

import pytest

from flows.cli.main import build_parser
from ke_core.base.errors import InputError
from ke_core.corpora.source import PUBLISHED, Source
from ke_core.research.report import Run, command_for, table_for, with_tables


def run(f1, command="ke run smd", method="ke", **more):
    scores = {"entity_f1": f1, **more}
    ends = {f"{name}_{end}": value + gap for name, value in scores.items() for end, gap in [("low", -1), ("high", 2)]}
    return Run(
        method,
        command,
        "A chip",
        scores | ends | {"parameters": 81_912_576, "work_minutes": 11.6, "scored_dialogues": 304},
    )


@pytest.mark.parametrize("corpus", PUBLISHED)
def test_a_rows_command_gives_its_recipe_back(corpus):
    source = Source(corpus, {})
    settings = {"seed": 2, "kb.labels": {"a": "it's b"}, "kb.fact_columns": ["a", "b c"], "model.dropout": True}
    settings |= {} if corpus.endswith("dial") else {"method": "no_ke"}
    plan = source.recipe("cpu", settings)
    typed = build_parser().parse_args(shlex.split(command_for(corpus, plan))[1:])
    assert (len(typed.set), source.recipe(typed.recipe, dict(typed.set))) == (len(settings), plan)
    assert command_for(corpus, source.recipe("gpu", {"gate.enabled": False})) == f"ke run {corpus} --recipe gpu"


def test_a_command_can_unset_a_setting():
    source = Source("camrest", {})
    command = command_for("camrest", plan := source.recipe("paper", {"generate.templates": None}))
    assert source.recipe("paper", dict(build_parser().parse_args(shlex.split(command)[1:]).set)) == plan


def test_a_table_has_the_newest_runs_their_seeds_and_the_paper():
    runs = [
        run(40, "ke run smd --set method=no_ke", "no_ke"),
        run(54, "ke run smd --set seed=1"),
        run(50, unadapted_entity_f1=30),
        run(99),
    ]
    assert table_for("smd", runs, "test").splitlines()[4:10] == [
        "| Ours, with KE | 50.00 (49.00–52.00) |  | 81.9 M | 12 | A chip | `ke run smd` |",
        "| Ours, with KE | 54.00 (53.00–56.00) |  | 81.9 M | 12 | A chip | `ke run smd --set seed=1` |",
        "| ↳ mean ± standard deviation of 2 seeds | 52.00 ± 2.83 |  |  |  |  |  |",
        "| ↳ `unadapted` | 30.00 (29.00–32.00) |  |  |  |  |  |",
        "| Ours, without KE | 40.00 (39.00–42.00) |  | 81.9 M | 12 | A chip | `ke run smd --set method=no_ke` |",
        "| The paper, with KE | 59.78 | 17.35 |  |  |  |  |",
    ]
    assert "paper" not in table_for("smd", runs, "dev")
    assert table_for("smd", runs, "dev").startswith("On the 304 dialogues of the dev split. With KE,")


def test_a_page_keeps_its_prose_and_its_other_tables():
    page = with_tables("# Results\n", {"smd": "old", "camrest": "kept"}).replace("## camrest", "Prose.")
    renewed = with_tables(page, {"smd": "new"})
    assert renewed == page.replace("old", "new") == with_tables(renewed, {"smd": "new"})
    assert renewed.startswith("# Results\n\n## smd\n\n<!-- ke report smd -->\nnew\n<!-- end of smd -->\n\nProse.")


def test_a_table_keeps_the_rows_of_commands_that_were_not_run_again():
    baseline, second = run(40, "ke run smd --set method=no_ke", "no_ke"), run(54, "ke run smd --set seed=1")
    others = [baseline, run(45, "ke run smd --set 'a=b|c'", unadapted_entity_f1=30)]
    page = with_tables("", {"smd": table_for("smd", [run(50), second, *others], "test")})
    renewed = with_tables(page, {"smd": table_for("smd", [run(61)], "test")})
    without_the_mean = [line for line in page.splitlines() if "↳ mean" not in line]
    assert renewed.splitlines() == [
        line.replace("50.00 (49.00–52.00)", "61.00 (60.00–63.00)") for line in without_the_mean
    ]
    assert "↳ mean" in with_tables(page, {"smd": table_for("smd", [baseline], "test")})


def test_a_table_that_lost_its_end_mark_is_refused():
    page = with_tables("", {"smd": "old"}).replace("<!-- end of smd -->", "Prose.")
    with pytest.raises(InputError, match="has no <!-- end of smd -->"):
        with_tables(page, {"smd": "new"})
