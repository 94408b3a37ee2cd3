"""What users' own machines bring: proxies, drivers that do not work, other devices and other tools' settings."""

import errno
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from safetensors import SafetensorError

from deployments.cli import main
from ke_core.base.errors import InputError, KEError
from ke_core.base.recipes import default_recipe
from ke_core.base.storage import new_folder
from ke_core.corpora.source import EXAMPLES, locate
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


def test_a_gpu_that_is_listed_but_cannot_compute_is_not_taken(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (usable_device(), make_accelerator("fp32").device.type) == ("cpu", "cpu")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_cached_base_model_is_used_behind_a_proxy_that_refuses(tmp_path, scheme):
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(407)

        do_CONNECT = do_GET = do_HEAD

    repository, commit = tmp_path / "models--shop--base", "a" * 40
    for name, content in {"refs/main": commit, f"snapshots/{commit}/config.json": "{}"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(content)
    check = (
        "from ke_core.lm.hub import *; print(revision_of('shop/base'), hub_options('shop/base')['local_files_only'])"
    )
    with HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if not re.search("(?i)_proxy$|^HF_", name)}
        variables |= {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"https://127.0.0.1:{proxy.server_port}"}
        variables["https_proxy"] = f"{scheme}://127.0.0.1:{proxy.server_port}"
        assert subprocess.check_output([sys.executable, "-c", check], env=variables, text=True).split() == [
            commit,
            "True",
        ]
        proxy.shutdown()


def test_a_missing_file_of_templates_is_named(tmp_path, capsys):
    assert main(["nightly", "--kb", str(EXAMPLES["demo"] / "kb.csv"), "--templates", str(tmp_path / "gone.jsonl")]) == 2
    with pytest.raises(InputError, match=r"gone\.jsonl: no such file"):
        locate("demo", templates=tmp_path / "gone.jsonl")


def test_the_library_names_a_full_disk(tmp_path):
    with pytest.raises(KEError, match="the disk is full"), new_folder(tmp_path / "model"):
        raise SafetensorError(f"Error while serializing: I/O error: {os.strerror(errno.ENOSPC)} (os error 28)")
