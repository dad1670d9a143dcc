"""Maps the names that users give a pair's arguments to the tensors of its inputs."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

from kernelpair.model.outcome import Blame, Verdict
from kernelpair.worker.tensors import collect_tensors
from kernelpair.worker.verdicts import VerdictException


def get_parameter_names(target: Any) -> list[str]:
    """Return the positional parameters of a function, or of a module's `forward` without `self`."""
    function = getattr(target, "forward", target)
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return []
    parameters = inspect.signature(function).parameters.values()
    names = [
        each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    return names[1:] if inspect.isclass(target) and not inspect.ismethod(function) else names


def describe_input(tensor_name: str, parameter_names: Sequence[str]) -> str:
    """Return `tensor_name` with its `input[N]` replaced by that parameter's name, if it has one."""

    def get_name(match: re.Match[str]) -> str:
        return parameter_names[int(match[1])] if int(match[1]) < len(parameter_names) else match[0]

    return re.sub(r"input\[(\d+)\]", get_name, tensor_name, count=1)


def find_argument_tensors(
    argument: str, inputs: list[Any], signatures: Sequence[Sequence[str]], option: str
) -> list[str]:
    """Return the names of the tensors of `inputs` that `argument` selects.

    `argument` is a parameter of one of `signatures` or an index, optionally with a subscript: `x`, `0`,
    `input[0]` or `data[1]`. `option` names the flag in the error.
    """
    tensor_names = list(collect_tensors(inputs, "input"))
    prefix = re.sub(r"^\d+", lambda index: f"input[{index[0]}]", argument)
    for parameter_names in (*signatures, ()):
        descriptions = {name: f"{describe_input(name, parameter_names)}[" for name in tensor_names}
        if matches := [name for name, text in descriptions.items() if text.startswith(f"{prefix}[")]:
            return matches
    choices = ", ".join(describe_input(name, signatures[0]) for name in tensor_names) or "none"
    cause = f"{option} names {argument}, which is not a tensor argument; the tensor arguments are {choices}"
    raise VerdictException(Verdict.ERROR, Blame.ENVIRONMENT, cause)
