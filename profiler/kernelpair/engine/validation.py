"""Checks that a worker's well-typed messages are in order and hold usable values."""

import math

from kernelpair.model.result import Result, Update
from kernelpair.model.timing import Contender, Metric
from kernelpair.protocol.framing import ProtocolError
from kernelpair.protocol.worker_messages import CleanupFinished, Compiled, ExtendTimeout, Message


def validate_message(message: Message, *, has_outcome: bool) -> None:
    """Raise `ProtocolError` if `message` is out of order or has an invalid value.

    `has_outcome` is whether the worker has sent the job's outcome, which only `CleanupFinished` may follow.
    """
    if isinstance(message, CleanupFinished) != has_outcome:
        order = "after" if has_outcome else "before"
        raise ProtocolError(f"{type(message).__name__} was sent {order} the outcome")
    if isinstance(message, ExtendTimeout | Compiled) and not math.isfinite(message.seconds):
        raise ProtocolError(f"{type(message).__name__}.seconds must be finite, got {message.seconds}")
    if isinstance(message, Update):
        validate_measurements(message)


def validate_measurements(source: Result | Update) -> None:
    """Raise `ProtocolError` for launch parameters or times that the analysis cannot use."""
    for kernel in source.kernels or ():
        if kernel.threads_per_block < 1:
            raise ProtocolError(f"threads_per_block must be at least 1, got {kernel.threads_per_block}")
        if min(*kernel.grid, kernel.registers_per_thread, kernel.shared_bytes) < 0:
            raise ProtocolError("grid, registers_per_thread and shared_bytes must not be negative")
    if timing := source.timing:
        if timing.get_side_timing(Contender.KERNEL) is None:
            raise ProtocolError("timing has no entry for the kernel")
        all_series = filter(None, (side.get_series(metric) for side in timing.sides for metric in Metric))
        if not all(min(series.times_us, default=-1) >= 0 for series in all_series):
            raise ProtocolError("times_us must not be empty or negative")
