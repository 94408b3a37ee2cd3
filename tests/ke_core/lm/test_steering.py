from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from ke_core.base import storage
from ke_core.base.settings import GenerateSettings
from ke_core.lm import dataset
from ke_core.lm.encoding import Encoder
from ke_core.lm.schedule import Steering, steering_steps
from ke_core.relex.built_in import make_probes
from tests.helpers import facts_of, make_templates, template_settings, write_dialogues

REAL = 32


@pytest.fixture(scope="module")
def job(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    demo.save(folder / "corpus")
    write_dialogues(
        make_templates(demo, template_settings(4))[0],
        demo.kb,
        GenerateSettings(dialogues_per_row=4),
        0,
        folder / "dialogues",
    )
    storage.write_parquet(make_probes(demo.kb, seed=0), folder / "probes")
    files = {f"{name}_file": folder / name for name in ("corpus", "dialogues", "probes")}
    return SimpleNamespace(work_folder=folder, **files)


def test_the_mapped_dataset_equals_one_encoded_in_memory(job, demo, tokenizer, monkeypatch):
    monkeypatch.setattr(dataset, "BATCH_DIALOGUES", 100)
    mapped = dataset.encode(job, Encoder(tokenizer), 512)
    generated = storage.read_parquet(job.dialogues_file)["messages"].to_list()
    plain = Encoder(tokenizer).encode([source.messages for source in demo.splits["train"]] + generated, 512)
    assert isinstance(mapped.dialogues.ids, np.memmap)
    assert mapped.real_count == REAL
    for field in ("ids", "is_reply", "lengths"):
        assert np.array_equal(getattr(mapped.dialogues, field), getattr(plain, field))
    assert set(mapped.reply_vocabulary) == set(plain.ids[plain.is_reply])


def test_a_probe_scores_the_value_alone(job, demo, tokenizer):
    def likelihoods(probes):
        for index in range(len(probes.lengths)):
            one = probes.take(np.array([index]))
            scored.append(tokenizer.decode(one.ids[one.is_reply]).strip())
        return np.ones(len(probes.lengths))

    scored = []
    Steering(job, Encoder(tokenizer), 512, REAL).ask(likelihoods)
    assert scored == [fact.value for fact in facts_of(demo.kb)]


def test_drills_turn_to_the_missed_facts_and_nothing_else_moves(job, demo, tokenizer):
    generated, facts = storage.read_parquet(job.dialogues_file), facts_of(demo.kb)
    is_drill = np.array([False] * REAL + generated["template_id"].str.starts_with("drill-").to_list())
    order, known = np.arange(len(is_drill)), np.ones(len(facts))
    known[::20] = 0
    redrawn = Steering(job, Encoder(tokenizer), 512, REAL).redraw(order, known, np.random.default_rng(0))
    assert np.array_equal(redrawn[~is_drill], order[~is_drill])
    assert is_drill[redrawn[is_drill]].all()
    taught = Counter(tuple(fact.values()) for fact in generated["facts"][redrawn[is_drill] - REAL].explode())
    times = np.array([taught[fact] for fact in facts])
    assert times[known == 0].min() > 4 * times[known == 1].mean()
    assert times.min() >= 1


def test_rounds_are_spread_over_the_later_steps():
    assert steering_steps(100, 3) == [40, 60, 80]
    assert steering_steps(1, 4) == steering_steps(100, 0) == []
