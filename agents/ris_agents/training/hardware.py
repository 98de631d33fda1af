"""Choosing torch's device, precision and threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ris_gym.core.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA when present, and otherwise the CPU."""
    present = ["cpu"]
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name == "auto":
        name = "cuda" if "cuda" in present else "cpu"
    if name not in present:
        raise InputError(
            f"The device {name!r} is not available. Expected one of: auto, {', '.join(present)}."
        )
    return torch.device(name)


def matrix_precision(device: torch.device) -> torch.dtype:
    """bfloat16 on CPUs that have instructions for it, where it is up to four times as fast."""
    return torch.bfloat16 if device.type == "cpu" and _cpu_has_bfloat16() else torch.float32


def _cpu_has_bfloat16() -> bool:
    if not hasattr(torch.cpu, "get_capabilities"):  # Older versions have only private checks.
        return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    has = torch.cpu.get_capabilities()
    return bool(has.get("avx512_bf16") or has.get("amx_bf16"))


@contextmanager
def one_thread() -> Iterator[None]:
    """Torch's sums then round the same way however many cores there are."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def describe_hardware(device: torch.device) -> str:
    """For a checkpoint's provenance."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    precision = str(matrix_precision(device)).removeprefix("torch.")
    return f"CPU, threads: {torch.get_num_threads()}, matrix products in {precision}"
