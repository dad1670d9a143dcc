"""Runs a compiled-mode `JITFunction` on Triton's interpreter, within a time budget.

`TRITON_INTERPRET` would turn compiling off for the whole process. Here the language is patched for one
launch at a time and then restored, so that a worker can do both.
"""

import math
import time
from functools import lru_cache
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter as internals
from triton.runtime.jit import JITFunction

from kernelpair.worker.adapters import interpreter_floats, interpreter_patches, libdevice
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.adapters.interpreter_bounds import BoundsChecker
from kernelpair.worker.adapters.interpreter_loops import LoopTransformer
from kernelpair.worker.verdicts import NeedsGpu

# How long a launch runs before its rate is used to predict its total duration.
RATE_SAMPLE_S = 0.5
_clock = time.monotonic  # user code may patch the `time` module


class NumpyInterpreter(Interpreter):
    def __init__(self) -> None:
        super().__init__()
        interpreter_patches.install()
        interpreter_floats.install()

    def launch(self, function: Any, grid: tuple[int, int, int], named: dict[str, Any]) -> None:
        if self.unsupported_reason:
            return
        if function.is_gluon():
            self.unsupported_reason = NeedsGpu(
                f"Triton's interpreter cannot run the Gluon kernel {function.__name__}"
            )
            return
        started_s = _clock()
        scope = internals._patch_lang(_provide_language_globals)
        try:
            interpreter_patches.patch_language(scope)
            libdevice.patch(scope, function.fn.__globals__)
            scope.set_attr(JITFunction, "__call__", _call_device_function)
            BoundsChecker(function, named).patch_builder(scope)
            with np.errstate(all="ignore"):
                self._run_programs(function, grid, _convert_arguments(function, named), started_s)
        except NeedsGpu as reason:
            self.unsupported_reason = reason
        except Exception as error:
            # The kernel has compiled, so the error is a limitation of the interpreter.
            text = f"{type(error).__name__}: {error}".partition("\n")[0]
            self.unsupported_reason = NeedsGpu(
                f"Triton's interpreter cannot run {function.__name__} ({text})"
            )
        finally:
            scope.restore()
            self.elapsed_s += _clock() - started_s

    def _run_programs(self, function: Any, grid: tuple[int, ...], arguments: Any, started_s: float) -> None:
        body, builder = _rewrite_function(function.fn), internals.interpreter_builder
        builder.set_grid_dim(*grid)
        for completed_count, index in enumerate(np.ndindex(*grid)):
            elapsed_s = _clock() - started_s
            expected_s = (
                elapsed_s * math.prod(grid) / completed_count
                if completed_count and elapsed_s > RATE_SAMPLE_S
                else elapsed_s
            )
            if self.elapsed_s + expected_s > self.budget_s:
                raise NeedsGpu(f"the interpreter would take more than {self.budget_s:g} s")
            builder.set_grid_idx(*index)
            body(**arguments)


def _provide_language_globals() -> None:
    """Expose `tl` and `tl.core` to `_patch_lang`, which patches the modules in a function's globals."""


_core = tl.core


@lru_cache(maxsize=256)
def _rewrite_function(python_function: Any) -> Any:
    rewriter = internals.FunctionRewriter(python_function)
    rewriter.ast_transformer = LoopTransformer()
    return rewriter.rewrite_ast()


def _call_device_function(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _rewrite_function(function.fn)(*args, **kwargs)


def _convert_arguments(function: Any, named: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for parameter in function.params:
        value = named.get(parameter.name, parameter.default)
        arguments[parameter.name] = (
            value if parameter.is_constexpr else _convert_runtime_value(value, parameter)
        )
    return arguments


def _convert_runtime_value(value: Any, parameter: Any) -> Any:
    """Convert `value` to its type in a compiled kernel. The interpreter would keep Python floats."""
    if isinstance(value, bool):
        return tl.tensor(internals.TensorHandle(np.array([value]), tl.int1), tl.int1)
    if isinstance(value, float):
        dtype = tl.float64 if parameter.annotation_type == "fp64" else tl.float32
        return tl.tensor(
            internals.TensorHandle(np.array([value], internals._get_np_dtype(dtype)), dtype), dtype
        )
    return internals._implicit_cvt(value)
