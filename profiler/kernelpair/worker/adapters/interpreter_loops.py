"""Makes a loop's induction variable a scalar tensor on Triton's interpreter, as it is in compiled code.

The interpreter yields Python integers, which have no `.to` and round a negative quotient down, not to zero.
"""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter as internals


class LoopTransformer(internals.ASTTransformer):  # type: ignore[misc]
    def visit_For(self, node: ast.For) -> ast.For:
        self.generic_visit(node)
        match node.iter:
            case ast.Call(func=ast.Name(id="range") | ast.Attribute(attr="range")) as call:
                # The rewritten function runs in the user's globals, which do not import this module.
                function = f"__import__('sys').modules[{__name__!r}].{iterate_range.__name__}"
                call.func = ast.parse(function, mode="eval").body
                for child in ast.walk(call.func):
                    ast.copy_location(child, call)
        return node


def iterate_range(arg1: Any, arg2: Any = None, step: Any = None, *args: Any, **kwargs: Any) -> Iterator[Any]:
    """The parameters are those of `tl.range`. `args` and `kwargs` only affect scheduling."""
    bounds = (*((0, arg1) if arg2 is None else (arg1, arg2)), 1 if step is None else step)
    semantic, dtype = internals.interpreter_semantic, tl.int32
    for bound in bounds:
        dtype = semantic.integer_promote_impl(dtype, semantic.to_tensor(bound).dtype)
    numpy_dtype = internals._get_np_dtype(dtype)
    for index in range(*bounds):
        yield tl.tensor(internals.TensorHandle(np.array([index], numpy_dtype), dtype), dtype)
