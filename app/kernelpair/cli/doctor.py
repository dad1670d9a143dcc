"""The `kernelpair doctor` command."""

import os
import shutil
import sys
from collections.abc import Iterator
from enum import Enum
from importlib.util import find_spec
from pathlib import Path

import click

from kernelpair.analysis.formatting import format_bytes
from kernelpair.cli.desktop import find_desktop_problem
from kernelpair.cli.options import Options, add_options
from kernelpair.cli.terminal import escape_unprintable
from kernelpair.icons import DESKTOP_ENTRY
from kernelpair.model.device import Environment
from kernelpair.model.errors import SetupError
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.options import (
    HostOptions,
    build_host,
)
from kernelpair.model.paths import get_home_directory, get_user_data_directory


class _State(Enum):
    OK = "green"
    LIMITED = "yellow"
    MISSING = "red"


_Diagnostic = tuple[_State, str, str]


@click.command()
@add_options(HostOptions)
def doctor(options: Options) -> None:
    """Report missing dependencies, and how to install them.

    Exits with 1 if pairs cannot run.
    """
    host, can_run = build_host(options), True
    for state, topic, text in _diagnose_engine(host) if host else _diagnose_local_host():
        click.echo(
            f"{click.style(f'{state.name.lower():<8}', fg=state.value)} {topic:<9} {escape_unprintable(text)}"
        )
        can_run &= state is not _State.MISSING
    raise SystemExit(not can_run)


def _diagnose_local_host() -> Iterator[_Diagnostic]:
    from kernelpair.store.database import check_integrity
    from kernelpair.store.history import get_cache_bytes

    problem = find_desktop_problem()
    yield (
        (_State.LIMITED, "Window", problem) if problem else (_State.OK, "Window", "It can open on this host.")
    )
    existing_ancestor = next(
        directory for directory in (get_home_directory(), *get_home_directory().parents) if directory.exists()
    )
    if existing_ancestor.is_dir() and os.access(existing_ancestor, os.W_OK):
        yield _State.OK, "Caches", f"{format_bytes(get_cache_bytes())}, in {get_home_directory()}"
    else:
        yield (
            _State.MISSING,
            "Caches",
            f"{get_home_directory()} is not writable. Set KERNELPAIR_HOME to a writable directory.",
        )
    try:
        check_integrity()
    except SetupError as error:
        yield _State.MISSING, "History", str(error)
    yield from _diagnose_engine(ExecutionHost())
    for topic, is_available, purpose, remedy in _find_optional_dependencies():
        yield (
            (_State.OK, topic, f"For {purpose}.")
            if is_available
            else (_State.LIMITED, topic, f"Not found, and needed only for {purpose}. {remedy}")
        )


def _find_optional_dependencies() -> Iterator[tuple[str, object, str, str]]:
    toolkit_directory = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "bin")
    nvcc, ncu = (shutil.which(name) or shutil.which(name, path=toolkit_directory) for name in ("nvcc", "ncu"))
    yield "nvcc", nvcc, "CUDA C++ kernels", "Install the CUDA toolkit, or set CUDA_HOME."
    yield "ncu", ncu, "the commands that findings suggest", "Install Nsight Compute."
    yield "ssh", shutil.which("ssh"), "--host", "On Debian or Ubuntu: sudo apt-get install openssh-client"
    yield "Ray", find_spec("ray"), "--ray", "Run: pip install 'kernelpair[ray]'"
    if find_spec("ray"):
        yield "grpcio", find_spec("grpc"), "--ray with a ray:// address", "Run: pip install 'ray[client]'"
    if sys.platform == "linux":
        entry = get_user_data_directory() / "applications" / DESKTOP_ENTRY.name
        yield "Launcher", entry.exists(), 'the desktop\'s menu and "Open with"', "Run: kernelpair launcher"


def _diagnose_engine(host: ExecutionHost) -> Iterator[_Diagnostic]:
    from kernelpair.client.client import Client
    from kernelpair.nvml.sampler import get_driver_version

    try:
        with Client() as client:
            environment = client.get_environment(host)
    except SetupError as error:
        cause = str(error).removesuffix(" Run `kernelpair doctor`.")
        yield (
            _State.MISSING,
            "Workers",
            cause if host else f"{cause} To run them here, on Linux: pip install 'torch>=2.11' 'triton>=3.6'",
        )
        return
    versions = environment.versions
    yield _State.OK, "Workers", f"Python {versions.python}, torch {versions.torch}, Triton {versions.triton}"
    for gpu in environment.gpus:
        specifications = (
            f"{gpu.model.architecture}, {gpu.model.sm_count} SMs, {format_bytes(gpu.memory_bytes or 0)}"
        )
        yield _State.OK, gpu.id, f"{gpu.model.name} ({specifications})"
    if not environment.gpus:
        consequence = "Pairs are checked on Triton's interpreter, and nothing is timed."
        yield (
            _State.LIMITED,
            "GPU",
            f"None: {environment.no_gpu_reason}. {consequence} {_get_gpu_remedy(environment)}",
        )
        return
    if problem := environment.toolchain_problem:
        yield _State.MISSING, "Compiler", problem
    else:
        yield _State.OK, "Compiler", "Triton can build its launchers."
    if host:
        return
    if driver := get_driver_version():
        yield _State.OK, "NVML", f"Driver {driver}"
    else:
        yield (
            _State.LIMITED,
            "NVML",
            "Without libnvidia-ml.so.1, which comes with the driver, clocks and power are not shown.",
        )


def _get_gpu_remedy(environment: Environment) -> str:
    if environment.versions.cuda is None:
        return "For a GPU here, install a CUDA build of torch."
    if "CUDA_VISIBLE_DEVICES" in environment.no_gpu_reason:
        return "Unset that variable."
    return f"Install an NVIDIA driver for CUDA {environment.versions.cuda}, or use a remote GPU with --host."
