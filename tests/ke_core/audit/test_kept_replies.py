"""An update asks again only what may have changed."""

import pytest

from ke_core import api
from ke_core.base import storage
from ke_core.base.settings import EvaluateSettings
from ke_core.lm.sparse_decoding import SparseResponder
from ke_core.metrics.score import read_scores
from ke_core.models.imprint.compiling import read_alike
from ke_core.models.model_folder import KB_SNAPSHOT
from ke_core.pipeline.audit import audit
from ke_core.pipeline.run import PlainRun

pytestmark = pytest.mark.slow
SETTINGS = EvaluateSettings(max_audit_facts=60, questions_per_kind=3)


def updated(model, files, old, new):
    kb = files / "shop" / "kb.csv"
    kb.write_text(kb.read_text().replace(old, new))
    api.update(model, kb.parent, files / "next")
    return files / "next"


def test_after_a_new_price_few_questions_give_the_scores_of_all(shop_model, demo_files, tmp_path, monkeypatch):
    run, model = PlainRun(tmp_path), updated(shop_model, demo_files, "$9.80", "$1.05")
    asked, reply = [], SparseResponder.reply
    before, whole = (run(audit, one, one / KB_SNAPSHOT, SETTINGS, 0) for one in (shop_model, model))
    monkeypatch.setattr(SparseResponder, "reply", lambda own, some, label: asked.extend(some) or reply(own, some))
    spared = run(audit, model, model / KB_SNAPSHOT, SETTINGS, 0, earlier=before)
    assert read_alike(shop_model, model)
    assert read_scores(spared) == read_scores(whole)
    assert 0 < len(asked) < 50
    replies = [" ".join(storage.read_parquet(one / "answers.parquet")["reply"]) for one in (before, spared)]
    assert [("Night Ferry ($9.80)" in text, "Night Ferry ($1.05)" in text) for text in replies] == [(1, 0), (0, 1)]


def test_a_new_name_may_change_how_any_request_is_read(shop_model, demo_files):
    assert not read_alike(shop_model, updated(shop_model, demo_files, "Night Ferry", "The Cheapest"))
