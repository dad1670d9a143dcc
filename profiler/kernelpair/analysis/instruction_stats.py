"""Static instruction statistics for each source line of a Triton kernel, from its listings."""

import re
from collections import Counter, defaultdict

from kernelpair.model.measurements import Kernel

_LOAD = re.compile(r"\bld\.global(?:\.[\w:]+)*?(?:\.v(\d))?\.[bufs](\d+)\s")
_ASYNC_COPY = re.compile(r"\bcp\.async\.c[ag]\.shared\.global\S* +\[.*?\], *\[.*?\], *(\w+)")
_INSTRUCTION = re.compile(r"\s*[^.\s].*;")
_TENSOR_CORES = re.compile(r"\b(mma\.sync|wgmma\.mma_async|tcgen05\.mma)")


def select_counted_stage(kernel: Kernel) -> str | None:
    """Return the lowest-level stage that `kernel` has a listing for."""
    return next((stage for stage in ("sass", "ptx") if stage in kernel.listings), None)


def count_instructions(kernel: Kernel) -> Counter[int]:
    """Return the static instruction count of each source line."""
    stage = select_counted_stage(kernel)
    lines = kernel.listings[stage].iterate_lines() if stage else ()
    return Counter(line_number for text, line_number in lines if line_number and _INSTRUCTION.match(text))


def find_load_widths(kernel: Kernel) -> dict[int, list[int]]:
    """Return the width in bits of each global load, by source line."""
    widths = defaultdict(list)
    for text, line_number in kernel.listings["ptx"].iterate_lines() if "ptx" in kernel.listings else ():
        if ".global" not in text:  # rejects most lines much faster than the regular expressions
            continue
        if load := _LOAD.search(text):
            widths[line_number].append(int(load[1] or 1) * int(load[2]))
        elif copy := _ASYNC_COPY.search(text):
            widths[line_number].append(8 * int(copy[1], 0))
    return dict(widths)


def find_dot_line(kernel: Kernel) -> int | None:
    """Return the source line of the first `tl.dot`."""
    return _find_first_line(kernel, r"tt\.dot|_dot |_mma")


def find_float64_line(kernel: Kernel) -> int | None:
    """Return the source line of the first float64 operation on a tensor."""
    return _find_first_line(kernel, r"(arith\.(add|sub|mul|div)f|math\.\w+|tt\.extern_elementwise) .*xf64")


def _find_first_line(kernel: Kernel, pattern: str) -> int | None:
    lines = kernel.listings["ttgir"].iterate_lines() if "ttgir" in kernel.listings else ()
    return next((line_number for text, line_number in lines if re.search(pattern, text)), None)


def uses_tensor_cores(kernel: Kernel) -> bool:
    return "ptx" in kernel.listings and bool(_TENSOR_CORES.search(kernel.listings["ptx"].text))
