"""Provides the names that Inductor's generated code expects, back to torch 2.5."""

import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.runtime import runtime_utils, triton_heuristics

MAX_GRID_Y = 65535
_guards: Any = torch._C._dynamo.guards
_raw_empty_cuda = _guards._empty_strided_cuda

Grid = Callable[[Mapping[str, int]], tuple[int, int, int]]


def grid(*sizes: int) -> Grid:
    """Return torch 2.5's launch grid. `sizes` is (x), (y, x) or (z, y, x)."""

    def compute_grid(meta: Mapping[str, int]) -> tuple[int, int, int]:
        x, y, z = (
            -(-size // meta.get(block, 1))
            for size, block in zip((*reversed(sizes), 1, 1), ("XBLOCK", "YBLOCK", "ZBLOCK"), strict=False)
        )
        if len(sizes) < 3 and y > MAX_GRID_Y:
            z = -(-y // MAX_GRID_Y)
            y = -(-y // z)
        return x, y, z

    return compute_grid


def split_scan_grid(xnumel: int, rnumel: int) -> Grid:
    return lambda meta: (-(-rnumel // meta.get("RBLOCK", 1)), xnumel, 1)


def grid_combo_kernels(
    *sizes: Any, num_kernels: int, min_blocks: int | None, is_sequential: bool, default_meta: Any = None
) -> Grid:
    """Return the grid of a launch that combines several kernels.

    A size may be a list with one entry per kernel. A negative entry is a block count.
    """
    x_sizes = list(sizes[-1]) if isinstance(sizes[-1], list | tuple) else [sizes[-1]]
    largest_grid = grid(*(max(*size, 0) if isinstance(size, list | tuple) else size for size in sizes))

    def compute_grid(meta: Mapping[str, int]) -> tuple[int, int, int]:
        x, y, z = largest_grid(default_meta or meta)
        if is_sequential:
            return sum(grid(size)(default_meta or meta)[0] if size > 0 else -size for size in x_sizes), y, z
        return max(num_kernels * x, min_blocks or -min(x_sizes) * num_kernels), y, z

    return compute_grid


def _assert_size_stride_grouped(tensors: Any, sizes: Any, strides: Any, *_: object) -> None:
    for each in zip(tensors, sizes, strides, strict=True):
        _guards.assert_size_stride(*each)


def _assert_metadata(tensor: torch.Tensor | None, size: Any, stride: Any, *_: object) -> None:
    if tensor is not None:
        _guards.assert_size_stride(tensor, size, stride)


class _Config(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def install(*, on_gpu: bool) -> None:
    vars(triton_heuristics).update(
        grid=grid, split_scan_grid=split_scan_grid, grid_combo_kernels=grid_combo_kernels
    )
    # Output from a newer torch than the installed one uses these. Plain Triton accepts any alignment.
    vars(_guards).setdefault("assert_size_stride_grouped", _assert_size_stride_grouped)
    vars(_guards).setdefault("copy_if_misaligned", lambda tensor: tensor)
    vars(runtime_utils).setdefault("assert_tensor_metadata", _assert_metadata)
    # KernelBook's modules import this from the project that scraped them. No package provides it.
    helpers = sys.modules["_paritybench_helpers"] = types.ModuleType("_paritybench_helpers")
    vars(helpers).update(_mock_config=_Config, _mock_layer=_mock_layer)
    if not on_gpu:
        _guards._empty_strided_cuda = _create_allocator("cpu")
        vars(torch._C)["_cuda_getCurrentRawStream"] = lambda device: 0


@contextmanager
def use_standard_allocations(modules: Iterable[types.ModuleType]) -> Iterator[None]:
    """Make generated code allocate with `torch.empty_strided`, since its fast path skips memory poisoning."""
    with ExitStack() as stack:
        for module in modules:
            for name in [name for name, value in vars(module).items() if value is _raw_empty_cuda]:
                stack.enter_context(patch.object(module, name, _create_allocator("cuda")))
        yield


def _create_allocator(device: str) -> Callable[..., torch.Tensor]:
    return lambda size, stride, dtype: torch.empty_strided(size, stride, dtype=dtype, device=device)


def _mock_layer(in_features: int | None = None, out_features: int | None = None, *_: Any, **__: Any) -> Any:
    return torch.nn.Linear(in_features, out_features) if in_features and out_features else torch.nn.ReLU()
