"""Rewrites code written for CUDA as it loads, so that it runs on the CPU. torch itself is not patched."""

import ast
import re
import types
from contextlib import nullcontext
from typing import Any, NoReturn

import torch
import torch.utils.cpp_extension

from kernelpair.model.device import GpuModel
from kernelpair.worker.verdicts import NeedsGpu

_CUDA = "__kernelpair_cuda__"
_RENAME = "__kernelpair_rename__"
_HOST = "meta"
"""Replaces the code's own "cpu" in comparisons, since "cpu" now stands for "cuda"."""
_RENAMED_ATTRIBUTES = {"is_cuda": "is_cpu", "is_cpu": "is_cuda"}


class _CudaStub:
    """A stub of `torch.cuda` that reports one device, with the properties of the target GPU."""

    amp = torch.cuda.amp
    Event = torch.cuda.Event  # referencing it is harmless, and lets the check detect a monkeypatch
    OutOfMemoryError = torch.OutOfMemoryError

    def __init__(self, gpu: GpuModel) -> None:
        major, minor = gpu.limits.capability
        properties = types.SimpleNamespace(
            name=gpu.name,
            major=major,
            minor=minor,
            multi_processor_count=gpu.sm_count,
            max_threads_per_multi_processor=gpu.limits.threads,
            warp_size=32,
        )
        self._return_values = {
            **dict.fromkeys(("set_device", "synchronize", "empty_cache", "manual_seed", "manual_seed_all")),
            **dict.fromkeys(("device", "device_of", "_DeviceGuard"), nullcontext()),
            "is_available": True,
            "is_bf16_supported": major >= 8,
            "is_current_stream_capturing": False,
            "current_device": 0,
            "device_count": 1,
            "get_device_name": gpu.name,
            "get_device_capability": (major, minor),
            "get_device_properties": properties,
        }

    def __getattr__(self, name: str) -> Any:
        if name not in self._return_values:
            raise NeedsGpu(f"it uses torch.cuda.{name}")
        return lambda *args, **kwargs: self._return_values[name]


class CudaToCpu(ast.NodeTransformer):
    """Renames "cuda" to "cpu" consistently, so that the code takes the branches that it would on a GPU."""

    def __init__(self, gpu: GpuModel) -> None:
        self._cuda = _CudaStub(gpu)

    def apply(self, tree: ast.Module, module: types.ModuleType) -> None:
        vars(module).update({_CUDA: self._cuda, _RENAME: _rename_in_text})
        self.visit(tree)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        node.value = _rename_device(node.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operands = [node.left, *node.comparators]
        literals = [each for operand in operands for each in _find_literals(operand)]
        has_cuda_literal = any(_rename_device(each.value) != each.value for each in literals)
        for literal in literals if not (has_cuda_literal and len(literals) > 1) else ():
            literal.value = _HOST if literal.value == "cpu" else literal.value
        self.generic_visit(node)
        if has_cuda_literal:  # the other operand may be text from a library, such as `str(target)`
            node.left, *node.comparators = (
                each if _find_literals(each) else _call_rename(each)
                for each in (node.left, *node.comparators)
            )
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and node.func.attr == "cuda":
            node.func.attr, node.args, node.keywords = "cpu", [], []
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr == "cuda" and isinstance(node.value, ast.Name) and node.value.id == "torch":
            return ast.copy_location(ast.Name(_CUDA, ast.Load()), node)
        node.attr = _RENAMED_ATTRIBUTES.get(node.attr, node.attr)
        self.generic_visit(node)
        return _call_rename(node) if node.attr == "backend" and isinstance(node.ctx, ast.Load) else node


def _find_literals(node: ast.expr) -> list[ast.Constant]:
    items = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "torch.device":
        items = node.args
    return [each for each in items if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def _call_rename(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(_RENAME, ast.Load()), [node], []), node)


def _rename_in_text(value: Any) -> Any:
    return value.replace("cuda", "cpu") if isinstance(value, str) else value


def rewrite_code_for_cpu(code: types.CodeType) -> types.CodeType:
    """Apply the part of `CudaToCpu` that is possible on bytecode, which is how live objects arrive."""
    constants = (
        rewrite_code_for_cpu(constant) if isinstance(constant, types.CodeType) else _rename_device(constant)
        for constant in code.co_consts
    )
    renamed = _RENAMED_ATTRIBUTES | (
        {"backend": "renamed_backend"} if "get_current_target" in code.co_names else {}
    )
    names = (renamed.get(name, name) for name in code.co_names)
    return code.replace(co_consts=tuple(constants), co_names=tuple(names))


def _rename_device(constant: Any) -> Any:
    if isinstance(constant, str) and re.fullmatch(r"cuda(:\d*)?", constant):
        return "cpu:" if constant.endswith(":") else "cpu"
    return constant


def reject_extensions() -> None:
    for builder in ("load", "load_inline"):
        setattr(torch.utils.cpp_extension, builder, _reject_extension)


def _reject_extension(*args: Any, **kwargs: Any) -> NoReturn:
    raise NeedsGpu("it builds a C++ extension")
