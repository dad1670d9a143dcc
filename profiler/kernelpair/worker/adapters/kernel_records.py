"""Converts recorded Triton launches to `Kernel` results, with their resources and listings."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from triton import knobs

from kernelpair.analysis import line_mapping
from kernelpair.model.measurements import Kernel, Listing
from kernelpair.model.pair import Side
from kernelpair.model.timing import Contender
from kernelpair.worker.adapters.compiled_ir import get_highest_level_ir
from kernelpair.worker.adapters.launches import Launch, locate_definition


def describe_launches(side: Side, launches: Sequence[Launch]) -> list[Kernel]:
    kernels: dict[object, Kernel] = {}
    for launch in launches:
        key = (launch.compiled.hash, launch.grid)
        existing = kernels.get(key)
        kernels[key] = (
            replace(existing, launches=existing.launches + 1) if existing else _describe_launch(side, launch)
        )
    return list(kernels.values())


def get_resource_usage(compiled: Any) -> dict[str, Any]:
    """Return the resource usage of `compiled`, keyed by the field names of `Kernel` and `Attempt`."""
    is_loaded = hasattr(compiled, "n_regs")
    registers, local_bytes = (
        (compiled.n_regs, compiled.n_spills * 4) if is_loaded else read_cubin_resources(compiled)
    )
    return {
        "threads_per_block": compiled.metadata.num_warps * 32,
        "registers_per_thread": registers,
        "shared_bytes": compiled.metadata.shared,
        "local_bytes_per_thread": local_bytes,
    }


def _describe_launch(side: Side, launch: Launch) -> Kernel:
    compiled, location = launch.compiled, locate_definition(launch.function)
    x, y, z = launch.grid
    return Kernel(
        Contender(side),
        compiled.name,
        (x * compiled.metadata.num_ctas, y, z),  # each program is a cluster of `num_ctas` blocks
        **get_resource_usage(compiled),
        location=location,
        listings=_adjust_line_numbers(_collect_default_listings(compiled), compiled, location.line),
        build_hash=compiled.hash,
        autotune_config=launch.autotune_config,
        constants={name: value for name, value in launch.constants.items() if type(value) is int},
    )


@cache
def _collect_default_listings(compiled: Any) -> dict[str, Listing]:
    return {
        "ttgir": line_mapping.parse_mlir(compiled.asm["ttgir"]),
        "ptx": line_mapping.parse_ptx(compiled.asm["ptx"]),
    }


def _adjust_line_numbers(stages: dict[str, Listing], compiled: Any, line: int) -> dict[str, Listing]:
    """Shift the listings to the definition at `line`. A cached kernel may have had another line."""
    compiled_line = line_mapping.find_definition_line(get_highest_level_ir(compiled)) or line
    return (
        stages
        if compiled_line == line
        else {name: each.adjust_line_numbers(line - compiled_line) for name, each in stages.items()}
    )


def collect_all_listings(compiled: Any, line: int) -> dict[str, Listing]:
    # Triton's own `asm["sass"]` has no lines, and in 3.6 stops at 4,096 instructions.
    command = [knobs.nvidia.nvdisasm.path, "-gp", "-c", _get_cubin_path(compiled)]
    sass = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    stages = _collect_default_listings(compiled) | {
        "llir": line_mapping.parse_llvm(compiled.asm["llir"]),
        "sass": line_mapping.parse_sass(sass, compiled.asm["ptx"]),
    }
    if "ttir" in compiled.asm:  # a Gluon kernel has none
        stages["ttir"] = line_mapping.parse_mlir(compiled.asm["ttir"])
    return _adjust_line_numbers(stages, compiled, line)


def _get_cubin_path(compiled: Any) -> str:
    return str(next(path for name, path in compiled.metadata_group.items() if name.endswith(".cubin")))


def read_cubin_resources(compiled: Any) -> tuple[int, int]:
    """Return the registers and local memory bytes per thread, without loading `compiled` onto a GPU."""
    return _run_cuobjdump(_get_cubin_path(compiled))


@cache
def _run_cuobjdump(cubin: str) -> tuple[int, int]:
    command = [knobs.nvidia.cuobjdump.path, "-res-usage", cubin]
    usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    return int(usage["REG"]), int(usage["STACK"])
