"""Runs the kernels in Inductor's raw output as plain Triton kernels.

Inductor's launcher loads only output of its own version, needs a GPU, and cannot be intercepted. The
installed Inductor is therefore used only to select each kernel's configurations and grid.
"""

import ast
import inspect
import types
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any
from unittest.mock import patch

import triton
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

from kernelpair.model.device import GpuModel
from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.pair import Source
from kernelpair.worker.adapters.autotuning import is_autotuning_controlled
from kernelpair.worker.verdicts import VerdictException

_HOOK = "__kernelpair_inductor__"
# These describe the machine and the Triton version that generated the code, in classes that have since
# changed.
_STALE_KEYS = {"device", "configs", "autotune_hints"}
_heuristics: Any = triton_heuristics

ExecutePart = Callable[[str, Source], types.ModuleType]


class GeneratedKernel:
    def __init__(self, function: Any, configs: list[Any], options: dict[str, Any]) -> None:
        self.function, self.configs = function, configs
        self._meta: dict[str, Any] = options["inductor_meta"]
        triton_meta = options["triton_meta"]
        mutated_names = (*self._meta.get("mutated_arg_names", ()), *triton_meta.get("restore_value", ()))
        self.autotune_options = {
            "restore_value": list(mutated_names),
            "reset_to_zero": list(triton_meta.get("reset_to_zero", ())),
        }
        self._constants = triton_meta["constants"]
        self._grids: dict[int, types.CodeType] = {}
        short_benchmark = partial(triton.testing.do_bench, warmup=1, rep=4)
        self._tuner = triton.autotune(configs, [], do_bench=short_benchmark, **self.autotune_options)(
            function
        )

    def run(self, *args: Any, grid: Any = None, stream: object = None, **named: Any) -> None:
        named, extra = self.bind_arguments(args, named)
        grid = grid or partial(self._compute_grid, extra)
        selected_configs = self.configs if len(self.configs) == 1 else self._tuner.cache.values()
        if (config := next(iter(selected_configs), None)) and not is_autotuning_controlled():
            self.function.run(grid=grid, warmup=False, **named, **config.all_kwargs())
        else:
            self._tuner.run(grid=grid, warmup=False, **named)

    def bind_arguments(self, args: Any, named: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the kernel's arguments by name, and the extra arguments that only its grid takes."""
        extra_names = self._meta.get("extra_launcher_args", ())
        argument_count = len(args) - len(extra_names)
        names = [name for name in self._untuned_names if name not in named]
        if len(names) > argument_count:  # some versions omit constants from the call
            named = {name: self._constants[name] for name in names if name in self._constants} | named
            names = [name for name in names if name not in named]
        extra = dict(zip(extra_names, args[argument_count:], strict=True))
        return dict(zip(names, args, strict=False)) | named, extra

    def generate_grid_code(self, blocks: Mapping[str, object]) -> str:
        """Return code that assigns the launch grid to `grid`. `blocks` holds numbers or expressions."""
        if not (kind := getattr(_heuristics, self._meta["grid_type"], None)):
            raise _create_version_error(self._meta["grid_type"])
        grid = kind(inductor_meta=self._meta)
        grid.ceildiv = lambda size, block: size if block is None else f"triton.cdiv({size}, {block})"
        grid.generate(blocks)
        return "\n".join((*grid.prefix, f"grid = ({grid.x_grid}, {grid.y_grid}, {grid.z_grid})"))

    @cached_property
    def _untuned_names(self) -> list[str]:
        return [name for name in self.function.arg_names if name not in self.configs[0].kwargs]

    def _compute_grid(self, extra: dict[str, Any], meta: dict[str, Any]) -> Any:
        config_index = next(
            index
            for index, config in enumerate(self.configs)
            if all(meta[name] == value for name, value in config.kwargs.items())
        )
        if config_index not in self._grids:
            code = self.generate_grid_code(_heuristics.config_to_dict(self.configs[config_index]))
            self._grids[config_index] = compile(code, "<grid>", "exec")
        scope = {**meta, **extra, "triton": _FAST_CDIV}
        exec(self._grids[config_index], scope)
        return scope["grid"]


_FAST_CDIV = types.SimpleNamespace(cdiv=lambda size, block: -(-size // block))


class InductorRewrite(ast.NodeTransformer):
    """Redirects `AsyncCompile` and `@triton_heuristics` in a source to this module."""

    def __init__(self, gpu: GpuModel, execute_part: ExecutePart) -> None:
        self._gpu, self._execute_part = gpu, execute_part

    def apply(self, tree: ast.Module, module: types.ModuleType, source: Source) -> None:
        if "@triton_heuristics." in source.text or "AsyncCompile()" in source.text:
            vars(module)[_HOOK] = _AsyncCompileShim(self._gpu, lambda text: self._execute_part(text, source))
            self.visit(tree)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        for decorator in node.decorator_list:
            match decorator:
                case ast.Call(func=ast.Attribute(value=ast.Name(id="triton_heuristics"), attr=kind)):
                    decorator.func = ast.Attribute(
                        ast.Name(_HOOK, ast.Load()), "create_decorator", ast.Load()
                    )
                    decorator.args.insert(0, ast.Constant(kind))
                    decorator.keywords = [
                        _remove_stale_keys(k) for k in decorator.keywords if k.arg != "filename"
                    ]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Name(id="AsyncCompile"):
                return ast.copy_location(ast.Name(_HOOK, ast.Load()), node)
            case ast.Attribute(attr="set_driver_to_gpu" | "set_driver_to_cpu"):
                return ast.copy_location(ast.Constant(None), node)
        return node


def _remove_stale_keys(keyword: ast.keyword) -> ast.keyword:
    if isinstance(table := keyword.value, ast.Dict):
        kept_indices = [
            n for n, key in enumerate(table.keys) if getattr(key, "value", None) not in _STALE_KEYS
        ]
        table.keys, table.values = (
            [table.keys[n] for n in kept_indices],
            [table.values[n] for n in kept_indices],
        )
    return keyword


class _AsyncCompileShim:
    """Replaces `AsyncCompile`. Code other than Triton, such as C++ for the CPU, goes to the real class."""

    def __init__(self, gpu: GpuModel, execute: Callable[[str], types.ModuleType]) -> None:
        self._gpu, self._execute = gpu, execute
        self._async_compile: Any = None

    def __getattr__(self, name: str) -> Any:
        self._async_compile = self._async_compile or AsyncCompile()
        return getattr(self._async_compile, name)

    def triton(self, name: str, text: str, *_: object, **__: object) -> Any:
        return getattr(self._execute(text), name)

    def cpp_pybinding(self, types: list[str], text: str) -> Any:
        """Build C++ code, without the export attribute that output generated on Windows contains."""
        return self.__getattr__("cpp_pybinding")(types, text.replace("__declspec(dllexport)", ""))

    def wait(self, scope: dict[str, Any]) -> None:
        if self._async_compile:
            self._async_compile.wait(scope)

    def create_decorator(self, kind: str, **options: Any) -> Callable[[Any], GeneratedKernel]:
        return partial(self._decorate, kind, options)

    def _decorate(self, kind: str, options: dict[str, Any], function: Any) -> GeneratedKernel:
        if not (heuristic := getattr(_heuristics, kind, None)):
            raise _create_version_error(kind)
        major, minor = self._gpu.limits.capability
        options = {"triton_meta": {}, "inductor_meta": {}, **options}
        for table in ("signature", "constants"):  # torch 2.5 identifies arguments by index
            options["triton_meta"][table] = {
                function.arg_names[key] if isinstance(key, int) else key: value
                for key, value in options["triton_meta"].get(table, {}).items()
            }
        options["triton_meta"]["device"] = DeviceProperties(
            type="cuda",
            index=0,
            multi_processor_count=self._gpu.sm_count,
            cc=major * 10 + minor,
            major=major,
            regs_per_multiprocessor=self._gpu.limits.registers,
            max_threads_per_multi_processor=self._gpu.limits.threads,
            max_threads_per_block=1024,
            warp_size=32,
        )
        if "size_hints" in options:
            options["size_hints"] = _normalize_size_hints(kind, options["size_hints"])
        supported_options = {
            name: value for name, value in options.items() if name in inspect.signature(heuristic).parameters
        }
        with patch.object(_heuristics, "cached_autotune", _extract_configs):
            configs = _heuristics.unique_configs(heuristic(**supported_options))
        return GeneratedKernel(function, [_convert_config(config, function) for config in configs], options)


def _extract_configs(size_hints: object, configs: list[Any], *_: object, **__: object) -> list[Any]:
    return configs


def _normalize_size_hints(kind: str, sizes: Any) -> dict[str, int]:
    """Return `sizes` keyed by axis. torch 2.5 passes a list, and 2.6 names the reduction axis `r`."""
    if not isinstance(sizes, dict):
        sizes = dict(zip("zyx"[-len(sizes) :] if kind == "pointwise" else "xr", sizes, strict=True))
    return {"r0_" if name == "r" else name: size for name, size in sizes.items()}


def _convert_config(config: Any, function: Any) -> Any:
    blocks = {"RBLOCK": config.kwargs["R0_BLOCK"]} if "R0_BLOCK" in config.kwargs else {}
    blocks = {name: value for name, value in (blocks | config.kwargs).items() if name in function.arg_names}
    return triton.Config(blocks, num_warps=config.num_warps, num_stages=config.num_stages)


def _create_version_error(name: str) -> VerdictException:
    cause = f"It was generated by a newer torch: the installed Inductor has no {name}"
    return VerdictException(Verdict.ERROR, Blame.ENVIRONMENT, cause)
