import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from flows.cli.main import main
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.storage import fingerprint, read_parquet
from ke_core.corpora.smd import smd, tables
from ke_core.corpora.source import locate
from ke_core.relex.fill import fill
from ke_core.templates.sql import query_results
from tests import smd_files
from tests.helpers import make_templates, template_settings, texts_of


def test_known_scores_are_reproduced(ke_data, capsys):
    assert main(["score", "smd", str(ke_data / "scoring" / "smd-gpt-j.jsonl"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    keys = ["bleu", "entity_f1", "entity_f1.navigate", "entity_f1.weather", "entity_f1.schedule", "scored_dialogues"]
    assert [result[key] for key in keys] == [11.19, 48.18, 36.02, 58.00, 59.80, 304]
    assert [fingerprint(ke_data / "smd" / file.name) for file in smd.FILES] == [file.sha256 for file in smd.FILES]


def test_real_dialogues_are_results_of_their_own_queries(ke_data):
    corpus = locate("smd").read(KBSettings())
    dialogues = {dialogue.id: dialogue for dialogue in corpus.splits["train"][:300]}
    templates, _ = make_templates(replace(corpus, splits={"train": list(dialogues.values())}), template_settings(0))
    assert len(templates) > 150
    for template in templates:
        source = dialogues[template.source_id]
        frames = corpus.kb[template.table].with_rows(source.hints["rows"]).frames
        results = query_results(template.query, frames, np.random.default_rng(0), max_joined_rows=10**7)
        own = results.filter(*(pl.col(one["slot"]).cast(pl.String) == one["value"] for one in template.binding))
        assert len(own), source.messages


def test_a_week_of_weather_becomes_a_row_for_each_day():
    item = {"location": "ostley", "today": "sunday"} | dict.fromkeys(smd_files.DAYS, "raining, low of 20F, high of 30F")
    rows = tables.reshape("weather", [item])
    assert [(row["date"], row["relative_day"]) for row in rows if row["two_days"]] == [
        ("monday", "tomorrow"),
        ("sunday", "today"),
    ]
    assert {(row["weather"], row["low"], row["high"]) for row in rows} == {("rain", "20F", "30F")}


def calendar(**times):
    return [{"event": event.replace("_", " "), "date": "friday", "time": time} for event, time in times.items()]


WEEK = [{"location": "ostley", "today": "monday"} | dict.fromkeys(smd_files.DAYS, "snow, low of 20F, high of 30F")]


@pytest.mark.parametrize(
    ("domain", "items", "texts", "count"),
    [
        ("schedule", calendar(dinner="5pm", meeting="1pm"), ["When is dinner?", "At 5pm."], 2),
        ("schedule", calendar(dinner="5pm", meeting="1pm"), ["When do I eat?", "Dinner is at 5pm."], 1),
        ("schedule", calendar(tennis_activity="5pm", meeting="1pm"), ["When do I play tennis?", "At 5pm."], 1),
        ("schedule", calendar(dinner="5pm", meeting="1pm"), ["When is dinner today?", "At 5pm today."], 0),
        ("schedule", calendar(dinner="5pm", meeting="9am"), ["When is dinner?", "At 5pm in the evening."], 0),
        ("weather", WEEK, ["How is ostley on monday?", "It is 20F to 30F on monday."], 7),
        ("weather", WEEK, ["How is ostley?", "Expect snow monday to friday."], 0),
    ],
)
def test_words_that_fit_only_some_rows_are_not_spread_to_others(smd_folder, tmp_path, domain, items, texts, count):
    shutil.copytree(smd_folder, tmp_path, dirs_exist_ok=True)
    others = smd_files.records(0, rounds=1)
    (tmp_path / "kvret_train_public.json").write_text(json.dumps([smd_files.record(domain, items, texts), *others]))
    corpus = locate("smd", data=tmp_path).read(KBSettings())
    frames = corpus.kb[domain].with_rows(corpus.splits["train"][0].hints["rows"]).frames
    filled = [
        texts
        for template in make_templates(corpus, template_settings(0))[0]
        if template.source_id == "train-0"
        for texts in texts_of(fill(template, query_results(template.query, frames, np.random.default_rng(0))))
    ]
    assert len(filled) == count


def test_references_of_other_dialogues_are_refused(smd_folder, tmp_path):
    shutil.copytree(smd_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "glmp" / "test.txt").write_text("1 hi\thello\t[]")
    with pytest.raises(InputError, match="its dialogues are not those of kvret_test_public"):
        locate("smd", data=tmp_path).read(KBSettings())


def test_generate_writes_each_kbs_dialogues_and_takes_no_settings_for_one_kb(smd_folder, tmp_path, capsys):
    command = ["generate", "smd", "--data", str(smd_folder), "--out", str(tmp_path)]
    assert main(command) == 0
    assert set(read_parquet(tmp_path / "dialogues.parquet")["kb"]) == {"test-0", "test-1"}  # The third is of weather.
    assert main([*command, "--set", "generate.drills_per_fact=2"]) == 2
    assert "made for each KB" in capsys.readouterr().err
