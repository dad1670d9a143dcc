"""Intercepts the code that `torch.compile` generates, before Inductor loads it."""

import types
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.utils import counters
from torch._inductor import config, list_mode_options
from torch._inductor.graph import GraphLowering

GraphLoader = Callable[[str, dict[str, torch.Tensor]], types.ModuleType]
"""Takes a graph's code and constants, and returns a module that defines `call`."""


_original_compile_to_module = GraphLowering.compile_to_module
_INTERCEPT_SETTINGS = {"fx_graph_cache": False, "graph_partition": False}
_DEFAULT_SETTINGS = {name: getattr(config, name) for name in _INTERCEPT_SETTINGS}
# A pool of compiler processes would still be starting on the other cores while calls are timed.
_IN_PROCESS_SETTINGS = {"compile_threads": 1}


def intercept_codegen(load: GraphLoader, *, on_gpu: bool) -> None:
    """Pass each later graph to `load`. Without a GPU, Inductor generates the same Triton for CPU tensors."""
    for name, value in (
        _INTERCEPT_SETTINGS | _IN_PROCESS_SETTINGS | ({} if on_gpu else {"cpu_backend": "triton"})
    ).items():
        setattr(config, name, value)

    def compile_to_module(graph: Any) -> types.ModuleType:
        return load(graph.codegen()[0].value, graph.constants)

    GraphLowering.compile_to_module = compile_to_module  # type: ignore[assignment, method-assign]


def restore_codegen() -> AbstractContextManager[object]:
    return patch.object(GraphLowering, "compile_to_module", _original_compile_to_module)


def compile_with_defaults(module: Callable[..., Any], mode: str) -> Callable[..., Any]:
    """Compile as a user's `torch.compile(module, mode=mode)` would, with Inductor's caches and launcher."""
    options = list_mode_options(mode) | _DEFAULT_SETTINGS | _IN_PROCESS_SETTINGS
    return torch.compile(module, dynamic=False, options=options)


def list_graph_breaks() -> list[str]:
    return [reason.strip().partition("\n")[0] for reason in counters["graph_break"]]


def reset_dynamo() -> None:
    torch._dynamo.reset()


class _TracingFinished(BaseException):
    pass


def trace_graph_arguments(module: Callable[..., Any], inputs: list[Any]) -> list[Any]:
    """Return the arguments that a graph of `module` would take, in the order of Inductor's slots."""
    traced_arguments: list[Any] = []

    def capture_arguments(graph: object, arguments: list[Any]) -> Any:
        traced_arguments.extend(arguments)
        raise _TracingFinished

    try:
        torch.compile(module, backend=capture_arguments, dynamic=False)(*inputs)
    except (_TracingFinished, Exception):
        reset_dynamo()
    return traced_arguments


def count_compiled_graphs() -> int:
    """Return the number of graphs that `torch.compile` has compiled in this process."""
    return int(counters["stats"]["unique_graphs"])
