"""What this process computes on, in words."""

import torch

from ke_core.lm.network import has_bf16


def describe_hardware() -> str:
    if torch.cuda.is_available():
        return f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}"
    threads, precision = torch.get_num_threads(), ", bf16" * has_bf16(torch.device("cpu"))
    return f"{torch.cpu.get_capabilities()['cpu_name']}, {threads} thread{'s' * (threads > 1)}{precision}"
