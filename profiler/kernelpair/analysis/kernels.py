"""Queries a result's GPU kernels: their names, launch counts and fractions of the GPU time."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, GpuTimer


def get_side_kernels(result: Result, side: Contender) -> list[Kernel]:
    return [kernel for kernel in result.kernels if kernel.side is side]


def create_time_share_getter(result: Result) -> Callable[[Kernel], float | None]:
    """Return a function that gives a kernel's fraction of its variant's total kernel time."""
    totals_us = defaultdict[Contender, float](float)
    for kernel in result.kernels:
        totals_us[kernel.side] += kernel.gpu_time_us or 0

    def get_time_share(kernel: Kernel) -> float | None:
        total_us = totals_us[kernel.side]
        return kernel.gpu_time_us / total_us if kernel.gpu_time_us is not None and total_us else None

    return get_time_share


def select_longest_kernels(result: Result, max_count: int) -> list[Kernel]:
    """Return the `max_count` longest kernels, in their original order. Triton kernels take priority."""
    selected = sorted(result.kernels, key=lambda kernel: (not kernel.listings, -(kernel.gpu_time_us or 0)))[
        :max_count
    ]
    selected_ids = set(map(id, selected))
    return [kernel for kernel in result.kernels if id(kernel) in selected_ids]


def count_launches(result: Result, side: Contender) -> int | None:
    """Return the number of kernel launches in one call of `side`, or None without a CUPTI trace."""
    if not (
        result.timing and result.timing.get_side_timing(side) and result.timing.gpu_timer is GpuTimer.CUPTI
    ):
        return None
    return sum(kernel.launches for kernel in get_side_kernels(result, side))


def find_main_kernel(result: Result) -> Kernel | None:
    """Return the candidate's longest-running Triton kernel, or else its longest-running kernel."""
    kernels = get_side_kernels(result, Contender.KERNEL)
    return max(kernels, key=lambda kernel: (bool(kernel.listings), kernel.gpu_time_us or 0), default=None)


@lru_cache(maxsize=1024)
def shorten_kernel_name(full_name: str) -> str:
    """Strip the namespaces and templates from `full_name`. For a generic ATen kernel, return its functor."""
    name = full_name.replace("(anonymous namespace)::", "").removeprefix("void ")
    name = re.sub(r"^std::enable_if<.*?>::type ", "", name)  # cuBLAS's return types
    outer = re.split(r"[<(]", name)[0]
    base = outer.rpartition("::")[2].strip() or name
    if not re.search(r"elementwise_kernel|reduce_kernel|^Kernel2?$", base):
        return base
    identifiers = re.findall(r"\w*(?:Functor|Ops|_kernel|_functor|Impl|cutlass_)\w*", name[len(outer) :])
    generic = re.compile(r"gpu_kernel|^(A|B)?(Unary|Binary)Functor$")
    return next((identifier for identifier in identifiers if not generic.search(identifier)), base)
