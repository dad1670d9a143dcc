"""The Nsight Compute command that profiles one kernel of a result."""

import shlex
from pathlib import PurePath

from kernelpair.model.measurements import Kernel
from kernelpair.model.options import format_setup_flags
from kernelpair.model.pair import Pair, ProgramKind
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings

NCU_TIMEOUT_S = 3600
"""Nsight Compute replays the kernel dozens of times."""


def build_ncu_command(result: Result, kernel: Kernel) -> str | None:
    """Return None if no `kernelpair run` command selects the pair, as for live objects or a sweep's point.

    It relies on the worker making one call of each implementation in an NVTX range named after its `Side`.
    """
    pair = result.pair
    if kernel.side.is_extra or pair.payload or ProgramKind.LIVE in (pair.reference.kind, pair.kernel.kind):
        return None
    if pair.setup.resize or (selection := _build_selection_arguments(pair)) is None:
        return None
    kernel_filter = (
        ("--kernel-name", kernel.name)
        if kernel.first_launch_index is None
        else ("--launch-skip", kernel.first_launch_index)
    )
    arguments = (
        *("ncu", "--set", "full", "--clock-control", "none", "--nvtx", "--nvtx-include", f"{kernel.side}/"),
        *(*kernel_filter, "--launch-count", 1),
        *(
            "kernelpair",
            "run",
            *selection,
            *format_setup_flags(pair.setup),
            *_build_settings_arguments(result.settings),
        ),
        *("--no-inspect", "--timeout", NCU_TIMEOUT_S),
        *("--device", result.device.id if result.device.is_gpu else "cuda"),
    )
    return shlex.join(map(str, arguments))


def _build_selection_arguments(pair: Pair) -> list[str] | None:
    arguments, reference = [pair.file], pair.reference.source.path
    if pair.row:
        arguments.append(f"--row={pair.row}")
    if pair.cell:
        arguments.append(f"--columns={pair.cell.reference_column},{pair.cell.column}")
    if reference in ("", pair.file) or reference.startswith(f"{PurePath(pair.file).name}["):
        return arguments
    if PurePath(reference) == PurePath(pair.file).with_name("fx_graph_runnable.py"):
        return [*arguments, reference]  # --reference would execute the whole file, not only its graph
    if reference.endswith("]"):  # a graph in another log, whose directory the pair does not record
        return None
    return [*arguments, "--reference", reference]


def _build_settings_arguments(settings: Settings) -> list[str]:
    """Return the options that decide which kernels are launched, and on what data."""
    arguments = ["--backward"] if settings.backward else []
    if settings.seed:
        arguments.append(f"--seed={settings.seed}")
    if settings.execution_host.python and not (settings.execution_host.host or settings.execution_host.ray):
        arguments.append(f"--python={settings.execution_host.python}")
    return arguments
