"""The device that computes."""

import torch


def usable_device() -> str:
    """CUDA or the CPU, and no device whose results we cannot vouch for."""
    torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each shape, and nearly every batch has its own.
    return "cuda" if torch.cuda.is_available() and _cuda_computes() else "cpu"


def _cuda_computes() -> bool:
    """torch lists a device even if its build has no kernels for it, or its driver is too old."""
    try:
        return torch.ones(1, device="cuda").item() == 1
    except (RuntimeError, AssertionError):
        return False


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bf16. Emulation is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def describe_hardware() -> str:
    if usable_device() == "cuda":
        return f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}"
    threads, precision = torch.get_num_threads(), ", bf16" * has_bf16(torch.device("cpu"))
    return f"{torch.cpu.get_capabilities()['cpu_name']}, {threads} thread{'s' * (threads > 1)}{precision}"
