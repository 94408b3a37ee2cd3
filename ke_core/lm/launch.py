"""Starting the trainer, through `accelerate launch` if it has several processes, and following its reports."""

import errno
import json
import logging
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ke_core.base.errors import InputError, KEError
from ke_core.base.progress import progress_bar
from ke_core.base.settings import LaunchSettings
from ke_core.lm.job import ALLOCATOR, OWNER_VARIABLE, RARE_COLLECTIONS, REPORT_MARK, Job, OnReport, Report

logger = logging.getLogger(__name__)

LOG_TAIL_LINES = 30
NO_SPINNING = {"GOMP_SPINCOUNT": "0", "KMP_BLOCKTIME": "0"}
"""A thread that spins while it waits takes the core from the one that it waits for, if anything else is running."""
RUN_ALONE = (
    f"import gc, runpy, sys; gc.set_threshold({RARE_COLLECTIONS}); del sys.argv[:2]; "
    "runpy.run_module(sys.argv[0], run_name='__main__', alter_sys=True)"
)
"""As `-m` does, with fewer collections of garbage."""


class Progress:
    def __init__(self, on_report: OnReport) -> None:
        self._on_report = on_report
        self._bar: tqdm | None = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, report: Report) -> None:
        if self._bar is None:
            self._bar = progress_bar("Training", total=report["steps"], initial=report["step"])
        self._bar.set_postfix(loss=f"{report['loss']:.3f}", refresh=False)
        self._bar.update(report["step"] - self._bar.n)
        self._on_report(report)


def new_job(launch: LaunchSettings, output: Path, work: Path, **fields: Any) -> Job:
    processes = None if launch.accelerate_config else launch.processes or max(1, len(_gpus()))
    folders: dict[str, Any] = {"output_folder": str(output), "work_folder": str(work)}
    return Job(processes=processes, checkpoint_steps=launch.checkpoint_steps, **folders | fields)


def launch_trainer(module: str, job: Job, launch: LaunchSettings, on_report: OnReport) -> list[Report]:
    """A call resumes from the checkpoint in the job's work folder, which the caller removes."""
    (work := Path(job.work_folder)).mkdir(parents=True, exist_ok=True)
    job.save(work / "job.json")
    launcher, environment = _placement(launch, job.processes, work)
    command = [sys.executable, *launcher, "-m", module, str(work / "job.json")]
    environment = {**ALLOCATOR, **NO_SPINNING, **environment, **os.environ, OWNER_VARIABLE: str(os.getpid())}
    logger.info("  on %s", ", ".join(_gpus()) or "the CPU")
    if launch.accelerate_config:
        logger.info("Any other machine joins with: accelerate launch --config_file FILE %s", shlex.join(command[-3:]))
    return _follow(command, environment, work, on_report)


def _placement(launch: LaunchSettings, processes: int | None, work: Path) -> tuple[list[str], dict[str, str]]:
    """What starts the trainer's module, and its variables. A default accelerate configuration is never read."""
    launcher = ["-m", "accelerate.commands.launch", "--config_file"]
    if processes is None:
        return [*launcher, str(launch.accelerate_config)], {}
    if processes == 1:  # The launcher would only import torch once more.
        return ["-c", RUN_ALONE], {}
    import torch

    environment = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes))}
    # On CPUs too: with --cpu, accelerate silently starts one process.
    config = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "MULTI_GPU", "num_processes": processes}
    config |= {"mixed_precision": "no", "main_process_ip": "127.0.0.1", "main_process_port": _free_port()}
    (work / "accelerate.json").write_text(json.dumps(config))
    if not _gpus():
        environment |= {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    return [*launcher, str(work / "accelerate.json")], environment


def _gpus() -> list[str]:
    """Their names. Without a driver, torch need not be imported to say that there are none."""
    if not any(map(shutil.which, ["nvidia-smi", "rocm-smi"])):
        return []
    import torch

    from ke_core.lm.hardware import usable_device

    count = torch.cuda.device_count() if usable_device() == "cuda" else 0
    return [torch.cuda.get_device_name(number) for number in range(count)]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _follow(command: list[str], environment: dict[str, str], work: Path, on_report: OnReport) -> list[Report]:
    log_path, history_path = work / "trainer.log", work / "reports.jsonl"
    # What an interrupted attempt reported still belongs to the loss curve.
    history_path.touch()
    whole_lines = history_path.read_bytes().split(b"\n")[:-1]
    os.truncate(history_path, sum(len(line) + 1 for line in whole_lines))
    reports = {report["step"]: report for report in map(json.loads, whole_lines)}
    with log_path.open("w") as log, history_path.open("a", buffering=1) as history, Progress(on_report) as progress:
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True)
        try:
            for line in process.stdout or []:
                if not line.startswith(REPORT_MARK):
                    continue
                report = json.loads(line.removeprefix(REPORT_MARK))
                if "error" in report:
                    raise InputError(report["error"])
                if "disk_full" in report:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                history.write(json.dumps(report) + "\n")
                reports.setdefault(report["step"], report)
                progress(report)
            process.wait()
        finally:
            process.terminate()
            process.wait()
    if process.returncode:
        tail = "\n".join(log_path.read_text().splitlines()[-LOG_TAIL_LINES:])
        raise KEError(f"The trainer ended with status {process.returncode}. The end of {log_path}:\n{tail}")
    return list(reports.values())
