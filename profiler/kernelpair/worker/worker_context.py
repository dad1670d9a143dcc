"""The state that a worker keeps between pairs, and the check of whether it can be reused."""

import gc
import os
import resource
from contextlib import suppress
from pathlib import Path

import torch
import triton.testing
from triton.runtime import driver

from kernelpair.protocol.worker_messages import RunJob
from kernelpair.worker.adapters import autotuning, compile_clock, inductor, launches, offline
from kernelpair.worker.adapters.global_state import GlobalState
from kernelpair.worker.adapters.interpreter import HAS_NUMPY, Interpreter
from kernelpair.worker.execution import tf32
from kernelpair.worker.tensors import MemoryPolicy
from kernelpair.worker.without_gpu import reject_extensions

MAX_PAIR_COUNT = 200
"""Triton never unloads a kernel, so a worker is replaced after this many pairs."""
# The GPU limit exceeds the workspaces that cuBLAS and cuDNN keep allocated.
MAX_LEAKED_GPU_BYTES, MAX_LEAKED_HOST_BYTES = 128 * 2**20, 2 * 2**30
MAX_LEAKED_FILES = 100
PRECOMPILE_MEMORY_BYTES = 2 * 2**30


class WorkerContext:
    def __init__(self) -> None:
        self.interpreter: Interpreter | None = None
        self.contamination_reason = ""
        self._pair_count = 0
        self._state: GlobalState | None = None

    def prepare(self, request: RunJob) -> None:
        self._pair_count += 1
        if not request.can_share_worker:
            self.contamination_reason = "not reusable"
        if self._pair_count > 1:
            return
        device = request.device
        # The selected GPU becomes device 0, which is the index that generated code uses.
        os.environ["CUDA_VISIBLE_DEVICES"] = device.uuid or ""
        torch.set_num_threads(request.cpu_threads)
        inductor.install(on_gpu=device.is_gpu)
        launches.track_compiled_kernels()
        autotuning.disable_disk_cache()
        triton.testing.Mark.run = lambda *_, **__: None  # the tutorials run their benchmarks on import
        if device.is_gpu:
            torch.cuda.init()
            with suppress(Exception):  # without a C compiler, only a pair that uses Triton fails
                driver.active.get_current_target()
        else:
            self.interpreter = _create_interpreter()
            offline.install(device.model, self.interpreter, only_compile=request.compile_only)
            reject_extensions()
        if request.compile_only:
            # A large pair is too costly to run on the CPU. It fails here, and its GPU worker compiles it.
            limit_bytes = _read_memory_bytes()[0] + PRECOMPILE_MEMORY_BYTES
            resource.setrlimit(resource.RLIMIT_AS, (limit_bytes, resource.getrlimit(resource.RLIMIT_AS)[1]))
            os.nice(19)
        if request.can_share_worker:
            _reset_worker_settings()
            self._state, self._resident_bytes, self._open_file_count = (
                GlobalState(),
                _read_memory_bytes()[1],
                _count_open_files(),
            )
            gc.freeze()

    def clean_up(self, *, may_use_gpu: bool) -> str:
        """Return the reason why this worker cannot run another pair, or an empty string if it can."""
        if not self._pair_count:  # the pair could not be read, so nothing has run
            return ""
        if self._state is None or self._pair_count >= MAX_PAIR_COUNT or MemoryPolicy.offload_to_host:
            return "not reusable"
        if self.contamination_reason:
            return self.contamination_reason
        try:
            _reset_worker_settings()
            gc.collect()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()  # raises if the context is lost
                if may_use_gpu:
                    torch.cuda.empty_cache()
            return ", ".join(self._state.find_changes()) or self._find_leak()
        except Exception as error:
            return repr(error)

    def _find_leak(self) -> str:
        if torch.cuda.memory_allocated() > MAX_LEAKED_GPU_BYTES:
            return "GPU memory"
        if _read_memory_bytes()[1] > self._resident_bytes + MAX_LEAKED_HOST_BYTES:
            return "host memory"
        return "open files" if _count_open_files() > self._open_file_count + MAX_LEAKED_FILES else ""


def _create_interpreter() -> Interpreter:
    if not HAS_NUMPY:
        return Interpreter()
    from kernelpair.worker.adapters.numpy_interpreter import NumpyInterpreter

    return NumpyInterpreter()


def _reset_worker_settings() -> None:
    if torch.cuda.is_initialized():  # without a GPU the compile clock is never started
        compile_clock.stop()
    tf32.DISABLED_FLAGS.apply()


def _read_memory_bytes() -> tuple[int, int]:
    """Return the mapped bytes and the resident anonymous bytes of this process."""
    pages = map(int, Path("/proc/self/statm").read_text().split())
    mapped, resident, file_backed, *_ = (count * resource.getpagesize() for count in pages)
    return mapped, resident - file_backed


def _count_open_files() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))
