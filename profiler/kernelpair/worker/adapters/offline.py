"""Runs Triton without a GPU: each launch is compiled for a target GPU, then run on the interpreter.

Compiling first rejects a kernel that no GPU would accept, which the interpreter, being plain Python, would
run.
"""

import types
from contextlib import suppress
from typing import Any, NoReturn

import torch
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources

from kernelpair.model.device import GpuModel
from kernelpair.worker.adapters.autotuning import run_config_once, select_first_valid_config
from kernelpair.worker.adapters.bounds_launcher import InstrumentationError, assemble_checked_kernel
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.adapters.kernel_records import read_cubin_resources
from kernelpair.worker.adapters.launches import HEADER_LENGTH
from kernelpair.worker.verdicts import NeedsGpu

MAX_THREADS_PER_BLOCK = 1024
MAX_TENSOR_MEMORY_COLUMNS = 512


def install(gpu: GpuModel, interpreter: Interpreter, *, only_compile: bool) -> None:
    """`only_compile` builds each configuration and its bounds-checked copy, for a GPU worker to load."""
    major, minor = gpu.limits.capability
    max_shared_bytes = gpu.limits.shared_bytes - gpu.limits.reserved_shared_bytes_per_block
    properties = {
        "multiprocessor_count": gpu.sm_count,
        "max_num_regs": gpu.limits.registers,
        "max_shared_mem": max_shared_bytes,
        "warpSize": 32,
    }

    class OfflineLauncher:
        def __init__(self, function: Any) -> None:
            self._function = function

        def __call__(self, *values: Any) -> None:
            x, y, z = map(int, values[:3])
            arguments = dict(zip(self._function.arg_names, values[HEADER_LENGTH:], strict=False))
            interpreter.launch(self._function, (x, y, z), arguments)

        def __getattr__(self, name: str) -> NoReturn:
            raise NeedsGpu(f"it uses the {name} attribute of Triton's launcher")

    def load_kernel(compiled: Any) -> None:
        """Replace `CompiledKernel._init_handles`, with the resource checks that it makes."""
        if compiled._run is not None:
            return
        metadata = compiled.metadata
        for resource, required, limit in (
            ("shared memory", metadata.shared, max_shared_bytes),
            ("tensor memory", getattr(metadata, "tmem_size", None) or 0, MAX_TENSOR_MEMORY_COLUMNS),
            ("threads", metadata.num_warps * 32, MAX_THREADS_PER_BLOCK),
        ):
            if required > limit:
                raise OutOfResources(required, limit, resource)
        compiled.n_regs, local_bytes = read_cubin_resources(compiled)
        compiled.n_spills, compiled._run = local_bytes // 4, OfflineLauncher(compiled.src.fn)
        if only_compile:
            with suppress(InstrumentationError):
                assemble_checked_kernel(compiled)

    GPUTarget.renamed_backend = "cpu"  # `rewrite_code_for_cpu` makes live functions read this as `backend`
    driver.set_active(
        types.SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", major * 10 + minor, 32),
            get_active_torch_device=lambda: torch.device("cpu"),
            launcher_cls=OfflineLauncher,
            utils=types.SimpleNamespace(get_device_properties=lambda device: properties),
        )
    )
    CompiledKernel._init_handles = load_kernel
    Autotuner._bench = run_config_once if only_compile else select_first_valid_config
