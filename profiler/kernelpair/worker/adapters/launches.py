"""Records Triton launches.

Triton's hooks provide neither the grid nor the arguments, so the launcher's `__call__` is patched. Every
form of launch passes through it: `kernel[grid](...)`, `compiled[grid](...)` and `compiled.run(...)`. The
patch is removed before anything is timed.
"""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from types import NoneType
from typing import Any
from unittest.mock import patch
from weakref import WeakValueDictionary

import torch
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch.utils._python_dispatch import _disable_current_modes
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import CompiledKernel
from triton.runtime import driver
from triton.runtime.jit import JITFunction, KernelInterface

from kernelpair.analysis import line_mapping
from kernelpair.model.pair import Location
from kernelpair.worker.adapters.autotuning import AutotuneControl
from kernelpair.worker.adapters.compiled_ir import KernelProperties, get_highest_level_ir, parse_properties

# The launcher takes the grid (3), stream, function handle, packed metadata, launch metadata and two hooks.
HEADER_LENGTH = 9
_STREAM_INDEX, _HANDLE_INDEX, _METADATA_INDEX = 3, 4, 5
_compiled_kernels: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""By the id of their packed metadata, which is all that identifies a kernel to its launcher."""


def track_compiled_kernels() -> None:
    """Register each kernel that is compiled from now on. Call it once per process."""
    initialize = CompiledKernel.__init__

    def initialize_and_register(compiled: Any, *args: Any, **kwargs: Any) -> None:
        initialize(compiled, *args, **kwargs)
        _compiled_kernels[id(compiled.packed_metadata)] = compiled

    CompiledKernel.__init__ = initialize_and_register


@dataclass(frozen=True)
class Launch:
    function: Any
    compiled: Any
    grid: tuple[int, int, int]
    autotune_config: str = ""
    constants: dict[str, Any] = field(default_factory=dict)
    """The constexpr arguments that are plain Python values."""
    call_site: Location | None = None

    @property
    def properties(self) -> KernelProperties:
        return parse_properties(self.compiled)


@dataclass(frozen=True)
class PendingLaunch:
    """A launch that has been intercepted and has not yet run."""

    launch: Launch
    arguments: dict[str, Any]
    launcher: Any
    header: tuple[Any, ...]
    call_launcher: Callable[..., None]

    @property
    def stream(self) -> int:
        return int(self.header[_STREAM_INDEX] or 0)

    def run(self, arguments: dict[str, Any], launcher: Any = None, handle: int | None = None) -> None:
        """Launch with `arguments`. `launcher` and `handle` select another binary with the same signature."""
        header = list(self.header)
        header[_HANDLE_INDEX] = handle or header[_HANDLE_INDEX]
        self.call_launcher(launcher or self.launcher, *header, *arguments.values())


LaunchHandler = Callable[[PendingLaunch], None]


def run_launch(pending: PendingLaunch) -> None:
    pending.run(pending.arguments)


@contextmanager
def intercept_launches(handler: LaunchHandler) -> Iterator[None]:
    """Pass each launch to `handler`, except those of Inductor's own launcher, whose arguments differ."""
    launcher_class = _get_launcher_class()
    call_launcher, run_inductor_kernel = launcher_class.__call__, CachingAutotuner.run
    is_inside_inductor = False

    def call_handler(launcher: Any, *values: Any) -> None:
        header, arguments = values[:HEADER_LENGTH], values[HEADER_LENGTH:]
        compiled = _compiled_kernels.get(id(header[_METADATA_INDEX]))
        function: Any = getattr(compiled and compiled.src, "fn", None)
        if is_inside_inductor or function is None or len(arguments) != len(function.arg_names):
            call_launcher(launcher, *values)
            return
        named = dict(zip(function.arg_names, arguments, strict=True))
        x, y, z = map(int, header[:3])
        launch = Launch(
            function, compiled, (x, y, z), "", _extract_constants(function, named), _locate_call_site()
        )
        # A dispatch mode that traces the call must not see the handler's own tensor operations.
        with _disable_current_modes() if torch._C._len_torch_dispatch_stack() else nullcontext():
            handler(PendingLaunch(launch, named, launcher, header, call_launcher))

    def run_unobserved(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_inside_inductor
        is_inside_inductor = True
        try:
            return run_inductor_kernel(*args, **kwargs)  # type: ignore[no-untyped-call]
        finally:
            is_inside_inductor = False

    with (
        patch.object(launcher_class, "__call__", call_handler),
        patch.object(CachingAutotuner, "run", run_unobserved),
    ):
        yield


def _get_launcher_class() -> Any:
    try:
        return driver.active.launcher_cls
    except Exception:  # the driver needs a C compiler, and without one only a pair that uses Triton fails
        return CudaLauncher


class LaunchRecorder:
    def __init__(self, *, on_gpu: bool) -> None:
        self.launches: list[Launch] = []
        """The completed launches, excluding the autotuner's benchmark runs."""
        self.last_failure: Exception | None = None
        self.autotuning = AutotuneControl(ignores_scheduling=not on_gpu)

    @contextmanager
    def record_launches(
        self, handler: LaunchHandler = run_launch, *, benchmarks: bool = False
    ) -> Iterator[None]:
        """Record launches, which `handler` runs. Autotuners benchmark only if `benchmarks` is true."""
        run_function = JITFunction.run

        def record_launch(pending: PendingLaunch) -> None:
            if self.autotuning.is_benchmarking and benchmarks:
                run_launch(pending)
                return
            handler(pending)
            if not self.autotuning.is_benchmarking:
                selection = self.autotuning.describe_selection(pending.launch.function)
                self.launches.append(replace(pending.launch, autotune_config=selection))

        def record_failure(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return run_function(function, *args, **kwargs)
            except Exception as error:
                self.last_failure = error
                raise

        with (
            intercept_launches(record_launch),
            patch.object(JITFunction, "run", record_failure),
            self.autotuning.apply(benchmarks=benchmarks),
        ):
            yield


def _extract_constants(function: Any, named: dict[str, Any]) -> dict[str, Any]:
    values = {p.name: named.get(p.name, p.default) for p in function.params if p.is_constexpr}
    return {name: value for name, value in values.items() if type(value) in (int, bool, float, str, NoneType)}


def _locate_call_site() -> Location | None:
    """Return the line of user code that issues the current launch."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not str(frame.f_globals.get("__name__")).startswith(("triton.", "kernelpair.")):
            return Location(frame.f_code.co_filename, line)
    return None


def locate_definition(function: Any) -> Location:
    decorator_line_count = next(
        n for n, line in enumerate(function.raw_src) if line.lstrip().startswith("def ")
    )
    return Location(function.fn.__code__.co_filename, function.starting_line_number + decorator_line_count)


def locate_line(launch: Launch, compiled_line: int | None) -> Location:
    """Return where `compiled_line` is now. A cached kernel may have been compiled at another position."""
    definition = locate_definition(launch.function)
    compiled_definition_line = line_mapping.find_definition_line(get_highest_level_ir(launch.compiled))
    if not (compiled_line and compiled_definition_line):
        return definition
    return replace(definition, line=definition.line + compiled_line - compiled_definition_line)


def find_defined_kernels(namespace: dict[str, Any]) -> list[Any]:
    """Return the Triton kernels that a module defines, at its top level or in a class, excluding imports."""
    classes = [value for value in namespace.values() if isinstance(value, type)]
    own_classes = [each for each in classes if each.__module__ == namespace.get("__name__")]
    kernels = []
    for value in [*namespace.values(), *(member for each in own_classes for member in vars(each).values())]:
        value = value.__func__ if isinstance(value, staticmethod) else value
        while isinstance(value, KernelInterface) and not isinstance(value, JITFunction):
            value = getattr(value, "fn", None)
        if isinstance(value, JITFunction) and value.fn.__globals__ is namespace:
            kernels.append(value)
    return kernels
