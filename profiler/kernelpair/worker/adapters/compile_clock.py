"""Measures the compile time of Triton, C++ extensions and `torch.compile`, wherever a pair invokes them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from time import perf_counter
from typing import Any

import torch
from torch._dynamo import convert_frame
from torch.utils import cpp_extension
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import CompiledKernel
from triton.runtime.jit import JITFunction

from kernelpair.worker.adapters import compiler_diagnostics
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.stopwatch import Stopwatch

_COMPILERS = (
    (JITFunction, "_do_compile"),
    (cpp_extension, "_jit_compile"),
    (CompiledKernel, "_init_handles"),  # loads the kernel onto the GPU
    (convert_frame, "_compile"),
)
compile_stopwatch = Stopwatch()
_pause_stopwatch = Stopwatch()
compiler_diagnostics.install()  # before `_originals` is read, so that `stop` keeps it
_originals = [getattr(owner, name) for owner, name in _COMPILERS]


def get_active_time_s() -> float:
    """Return a monotonic time that excludes the pauses of this worker while other pairs are timed."""
    return perf_counter() - _pause_stopwatch.elapsed_s


def compile_with_launcher(*args: Any, **kwargs: Any) -> Any:
    """Compile a kernel and its launcher. Triton 3.6 builds one in C per signature, which needs no GPU."""
    compiled = _originals[0](*args, **kwargs)
    with suppress(Exception):  # the launch reports the error
        CudaLauncher(compiled.src, compiled.metadata)
    return compiled


def start(channel: EngineChannel, precompile_s: float) -> None:
    compile_stopwatch.elapsed_s = precompile_s
    triton, cpp, *gpu_compilers = map(compile_stopwatch.measure(), (compile_with_launcher, *_originals[1:]))
    for (owner, name), compiler in zip(
        _COMPILERS,
        (_wrap_with_gpu_release(triton, channel), _wrap_with_gpu_release(cpp, channel), *gpu_compilers),
        strict=True,
    ):
        setattr(owner, name, compiler)


def stop() -> None:
    """Remove the wrappers. Call it before timing, since every launch passes through one of them."""
    for (owner, name), compiler in zip(_COMPILERS, _originals, strict=True):
        setattr(owner, name, compiler)


def yield_gpu(channel: EngineChannel) -> None:
    """Block until the engine lets this check continue. It may time other pairs first."""
    torch.cuda.synchronize()
    with _pause_stopwatch.measure():
        channel.reacquire_gpu()


def _wrap_with_gpu_release(compiler: Callable[..., Any], channel: EngineChannel) -> Callable[..., Any]:
    """Wrap `compiler` so that other pairs can be timed while it runs, since a build can take minutes."""

    @wraps(compiler)
    def release_gpu_and_compile(*args: Any, **kwargs: Any) -> Any:
        is_outermost = (
            threading.current_thread() is threading.main_thread() and not compile_stopwatch.is_running
        )
        if channel.has_exclusive_gpu or not is_outermost or torch.cuda.is_current_stream_capturing():
            return compiler(*args, **kwargs)
        torch.cuda.synchronize()
        channel.release_gpu()
        try:
            return compiler(*args, **kwargs)
        finally:
            with _pause_stopwatch.measure():
                frozen_s = channel.reacquire_gpu()
            compile_stopwatch.elapsed_s -= frozen_s
            _pause_stopwatch.elapsed_s += frozen_s

    return release_gpu_and_compile
