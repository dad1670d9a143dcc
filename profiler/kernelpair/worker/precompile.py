"""Fills Triton's cache for a pair that is queued for the GPU."""

import os
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import torch
from triton.runtime.jit import JITFunction

from kernelpair.model.pair import Side
from kernelpair.protocol.worker_messages import RunJob
from kernelpair.worker.adapters.compile_clock import compile_with_launcher
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.loading import Loader
from kernelpair.worker.verdicts import NeedsGpu


def precompile(request: RunJob, loader: Loader, channel: EngineChannel, interpreter: Interpreter) -> float:
    """Call the kernel implementation on the CPU with launches skipped. Return the compile time in seconds."""
    spent_s = 0.0

    def compile_and_time(*args: Any, **kwargs: Any) -> Any:
        nonlocal spent_s
        started_s = _get_cpu_time_s()
        compiled = compile_with_launcher(*args, **kwargs)
        spent_s += _get_cpu_time_s() - started_s
        return compiled

    interpreter.unsupported_reason = NeedsGpu("it is only being compiled")
    with patch.object(JITFunction, "_do_compile", compile_and_time), suppress(BaseException):
        loaded_pair = LoadedPair(request, loader, channel)
        with torch.no_grad():
            loaded_pair.build(Side.KERNEL).module(*loaded_pair.draw_inputs(0))
    return spent_s


def _get_cpu_time_s() -> float:
    """Return the CPU time, including ptxas and the C compiler. Wall time would include time spent frozen."""
    return sum(os.times()[:4])
