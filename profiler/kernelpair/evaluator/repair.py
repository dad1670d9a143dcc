"""Repairs KernelBook wrappers that pass the first tensor of a matching shape for each argument of `call`."""

import ast
import re
from typing import Any
from unittest.mock import patch

import torch

from kernelpair.model.failure import Repair
from kernelpair.model.pair import Side, Source
from kernelpair.worker.implementations.argument_mapping import find_argument_mapping
from kernelpair.worker.implementations.compiling import format_attribute_access
from kernelpair.worker.implementations.graphs import Slot
from kernelpair.worker.loaded_pair import LoadedPair

_Assignments = list[tuple[str, ast.expr]]
"""The variable of each argument of `call`, and the expression that is assigned to it."""


class _CallIntercepted(BaseException):
    pass


def find_repair(loaded_pair: LoadedPair) -> Repair | None:
    """Return a wrapper with which the outputs agree, or None. It has not yet passed the full check."""
    program, namespace = loaded_pair.pair.kernel, loaded_pair.namespaces[Side.KERNEL]
    if not (
        callable(namespace.get("call")) and (wrapper := _parse_wrapper(program.source.text, program.entry))
    ):
        return None
    parameters, slots = wrapper
    inputs, call = loaded_pair.copy_to_device(loaded_pair.draw_inputs(0)), namespace["call"]
    module = loaded_pair.build(Side.REFERENCE).module
    with torch.no_grad():
        descriptions = _describe_arguments(_capture_arguments(loaded_pair, namespace, inputs))
        mapping = find_argument_mapping(call, descriptions, module, inputs, loaded_pair.search_budget_s)
    if not mapping.matches_reference:
        return None
    lines, changes = program.source.text.split("\n"), []
    for (variable, old_expression), name in reversed(list(zip(slots, mapping.names, strict=True))):
        if name is None:
            continue
        index = re.match(r"input\[(\d+)\]", name)
        new_code = (
            parameters[int(index[1])] + name[index.end() :]
            if index
            else format_attribute_access(module, name)
        )
        if new_code != ast.unparse(old_expression):
            changes.append(
                (old_expression, new_code, f"{variable} takes {new_code}, not {ast.unparse(old_expression)}")
            )
    for old_expression, new_code, _ in sorted(changes, key=lambda change: -change[0].lineno):
        lines[old_expression.lineno - 1 : old_expression.end_lineno] = [
            lines[old_expression.lineno - 1][: old_expression.col_offset] + new_code
        ]
    source = Source(f"{program.source.path} (repaired)", "\n".join(lines))
    return Repair(tuple(description for *_, description in reversed(changes)), source) if changes else None


def _parse_wrapper(text: str, entry: str) -> tuple[list[str], _Assignments] | None:
    classes = (node for node in ast.parse(text).body if isinstance(node, ast.ClassDef) and node.name == entry)
    for forward in (
        node
        for class_node in classes
        for node in class_node.body
        if isinstance(node, ast.FunctionDef) and node.name == "forward"
    ):
        assignments: dict[str, ast.expr] = {}
        for statement in forward.body:
            match statement:
                case ast.Assign(value=ast.Call(func=ast.Name(id="call"), args=[ast.List(elts=slots)])):
                    names = list(map(ast.unparse, slots))
                    if assignments.keys() >= set(names):
                        return [parameter.arg for parameter in forward.args.args[1:]], [
                            (name, assignments[name]) for name in names
                        ]
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    assignments[name] = value
    return None


def _capture_arguments(loaded_pair: LoadedPair, namespace: dict[str, Any], inputs: list[Any]) -> list[Any]:
    def intercept_call(arguments: list[Any]) -> None:
        raise _CallIntercepted(arguments)

    try:
        with patch.dict(namespace, call=intercept_call):
            loaded_pair.build(Side.KERNEL).module(*inputs)
    except _CallIntercepted as interception:
        return list(interception.args[0])
    return []


def _describe_arguments(arguments: list[Any]) -> list[Any]:
    return [
        Slot(tuple(argument.shape), argument.stride(), argument.dtype)
        if isinstance(argument, torch.Tensor)
        else argument
        for argument in arguments
    ]
