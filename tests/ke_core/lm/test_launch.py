"""The real trainer, through the real `accelerate launch`."""

import json

import psutil
import pytest
import torch
from safetensors.torch import load_file

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.recipes import make_recipe
from ke_core.models.finetuned import steps
from ke_core.relex.built_in import make_probes
from tests.helpers import make_templates, template_settings, write_dialogues

# Steps of two or three dialogues: the processes get unequal shares, and now and then one gets none.
SETTINGS = {"train.tokens": 3000, "train.batch_tokens": 96, "train.precision": "fp32", "launch.checkpoint_steps": 8}


@pytest.fixture(scope="module")
def train(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    demo.save(folder / "corpus.parquet")
    write_dialogues(
        make_templates(demo, template_settings(2))[0],
        demo.kb,
        make_recipe("tiny").generate,
        0,
        folder / "dialogues.parquet",
    )
    storage.write_parquet(make_probes(demo.kb, seed=0), folder / "probes.parquet")

    def train(name, settings, on_report=lambda report: None):
        recipe = make_recipe("tiny", SETTINGS | settings)
        files = folder / "corpus.parquet", folder / "dialogues.parquet", folder / "probes.parquet"
        output, work = folder / name, folder / f"{name}-work"
        output.mkdir(exist_ok=True)
        steps.train(
            output, *files, recipe.model, None, recipe.train, 0, launch=recipe.launch, work=work, on_report=on_report
        )
        reports = json.loads((output / "reports.json").read_text())
        return load_file(output / "weights" / "model.safetensors"), {
            report["step"]: report["loss"] for report in reports
        }

    return train


@pytest.fixture(scope="module")
def one_process(train):
    return train("one", {"launch.processes": 1})


def assert_same(trained, expected):
    assert trained[1] == pytest.approx(expected[1], abs=1e-4)
    gaps = torch.cat([(weight - expected[0][name]).abs().flatten() for name, weight in trained[0].items()])
    # Where a gradient is nearly zero, Adam can turn rounding into a step, which moves a weight by up to 3e-3.
    assert gaps.max() < 2 * 3e-3
    assert gaps.quantile(0.9999) < 1e-4


def trainers():
    return [
        child
        for child in psutil.Process().children(recursive=True)
        if child.status() != "zombie" and "ke_core.lm.train" in child.cmdline()
    ]


def test_two_processes_get_the_weights_of_one_whatever_the_users_default_is(train, one_process, tmp_path, monkeypatch):
    (tmp_path / "accelerate").mkdir()
    (tmp_path / "accelerate" / "default_config.yaml").write_text("distributed_type: DEEPSPEED\nunknown_key: 1\n")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    running = []
    two = train(
        "two", {"launch.processes": 2, "train.micro_batch_tokens": 32}, lambda _: running.append(len(trainers()))
    )
    assert running[0] == 3  # The launcher and two ranks.
    assert_same(two, one_process)
    losses = list(two[1].values())
    assert losses[-1] < losses[0] - 0.5


def test_an_interrupted_training_resumes_to_the_same_weights(train, one_process):
    def interrupt(report):
        if report["step"] == 20:
            started.extend(trainers())
            raise KeyboardInterrupt

    started, resumed_steps = [], []
    with pytest.raises(KeyboardInterrupt):
        train("resumed", {}, interrupt)
    assert started
    assert all(process.status() == "zombie" for process in psutil.wait_procs(started, timeout=10)[1])
    resumed = train("resumed", {}, lambda report: resumed_steps.append(report["step"]))
    assert 1 not in resumed_steps
    assert_same(resumed, one_process)


def test_an_accelerate_configuration_and_bf16(train, one_process, tmp_path):
    config = tmp_path / "accelerate.yaml"
    config.write_text("compute_environment: LOCAL_MACHINE\ndistributed_type: 'NO'\nnum_processes: 1\nuse_cpu: true\n")
    _, losses = train("configured", {"launch.accelerate_config": config, "train.precision": "bf16"})
    assert losses == pytest.approx(one_process[1], abs=0.1)
    assert losses != pytest.approx(one_process[1], abs=1e-6)


def test_a_base_model_that_does_not_load_is_named(train, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded as a causal LM"):
        train("absent", {"model.base": str(tmp_path)})
