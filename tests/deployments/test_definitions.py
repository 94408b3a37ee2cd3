from importlib import import_module
from typing import get_args

import pytest
import yaml
from prefect import Flow

from deployments import standard
from deployments.cli import main
from flows import forms
from ke_core.base.recipes import RECIPES
from ke_core.corpora.source import EXAMPLES, PUBLISHED
from tasks.cache_key import SOURCE_ROOT


def test_the_drop_downs_offer_every_corpus_and_recipe():
    assert list(get_args(get_args(forms.Corpus)[0])) == [*EXAMPLES, *PUBLISHED]
    assert list(get_args(get_args(forms.Recipe)[0])) == ["auto", *RECIPES]


def test_every_field_has_help():
    for flow in standard.FLOWS.values():
        assert all(field.get("description") for field in flow.parameters.properties.values()), flow.name


def test_every_flow_is_deployed_here_and_on_work_pools():
    modules = [import_module(f"flows.{path.stem}") for path in (SOURCE_ROOT / "flows").glob("[a-z]*.py")]
    flows = {one for module in modules for one in vars(module).values() if isinstance(one, Flow)}
    listed = yaml.safe_load((SOURCE_ROOT / "deployments" / "prefect.yaml").read_text())["deployments"]
    assert {one["entrypoint"] for one in listed} == {f"{one.fn.__module__}.{one.fn.__name__}" for one in flows}
    assert flows == {*standard.FLOWS.values(), standard.ke_adapt}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cron", "nightly"], "five fields"),
        (["--cron", "0 25 * * *"], "hour"),
        (["--timezone", "Mars/Base"], "not a time zone"),
        (["--timezone", "../UTC"], "not a time zone"),
        (["--set", "gate.tolerance=-1"], "gate.tolerance"),
        (["--held-out", "absent.jsonl"], "no such file"),
    ],
)
def test_a_bad_schedule_is_refused_at_once(options, message, capsys):
    assert main(["nightly", "--kb", str(EXAMPLES["demo"] / "kb.csv"), *options]) == 2
    assert message in capsys.readouterr().err
