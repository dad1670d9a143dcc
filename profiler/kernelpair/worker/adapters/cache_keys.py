"""Excludes a kernel's line number from Triton's cache key.

Otherwise, inserting a line at the top of a file would recompile every kernel below it.
"""

from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

from triton.runtime.jit import JITCallable


class _LineNumber(int):
    """A line number. Triton computes with the integer, and hashes its `str`."""

    function: Any

    def __str__(self) -> str:
        """Return the line offsets of the callees, since a listing's lines can only be shifted together."""
        code, scope = self.function.__code__, self.function.__globals__
        callees = (callee for name in code.co_names if isinstance(callee := scope.get(name), JITCallable))
        return str([each.starting_line_number - self for each in callees if each.fn.__globals__ is scope])


def ignore_line_numbers() -> AbstractContextManager[object]:
    """Return a context in which newly defined kernels have cache keys without their line numbers."""
    initialize = JITCallable.__init__

    def initialize_with_relative_line(kernel: Any, function: Any) -> None:
        initialize(kernel, function)
        kernel.starting_line_number = _LineNumber(kernel.starting_line_number)
        kernel.starting_line_number.function = function

    return patch.object(JITCallable, "__init__", initialize_with_relative_line)
