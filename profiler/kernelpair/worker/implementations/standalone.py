"""Rewrites a graph that Inductor has generated as plain, editable Triton."""

import ast
import re
from collections.abc import Iterator
from typing import Any

import torch
from triton.runtime.jit import JITFunction

from kernelpair.worker.adapters.inductor_kernels import GeneratedKernel

MAX_CONSTANT_ELEMENTS = 1024


class UnsupportedGraphError(Exception):
    """The graph cannot be written as plain Triton. The message gives the reason."""


def convert_to_plain_triton(text: str, namespace: dict[str, Any], *, is_generated_for_cpu: bool) -> str:
    """Return source with the imports, the kernels and `call`. `namespace` is that of the loaded graph."""
    if is_generated_for_cpu:
        text = re.sub(r"(?<=empty_strided_)cpu\b|(?<=type=')cpu(?=')", "cuda", text)
    tree = ast.parse(text)
    kernels = {name: value for name, value in namespace.items() if isinstance(value, GeneratedKernel)}
    call = next(n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name == "call")
    call.args.args = call.args.args[-1:]
    rewriter = _LaunchRewriter(kernels)
    call_text = ast.unparse(ast.fix_missing_locations(rewriter.visit(call)))
    helpers: dict[str, str] = {}
    kernel_texts = [
        _generate_kernel_source(kernels[name], name, is_autotuned, helpers)
        for name, is_autotuned in rewriter.is_autotuned.items()
    ]
    body = [*helpers.values(), *kernel_texts, call_text]

    # Kernels that are defined in strings have their own imports.
    strings = (n.args[1] for n in ast.walk(tree) if isinstance(n, ast.Call) and _is_method_call(n, "triton"))
    statements = tree.body + [each for s in strings for each in ast.parse(ast.literal_eval(s)).body]
    definitions = dict(pair for statement in statements for pair in _iter_definitions(statement, namespace))
    needed = {"torch": "import torch"}
    defined_names = {*kernels, *helpers, "call"}
    while (
        new_names := (_find_names("\n".join([*needed.values(), *body])) & definitions.keys())
        - defined_names
        - set(needed)
    ):
        needed |= {name: definitions[name] for name in new_names}
    if "async_compile" in needed or "" in needed.values():
        raise UnsupportedGraphError("it has large constants, or kernels that are not Triton's")
    header = sorted(
        needed.values(), key=lambda line: (not line.startswith("import"), not line.startswith("from"), line)
    )
    return "\n\n\n".join(["\n".join(header), *body])


def _find_names(text: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}


def _is_method_call(node: ast.Call, method: str) -> bool:
    return isinstance(node.func, ast.Attribute) and node.func.attr == method


def _iter_definitions(statement: ast.stmt, namespace: dict[str, Any]) -> Iterator[tuple[str, str]]:
    match statement:
        case ast.Import(names=aliases):
            for alias in aliases:
                yield alias.asname or alias.name, ast.unparse(ast.Import([alias]))
        case ast.ImportFrom(module=module, names=aliases):
            for alias in aliases:
                yield alias.asname or alias.name, ast.unparse(ast.ImportFrom(module, [alias], 0))
        case ast.Assign(targets=[ast.Name(id=name)]) if isinstance(
            value := namespace.get(name), torch.Tensor
        ):
            is_small = value.numel() <= MAX_CONSTANT_ELEMENTS and value.is_contiguous()
            device = "cuda" if value.is_cuda or not torch.cuda.is_initialized() else "cpu"
            code = f"{name} = torch.tensor({value.tolist()}, dtype={value.dtype}, device={device!r})"
            yield name, code if is_small else ""
        case ast.Assign(targets=[ast.Name(id=name)]):
            yield name, ast.unparse(statement)
        case ast.FunctionDef(name=name):
            yield name, ""  # a subgraph, with launches of its own


def _generate_kernel_source(
    kernel: GeneratedKernel, name: str, is_autotuned: bool, helpers: dict[str, str]
) -> str:
    text = _generate_function_source(kernel.function, name, helpers)
    if not is_autotuned:
        return text
    configs = "".join(
        f"        triton.Config({config.kwargs}, num_warps={config.num_warps}, "
        f"num_stages={config.num_stages}),\n"
        for config in kernel.configs
    )
    autotune_options = "".join(
        f"    {option}={names},\n" for option, names in kernel.autotune_options.items() if names
    )
    return f"@triton.autotune(\n    configs=[\n{configs}    ],\n    key=[],\n{autotune_options})\n{text}"


def _generate_function_source(function: Any, name: str, helpers: dict[str, str]) -> str:
    """Return the source of `function`, and add the helpers that it calls to `helpers`.

    A helper is renamed if another kernel has a different helper of the same name.
    """
    text, scope = str(function.src), function.fn.__globals__
    for helper_name in sorted(_find_names(text)):
        if isinstance(helper := scope.get(helper_name), JITFunction) and helper.fn.__globals__ is scope:
            unique_name = helper_name
            while (
                helpers.setdefault(
                    unique_name, source := _generate_function_source(helper, unique_name, helpers)
                )
                != source
            ):
                unique_name += "_"
            text = re.sub(rf"\b{helper_name}\b", unique_name, text)
    return "@triton.jit\n" + re.sub(r"^def \w+", f"def {name}", text).rstrip()


class _LaunchRewriter(ast.NodeTransformer):
    """Rewrites `kernel.run(...)` as `kernel[grid](...)`, and removes stream and device statements."""

    def __init__(self, kernels: dict[str, GeneratedKernel]) -> None:
        self._kernels = kernels
        self.is_autotuned: dict[str, bool] = {}

    def visit_With(self, node: ast.With) -> Any:
        self.generic_visit(node)
        return node.body if "_DeviceGuard" in ast.unparse(node.items[0]) else node

    def visit_Assign(self, node: ast.Assign) -> Any:
        return None if ast.unparse(node.value).startswith("get_raw_stream(") else node

    def visit_Expr(self, node: ast.Expr) -> Any:
        match node.value:
            case ast.Call(func=ast.Attribute(attr="set_device")):
                return None
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="run")) if name in self._kernels:
                return ast.parse(self._generate_launch(name, node.value)).body
        return node

    def _generate_launch(self, name: str, call: ast.Call) -> str:
        kernel = self._kernels[name]
        keywords = {k.arg: ast.unparse(k.value) for k in call.keywords if k.arg and k.arg != "stream"}
        named, extra = kernel.bind_arguments([ast.unparse(value) for value in call.args], keywords)
        config = kernel.configs[0]
        settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        try:
            code = kernel.generate_grid_code({block: f"meta[{block!r}]" for block in config.kwargs})
            self.is_autotuned[name] = len(kernel.configs) > 1
        except (TypeError, AssertionError):  # this grid type needs numeric block sizes
            code, self.is_autotuned[name] = kernel.generate_grid_code(settings), False
        values = named | extra
        for line in code.split("\n"):
            target, _, value = line.partition(" = ")
            values[target] = re.sub(
                r"(?<![.'\w])[A-Za-z_]\w*", lambda m: _substitute_value(values, m[0]), value
            )
        grid = re.sub(r"(, 1)+\)$", ",)", values["grid"])
        ordered_names = [name for name in kernel.function.arg_names if name in named]
        positional_count = next(
            (n for n, name in enumerate(ordered_names) if kernel.function.arg_names[n] != name), None
        )
        arguments = [str(named[name]) for name in ordered_names[:positional_count]]
        options = {name: named[name] for name in ordered_names[len(arguments) :]}
        arguments += [
            f"{k}={v}" for k, v in (options | ({} if self.is_autotuned[name] else settings)).items()
        ]
        grid_prefix = "lambda meta: " if "meta[" in grid else ""
        return f"{name}[{grid_prefix}{grid}]({', '.join(arguments)})"


def _substitute_value(values: dict[str, Any], name: str) -> str:
    return f"({values[name]})" if name in values else name
