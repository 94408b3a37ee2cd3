"""What users' own machines bring: proxies, drivers that do not work, other devices and other tools' settings."""

import json
import os
import subprocess
import sys

import pytest
import torch

from deployments.cli import main
from ke_core.base.recipes import default_recipe
from ke_core.corpora.source import EXAMPLES
from ke_core.lm import launch
from ke_core.lm.hardware import usable_device
from ke_core.lm.trainer import make_accelerator


def test_a_driver_that_torch_cannot_use_gives_the_cpu_recipe_and_a_warning(tmp_path, monkeypatch, notices):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (default_recipe(), "torch cannot use a GPU" in notices.text) == ("cpu", True)


def test_another_accelerator_is_not_taken_and_cudnn_plans_no_attention(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (usable_device(), make_accelerator("fp32").device.type) == ("cpu", "cpu")
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("exempt", [{}, {"NO_PROXY": "intranet"}])
def test_loopback_never_goes_through_a_proxy(exempt):
    variables = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    check = "import flows, sys, urllib.request as u; print([bool(u.proxy_bypass(host)) for host in sys.argv[1:]])"
    command = [sys.executable, "-c", check, "127.0.0.1", "intranet", "example.org"]
    printed = subprocess.check_output(command, env=variables | exempt | {"http_proxy": "http://127.0.0.1:9"}, text=True)
    assert printed.strip() == str([True, bool(exempt), False])


def test_a_schedule_that_prefect_refuses_is_named(capsys):
    assert main(["nightly", "--kb", str(EXAMPLES["demo"] / "kb.csv"), "--cron", "0 2 LW * *"]) == 2
    assert "Prefect cannot keep this schedule" in capsys.readouterr().err


def test_reports_with_windows_line_ends_survive_two_resumes(tmp_path):
    reports = [{"step": step, "steps": 3, "loss": 1} for step in (1, 2)]
    (tmp_path / "reports.jsonl").write_bytes("".join(json.dumps(report) + "\r\n" for report in reports).encode() + b"{")
    for _ in range(2):
        assert launch._follow([sys.executable, "-c", ""], dict(os.environ), tmp_path, print) == reports
