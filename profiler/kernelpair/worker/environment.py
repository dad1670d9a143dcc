"""Detects the library versions and the GPUs that are available to this Python interpreter."""

import ctypes
import os
import platform
import shutil
import sysconfig
import warnings
from pathlib import Path

import torch
import triton

from kernelpair.model.device import Device, Environment, GpuModel, SmLimits, Versions

# Values of CUdevice_attribute, from cuda.h. torch's device properties lack some of these.
_SM_ATTRIBUTES = {
    "threads": 39,
    "shared_bytes": 81,
    "registers": 82,
    "blocks": 106,
    "reserved_shared_bytes_per_block": 111,
}


def detect_environment() -> Environment:
    versions = Versions(platform.python_version(), torch.__version__, triton.__version__, torch.version.cuda)
    if torch.version.cuda is None:
        return Environment(versions, (), "this build of torch has no CUDA support")
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Environment(versions, (), "CUDA_VISIBLE_DEVICES hides every GPU")
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
    except RuntimeError as error:
        cause = str(error).partition(". ")[0]
        return Environment(versions, (), cause[:1].lower() + cause[1:])
    gpus = tuple(_query_gpu(index) for index in range(torch.cuda.device_count()))
    return Environment(versions, gpus, toolchain_problem=_find_toolchain_problem())


def _find_toolchain_problem() -> str:
    """Return what is missing for Triton to build its launcher, which is C code, or an empty string."""
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ("gcc", "clang"))):
        return "Triton needs a C compiler: sudo apt-get install gcc"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Triton needs Python's headers: sudo apt-get install python3-dev"
    return ""


def _query_gpu(index: int) -> Device:
    driver = ctypes.CDLL("libcuda.so.1")

    def query_attribute(attribute_id: int) -> int:
        value = ctypes.c_int()
        if status := driver.cuDeviceGetAttribute(ctypes.byref(value), attribute_id, index):
            raise RuntimeError(f"the CUDA driver returned error {status} for device attribute {attribute_id}")
        return value.value

    properties = torch.cuda.get_device_properties(index)
    limits = SmLimits(
        (properties.major, properties.minor),
        **{name: query_attribute(attribute_id) for name, attribute_id in _SM_ATTRIBUTES.items()},
    )
    uuid = f"{'MIG' if ' MIG ' in properties.name else 'GPU'}-{properties.uuid}"
    model = GpuModel(properties.name, properties.multi_processor_count, limits)
    return Device(f"cuda:{index}", model, uuid, properties.total_memory)
