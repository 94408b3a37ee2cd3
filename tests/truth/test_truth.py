"""`ke generate` on a domain with every hard case, judged by a checker that shares no code with it."""

import json

import pyarrow.parquet
import pytest

from flows.cli.main import main
from tests.helpers import turns
from tests.truth.checker import FOLDER, faults
from tests.truth.examples import FALSE, TRUE


def generate(out, variants):
    lines = [json.dumps({"messages": turns(*texts)}) for texts in [*TRUE.values(), *FALSE]]
    (out / "examples.jsonl").write_text("\n".join(lines))
    source = ["--kb", str(FOLDER), "--dialogues", str(out / "examples.jsonl")]
    settings = ["--set", "generate.dialogues_per_row=400", "--set", f"generate.variants={variants}"]
    assert main(["generate", *source, *settings, "--out", str(out)]) == 0
    return [pyarrow.parquet.read_table(out / f"{name}.parquet").to_pylist() for name in ("templates", "dialogues")]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("truth"), variants=0)


def test_the_checker_believes_the_true_examples_and_no_false_one():
    assert [case for case, texts in TRUE.items() if faults(turns(*texts))] == []
    ungrammatical = [["Hello.", "Rose is a inn."], ["Hello.", "Rose Cottage has 1 bedrooms."]]
    invented = [["Ask phone", "The phone of Ask is None."], ["Rose phone", "I don't know that name."]]
    assert [texts for texts in FALSE + ungrammatical + invented if not faults(turns(*texts))] == []


def test_no_generated_statement_is_false(tmp_path):
    templates, dialogues = generate(tmp_path, variants=8)
    used = {dialogue["template_id"] for dialogue in dialogues}
    kinds = {template["kind"] for template in templates if template["template_id"] in used}
    assert kinds == {"example", "variant", "opposite", "absent", "drill", "search", "empty", "unknown"}
    assert [(found, one["messages"]) for one in dialogues if (found := faults(one["messages"]))] == []


@pytest.mark.parametrize(("line", "case"), list(enumerate(TRUE, start=1)))
def test_each_case_is_kept_whole_and_is_rewritten_for_other_rows(generated, line, case):
    own = [one for one in generated[1] if one["template_id"] == f"example-line-{line}"]
    texts = {tuple(message["content"] for message in dialogue["messages"]) for dialogue in own}
    assert tuple(TRUE[case]) in texts
    assert len(texts) > 1


def test_a_fact_of_a_linked_row_is_that_rows(generated):
    own = [one for one in generated[1] if one["template_id"] == f"example-line-{len(TRUE)}"]
    emails = {(fact["name"], fact["value"]) for one in own for fact in one["facts"] if fact["column"] == "email"}
    assert emails == {("Rose Holdings", "desk@rose.example"), ("Alder Lets", "hello@alder.example")}
