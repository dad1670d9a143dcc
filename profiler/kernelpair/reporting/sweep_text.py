"""Formats the curves and points of a sweep."""

from collections import defaultdict

from kernelpair.analysis.formatting import format_count, format_duration, format_rate, format_ratio
from kernelpair.analysis.sweep import NOT_APPLICABLE, Curve, Point
from kernelpair.analysis.timings import compute_call_speedup, compute_gpu_speedup
from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import Side
from kernelpair.model.timing import Contender

POINT_HEADINGS = ("Size", "Verdict", "Reference", "Kernel", "GPU speedup", "Call speedup", "Throughput")
MAX_LISTED_SIZES = 8


def format_point_cells(point: Point) -> list[str]:
    """Return one cell for each of `POINT_HEADINGS`."""
    times_us = [point.get_time_us(Contender(side)) for side in Side]
    speedups = compute_gpu_speedup(point.result), compute_call_speedup(point.result)
    throughput = point.compute_bytes_per_s(Contender.KERNEL)
    return [
        f"{point.size:,}",
        point.status,
        *(format_duration(each) if each else "" for each in times_us),
        *(format_ratio(each.ratio) if each and each.ratio else "" for each in speedups),
        format_rate(throughput, "B") if throughput else "",
    ]


def format_curve_title(curve: Curve) -> str:
    axis = f"Length {int(curve.axis):,}" if curve.axis.isdecimal() else curve.axis
    return f"{axis}, {curve.dtype}" if curve.dtype else axis


def describe_curve(curve: Curve) -> str:
    """Return where the kernel fails, and where the faster implementation changes."""
    sizes_by_status: dict[str, list[int]] = defaultdict(list)
    for point in curve.points:
        if point.status != NOT_APPLICABLE:
            sizes_by_status[point.status].append(point.size)
    if not sizes_by_status:
        return "The reference fails at every size."
    correct_count = len(sizes_by_status.pop(Verdict.CORRECT, ()))
    sentences = [
        f"{status.capitalize()} at {_list_sizes(sizes)}." for status, sizes in sizes_by_status.items()
    ]
    if not sentences:
        sentences.append(
            f"Correct at {'all ' if correct_count > 1 else ''}{format_count(correct_count, 'size')}."
        )
    for each in curve.crossovers:
        faster = "kernel" if each.is_kernel_faster_above else "reference"
        sentences.append(f"The {faster} becomes faster between {each.below:,} and {each.above:,}.")
    if curve.is_kernel_faster_by_size and not curve.crossovers:
        faster = "kernel" if any(curve.is_kernel_faster_by_size.values()) else "reference"
        sentences.append(f"On the GPU, the {faster} is faster wherever they differ.")
    return " ".join(sentences)


def _list_sizes(sizes: list[int]) -> str:
    suffix = f" and {len(sizes) - MAX_LISTED_SIZES} more" if len(sizes) > MAX_LISTED_SIZES else ""
    return ", ".join(map(str, sizes[:MAX_LISTED_SIZES])) + suffix
