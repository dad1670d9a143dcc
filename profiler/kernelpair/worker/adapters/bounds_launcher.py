"""Assembles a bounds-checked copy of a compiled kernel, and launches it through Triton's own launcher."""

import copy
import hashlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import torch
from triton.backends.nvidia.compiler import get_ptxas
from triton.runtime import _allocation, driver
from triton.runtime.cache import get_cache_manager

from kernelpair.worker.adapters.kernel_arguments import get_base_tensor
from kernelpair.worker.adapters.launches import PendingLaunch, locate_line
from kernelpair.worker.adapters.ptx_bounds import InstrumentedPtx, instrument_ptx
from kernelpair.worker.verdicts import OutOfBounds

_CUBIN_NAME = "bounds_checked.cubin"
_loaded_kernels: WeakKeyDictionary[Any, tuple[InstrumentedPtx, int]] = WeakKeyDictionary()


class InstrumentationError(Exception):
    """The kernel cannot be instrumented. It has not been launched."""


@dataclass(frozen=True)
class BoundsReport:
    pending: PendingLaunch
    ptx: InstrumentedPtx
    pointer_names: list[str]
    table: torch.Tensor

    def raise_violation(self, table_on_host: torch.Tensor) -> None:
        """Raise `OutOfBounds` if the host copy of `table`, taken after the launch, records a violation."""
        launch = self.pending.launch
        for name, (_, _, access_number, offset) in zip(
            self.pointer_names, table_on_host.tolist(), strict=True
        ):
            if access_number:
                access = self.ptx.accesses[access_number - 1]
                raise OutOfBounds(
                    launch.function.__name__,
                    name,
                    is_write=access.is_write,
                    is_before_start=offset < 0,
                    location=locate_line(launch, access.source_line),
                )


def assemble_checked_kernel(compiled: Any) -> tuple[InstrumentedPtx, bytes]:
    """Return the instrumented PTX and its cubin, which is stored in Triton's cache. This needs no GPU."""
    ptx = instrument_ptx(compiled.asm["ptx"])
    if not ptx.accesses:  # such as a kernel that uses only descriptors
        return ptx, compiled.asm["cubin"]
    (architecture,) = re.findall(r"^\.target (\w+)", ptx.text, re.M)
    ptxas = get_ptxas(compiled.metadata.target.arch)
    options = [f"--gpu-name={architecture}", f"--fmad={str(compiled.metadata.enable_fp_fusion).lower()}"]
    cache = get_cache_manager(hashlib.sha256(f"{ptxas.version}{options}{ptx.text}".encode()).hexdigest())
    if path := cache.get_file(_CUBIN_NAME):
        return ptx, Path(path).read_bytes()
    with tempfile.TemporaryDirectory() as directory:
        source, output = Path(directory, "kernel.ptx"), Path(directory, _CUBIN_NAME)
        source.write_text(ptx.text)
        process = subprocess.run([ptxas.path, *options, source, "-o", output], capture_output=True, text=True)
        if process.returncode:
            raise InstrumentationError(process.stderr.strip().partition("\n")[0])
        cubin = output.read_bytes()
    cache.put(cubin, _CUBIN_NAME)
    return ptx, cubin


def launch_with_bounds_checks(
    pending: PendingLaunch, arguments: dict[str, Any], storages: dict[int, tuple[int, int]]
) -> BoundsReport:
    """Launch the instrumented kernel with `arguments`.

    `storages` maps the address of a storage that includes redzones to the address and size of its valid part.
    """
    compiled = pending.launch.compiled
    if compiled.metadata.profile_scratch_size:
        raise InstrumentationError("another tool has instrumented the kernel")
    if compiled not in _loaded_kernels:
        ptx, cubin = assemble_checked_kernel(compiled)
        device = driver.active.get_current_device()
        _, handle, *_ = driver.active.utils.load_binary(
            compiled.name, cubin, compiled.metadata.shared, device
        )
        _loaded_kernels[compiled] = ptx, handle
    ptx, handle = _loaded_kernels[compiled]

    pointers = dict(find_pointer_arguments(compiled, arguments))
    if len(pointers) != ptx.pointer_count:
        raise InstrumentationError(f"it has {ptx.pointer_count} pointer parameters, expected {len(pointers)}")
    rows = [[*_get_valid_range(tensor, storages), 0, 0] for tensor in pointers.values()]
    is_current_stream = pending.stream == torch.cuda.current_stream().cuda_stream
    table = torch.tensor(rows, dtype=torch.int64, device="cpu").to("cuda", non_blocking=is_current_stream)

    launcher = copy.copy(pending.launcher)
    launcher.profile_scratch_size = 1
    with patch.object(_allocation._profile_allocator, "_allocator", lambda *_: table):
        pending.run(arguments, launcher, handle)
    return BoundsReport(pending, ptx, list(pointers), table)


def find_pointer_arguments(
    compiled: Any, arguments: dict[str, Any]
) -> Iterator[tuple[str, torch.Tensor | None]]:
    """Yield the name and tensor of each argument that is a pointer parameter in the PTX, in order."""
    # Without TMA hardware, Triton passes a descriptor as a pointer, a shape and strides.
    pointer_types = ("*",) if getattr(compiled.metadata, "tensordesc_meta", None) else ("*", "tensordesc")

    def visit(name: str, argument_type: Any, argument: Any) -> Iterator[tuple[str, torch.Tensor | None]]:
        if isinstance(argument_type, tuple):
            for index, (item_type, item) in enumerate(zip(argument_type, argument, strict=True)):
                yield from visit(f"{name}[{index}]", item_type, item)
        elif argument_type.startswith(pointer_types):
            yield name, get_base_tensor(argument)

    for name, argument in arguments.items():
        yield from visit(name, compiled.src.signature.get(name, ""), argument)


def _get_valid_range(tensor: torch.Tensor | None, storages: dict[int, tuple[int, int]]) -> tuple[int, int]:
    if tensor is None or not tensor.is_cuda:  # a raw address or pinned host memory
        return 0, torch.iinfo(torch.int64).max
    storage = tensor.untyped_storage()
    return storages.get(storage.data_ptr(), (storage.data_ptr(), storage.nbytes()))
