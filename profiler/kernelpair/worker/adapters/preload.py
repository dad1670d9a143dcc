"""Performs the imports and hashing that every worker needs, once, before forking."""

import importlib
import warnings
from unittest.mock import patch

import torch
from triton.runtime.cache import triton_key

from kernelpair.worker.adapters.interpreter import HAS_NUMPY

_MODULES = (
    "torch._inductor.select_algorithm",  # imported by KernelBook's rows, and by the profiler's first start
    "torch._inductor.runtime.triton_heuristics",
    "torch._inductor.runtime.triton_helpers",
    "torch._dynamo.testing",
    "torch.utils.cpp_extension",
    "torch.utils.model_zoo",  # many KernelBook modules import it, and a new import retires the worker
    "triton.compiler.code_generator",
    "triton.language.extra.libdevice",
    "triton.backends.nvidia.driver",
)


def preload() -> None:
    # Some imports count the GPUs. If NVML cannot, torch would initialize the driver and break every fork.
    with patch.object(torch._C, "_cuda_getDeviceCount", lambda: 0, create=True):
        interpreter_modules = ["kernelpair.worker.adapters.numpy_interpreter"] if HAS_NUMPY else []
        for name in (*_MODULES, *interpreter_modules):
            importlib.import_module(name)
    # Triton 3.9 emits this warning in every process, regardless of the kernel.
    warnings.filterwarnings("ignore", message="TRITON_DEFAULT_FP_FUSION is unset")
    triton_key()  # hashes Triton's own files, about half a second
