"""Replaces individual expressions in source text, preserving all other characters."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate


@dataclass(frozen=True)
class Span:
    """A range of UTF-8 byte offsets, which is the unit of `ast` column offsets."""

    start: int
    end: int


def get_span(text: str, node: ast.expr | ast.keyword) -> Span:
    assert node.end_lineno and node.end_col_offset is not None
    offsets = _compute_line_offsets(text)
    return Span(
        offsets[node.lineno - 1] + node.col_offset, offsets[node.end_lineno - 1] + node.end_col_offset
    )


def replace_spans(text: str, changes: Iterable[tuple[Span, str]]) -> str:
    data = text.encode()
    for span, replacement in sorted(changes, key=lambda change: change[0].start)[::-1]:
        data = data[: span.start] + replacement.encode() + data[span.end :]
    return data.decode()


def find_assigned_values(statements: Iterable[ast.AST], target: str) -> Iterator[ast.expr]:
    """Yield the values that `statements` assign to `target`, a name such as `BLOCK` or `self.block`."""
    for statement in statements:
        pairs: Iterable[tuple[ast.expr, ast.expr]] = ()
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                pairs = zip(names, values, strict=False)
            case ast.Assign(targets=names, value=value):
                pairs = ((element, value) for name in names for element in getattr(name, "elts", [name]))
            case (
                ast.AnnAssign(target=name, value=ast.expr() as value)
                | ast.AugAssign(target=name, value=value)
            ):
                pairs = [(name, value)]
        yield from (value for name, value in pairs if ast.unparse(name) == target)


def evaluate_integer(node: ast.AST | None) -> int | None:
    """Return the value of an integer literal or constant expression such as `2**20`, or else None."""
    match node:
        case ast.Constant(value=int(value)) if type(value) is int:
            return value
        case ast.BinOp(left=left, op=operation, right=right):
            lhs, rhs = evaluate_integer(left), evaluate_integer(right)
            if lhs is not None and rhs is not None:
                if isinstance(operation, ast.Mult):
                    return lhs * rhs
                if isinstance(operation, ast.Pow | ast.LShift) and rhs < 64 and lhs < 2**64:
                    return int(lhs**rhs) if isinstance(operation, ast.Pow) else lhs << rhs
    return None


@lru_cache(maxsize=4)
def _compute_line_offsets(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.encode().split(b"\n"))]
