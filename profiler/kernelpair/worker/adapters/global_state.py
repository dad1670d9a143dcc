"""Snapshots the process state that one pair could change for the next.

Changes are only detected. The worker is then replaced, which is more reliable than restoring the state.
"""

import gc
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from triton import knobs
from triton.runtime import _allocation

_MISSING = object()
_BUILT_BY_TRITON = {"__triton_launcher", "cuda_utils"}
# These gain attributes as they are used.
_DYNAMIC_MODULES = ("torch._ops", "torch.ops", "torch._classes", "torch.classes", "sympy", "mpmath")
_COUNTERS = {"RemovableHandle.next_id"}  # incremented for each hook, including those that were removed


class GlobalState:
    def __init__(self) -> None:
        self._modules = dict(sys.modules)
        self._namespaces = [(name, current, dict(current)) for name, current in _iter_namespaces()]
        self._settings: dict[str, tuple[Callable[[], object], object]] = {}
        for name, read in _create_setting_readers().items():
            with suppress(Exception):  # some are missing in a given torch version, and some take arguments
                self._settings[name] = read, read()

    def find_changes(self) -> Iterator[str]:
        for name, (read, before) in self._settings.items():
            if read() != before:
                yield name
        for name, module in self._modules.items():
            if sys.modules.get(name) is not module:
                yield name
        packages = {name.partition(".")[0] for name in sys.modules.keys() - self._modules.keys()}
        yield from packages - self._modules.keys() - sys.stdlib_module_names - _BUILT_BY_TRITON
        for owner, current, before in self._namespaces:
            if not _is_unchanged(current, before):
                for name in current.keys() | before.keys():
                    values = before.get(name, _MISSING), current.get(name, _MISSING)
                    if _is_significant_change(name, *values) and f"{owner}.{name}" not in _COUNTERS:
                        yield f"{owner}.{name}"


def _is_unchanged(current: Mapping[str, Any], before: dict[str, Any]) -> bool:
    try:
        return current == before  # compares by identity first, so it is fast
    except Exception:  # a value became an array
        return False


def _is_significant_change(name: str, before: object, after: object) -> bool:
    """Return whether a change can affect another pair.

    Libraries routinely fill private caches and None placeholders, and gain submodules.
    """
    if before is after:
        return False
    if callable(before):
        return True
    # Triton's interpreter copies its own names into each module whose functions it runs.
    if before is _MISSING and (
        isinstance(after, ModuleType)
        or after is getattr(sys.modules.get("triton.runtime.interpreter"), name, _MISSING)
    ):
        return False
    return not (name.startswith("_") or before is None) or _is_defined_by_pair(after)


def _is_defined_by_pair(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("kernelpair_")


def _iter_namespaces() -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the name and namespace of every module, and of the classes that it contains."""
    classes: dict[int, type] = {}
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and not name.startswith(_DYNAMIC_MODULES):
            yield name, vars(module)
            classes |= {id(value): value for value in vars(module).values() if issubclass(type(value), type)}
    for each in classes.values():
        yield each.__qualname__, vars(each)


def _create_setting_readers() -> dict[str, Callable[[], object]]:
    core, hooks = torch._C, vars(torch.nn.modules.module)
    flags = [
        name
        for name in dir(core)
        if name.startswith("_get_") and (hasattr(core, f"_set{name[4:]}") or "_sdp_" in name)
    ]
    readers: dict[str, Callable[[], object]] = {
        name: partial(_read_repr, getattr(core, name)) for name in flags
    }
    for read in (
        torch.get_default_dtype,
        torch.get_num_threads,
        torch.is_grad_enabled,
        torch.is_inference_mode_enabled,
        torch.is_anomaly_enabled,
        core._get_default_device,
        core._is_any_autocast_enabled,
        core._len_torch_function_stack,
        core._len_torch_dispatch_stack,
        core._autograd._profiler_enabled,
        gc.isenabled,
        os.getcwd,
        os.listdir,
        sys.gettrace,
        sys.getprofile,
        sys.getrecursionlimit,
        threading.active_count,
    ):
        readers[read.__name__] = read
    if torch.cuda.is_initialized():
        readers["stream"] = lambda: torch.cuda.current_stream().cuda_stream
        readers["memory fraction"] = torch.cuda.get_per_process_memory_fraction
        readers["sync debug mode"] = torch.cuda.get_sync_debug_mode
    groups = [group for group in vars(knobs).values() if isinstance(group, knobs.base_knobs)]
    return readers | {
        "numpy's errors": lambda: sys.modules["numpy"].geterr(),
        "autocast dtypes": lambda: [torch.get_autocast_dtype(device) for device in ("cpu", "cuda")],
        "precision": lambda: [
            core._get_fp32_precision_getter(backend, operation)
            for backend in ("cuda", "mkldnn")
            for operation in ("all", "matmul", "conv", "rnn")
        ],
        "denormals": lambda: (torch.tensor(1e-20) * 1e-20).item(),
        "filling": lambda: torch.utils.deterministic.fill_uninitialized_memory,  # type: ignore[attr-defined]
        "module hooks": lambda: [len(v) for n, v in hooks.items() if n.startswith("_global") and v],
        "operators": lambda: (len(torch.library._defs), len(torch.library._impls)),
        "Triton's knobs": lambda: [dict(vars(group)) for group in groups],
        "Triton's hooks": lambda: [
            list(hook.calls)
            for hook in vars(type(knobs.runtime)).values()
            if isinstance(hook, knobs.HookChain)
        ],
        "Triton's allocator": _allocation._allocator.get,
        "environment": lambda: dict(os.environ),
        "import paths": lambda: [*sys.path, *sys.meta_path],
        "signals": lambda: list(map(signal.getsignal, signal.valid_signals())),
        "alarm": lambda: signal.getitimer(signal.ITIMER_REAL),
        "cores": lambda: (os.sched_getaffinity(0), os.nice(0)),
        "limits": lambda: list(map(resource.getrlimit, (resource.RLIMIT_AS, resource.RLIMIT_CPU))),
        "children": Path(f"/proc/self/task/{os.getpid()}/children").read_text,
    }


def _read_repr(read: Callable[[], object]) -> str:
    return repr(read())
