"""Static analysis of how a Triton kernel uses its constexprs."""

import ast
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

from kernelpair.formats.editing import evaluate_integer, find_assigned_values


class KernelBody:
    def __init__(self, definition: ast.FunctionDef) -> None:
        self.definition = definition
        self.parameters = [argument.arg for argument in definition.args.args]
        self._nodes = list(ast.walk(definition))
        self._ranges = [call.args[-1] for call in self._find_calls("arange") if call.args]
        self._tiles = [
            getattr(call.args[0], "elts", []) for call in self._find_calls("zeros", "full") if call.args
        ]

    @property
    def has_matmul(self) -> bool:
        return any(self._find_calls("dot", "dot_scaled"))

    @property
    def has_loop(self) -> bool:
        return any(isinstance(node, ast.For | ast.While) for node in self._nodes)

    def find_decorator(self, name: str) -> ast.Call | None:
        calls = (node for node in self.definition.decorator_list if isinstance(node, ast.Call))
        return next((call for call in calls if name in ast.unparse(call.func)), None)

    def is_block_size(self, name: str) -> bool:
        """Return whether the constexpr `name` is a tile dimension."""
        pointers = self._find_calls("make_block_ptr", "make_tensor_descriptor")
        shapes = [
            keyword.value for call in pointers for keyword in call.keywords if keyword.arg == "block_shape"
        ]
        return any(contains_name(node, name) for node in (*self._ranges, *shapes, *chain(*self._tiles)))

    def is_loop_step(self, name: str) -> bool:
        """Return whether a loop advances in steps of `name`, so that any value covers the whole range."""
        for node in self._nodes:
            match node:
                case ast.For(iter=ast.Call(args=[_, _, step])) if contains_name(step, name):
                    return True
                case ast.For(iter=ast.Call(args=[*_, end] as bounds)) if len(bounds) < 3:
                    counts = [end, *find_assigned_values(self._nodes, ast.unparse(end))]
                    if any(
                        contains_name(divisor, name)
                        for count in counts
                        for divisor, _ in find_divisions(count)
                    ):
                        return True
                case ast.While(body=body):
                    if any(
                        isinstance(statement, ast.AugAssign) and contains_name(statement.value, name)
                        for statement in body
                    ):
                        return True
        return False

    def compute_min_tile_size(self, constants: Mapping[str, Any]) -> int:
        """Return a lower bound on the number of elements that a block holds at once."""
        tiles = (*self._tiles, *([length] for length in self._ranges))
        return max(
            (math.prod(_evaluate_size(dimension, constants) or 1 for dimension in tile) for tile in tiles),
            default=1,
        )

    def compute_max_tile_size(self, constants: Mapping[str, Any]) -> float:
        """Return an upper bound on the number of elements in any tile."""
        dimensions = [_evaluate_size(length, constants) or math.inf for length in self._ranges]
        return dimensions[0] if self._is_flat else math.prod(dimensions or [math.inf])

    @cached_property
    def _is_flat(self) -> bool:
        return len(set(map(ast.unparse, self._ranges))) == 1 and "None" not in ast.unparse(self.definition)

    def _find_calls(self, *names: str) -> Iterator[ast.Call]:
        calls = (node for node in self._nodes if isinstance(node, ast.Call))
        return (call for call in calls if ast.unparse(call.func).rpartition(".")[2] in names)


def contains_name(tree: ast.AST, name: str) -> bool:
    """Return whether `tree` uses `name` as a variable, or as a key such as that in `meta["BLOCK"]`."""
    return any(
        node.value == name if isinstance(node, ast.Constant) else ast.unparse(node) == name
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.Attribute | ast.Constant)
    )


def find_divisions(tree: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield the divisor and the dividend of each division in `tree`."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left=left, op=ast.FloorDiv() | ast.Div(), right=right):
                yield right, left
            case ast.Call(func=function, args=[left, right]) if "div" in ast.unparse(function):
                yield right, left


def _evaluate_size(node: ast.expr, constants: Mapping[str, Any]) -> int | None:
    return evaluate_integer(node) or constants.get(ast.unparse(node))
