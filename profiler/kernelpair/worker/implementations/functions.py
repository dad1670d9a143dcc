"""Adapts a plain function to a module's interface."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.pair import Side
from kernelpair.worker.verdicts import VerdictException

_MISSING = object()


def as_forward(function: Callable[..., Any], module: torch.nn.Module, side: Side) -> Callable[..., Any]:
    """Return `function` as a `forward` that takes only the inputs.

    Its other parameters, such as `weight`, `fc1_bias` or `eps`, are bound to the attributes of `module`.
    """

    @cache
    def get_bound_function(input_count: int) -> Callable[..., Any]:
        return _bind_parameters(function, module, input_count, side)

    return lambda *inputs: get_bound_function(len(inputs))(*inputs)


def _bind_parameters(
    function: Any, module: torch.nn.Module, input_count: int, side: Side
) -> Callable[..., Any]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a torch builtin has no signature
        parameters = []
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    required = [p.name for p in named if p.default is p.empty]
    bound_values = {p.name: value for p in named if (value := _find_attribute(module, p)) is not _MISSING}
    if len(required) <= input_count:
        inputs = [p.name for p in named[:input_count]]
    else:
        inputs = [name for name in required if name not in bound_values][:input_count]
    bound_values = {name: value for name, value in bound_values.items() if name not in inputs}
    # Parameters with other names, such as `w` and `b`, receive the weights in the module's order.
    unbound_names = [name for name in required if name not in inputs and name not in bound_values]
    unused_weights = [
        weight for weight in module.parameters() if not any(weight is v for v in bound_values.values())
    ]
    if unbound_names and len(unbound_names) != len(unused_weights):
        raise VerdictException(
            Verdict.ERROR,
            Blame.from_side(side),
            f"{function.__name__} takes {', '.join(unbound_names)}, which is neither an input nor "
            "a module attribute: use the module's name for it, or give it a default",
        )
    bound_values |= zip(unbound_names, unused_weights, strict=False)
    if not bound_values:
        return function  # type: ignore[no-any-return]
    if inputs == [p.name for p in named[: len(inputs)]]:
        return lambda *values: function(*values, **bound_values)
    return lambda *values: function(**dict(zip(inputs, values, strict=True)), **bound_values)


def _find_attribute(module: torch.nn.Module, parameter: inspect.Parameter) -> Any:
    by_path: dict[str, Any] = {}
    by_name = []
    for path, child in module.named_modules():
        members = {**vars(child), **child._parameters, **child._buffers}
        by_path |= {f"{path}.{name}".lstrip(".").replace(".", "_"): value for name, value in members.items()}
        by_name += [members[parameter.name]] if parameter.name in members else []
    value = by_path.get(parameter.name, by_name[0] if len(by_name) == 1 else _MISSING)
    if callable(value) and not isinstance(value, torch.Tensor):
        return _MISSING
    # Layers convert `stride=2` to `(2, 2)`.
    expects_int = parameter.annotation in (int, "int") or type(parameter.default) is int
    return value[0] if expects_int and isinstance(value, tuple) and len(set(value)) == 1 else value


class ModuleWrapper(torch.nn.Module):
    """Wraps an object that has `forward` or `__call__` but does not derive from `nn.Module`."""

    def __init__(self, target: Any) -> None:
        super().__init__()
        self.forward = target if callable(target) else target.forward
        for name, value in inspect.getmembers(target, lambda v: isinstance(v, torch.nn.Module)):
            self.add_module(name, value)
