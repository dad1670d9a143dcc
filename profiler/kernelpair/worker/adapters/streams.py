"""Stalls a CUDA stream, for which torch has no public API."""

import torch

CYCLES_PER_MS = 2_000_000  # at about the highest SM clock; a lower clock only stalls longer


def stall_current_stream(milliseconds: float) -> None:
    torch.cuda._sleep(int(milliseconds * CYCLES_PER_MS))


def synchronize() -> None:
    """Synchronize device 0. Without an explicit index, torch takes several microseconds longer."""
    torch.cuda.synchronize(0)
