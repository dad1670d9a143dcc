"""Formats a result's times and speedups.

A speedup is always the other implementation's time divided by the kernel's, so a slower kernel is below 1.
"""

from kernelpair.analysis.formatting import format_count, format_duration, format_energy, format_ratio
from kernelpair.analysis.speedup import Conclusion, Speedup
from kernelpair.analysis.timings import compute_speedup_over, count_throttled_rounds
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, GpuTimer, Metric, SustainedRun

METRIC_NAMES = {Metric.GPU: "GPU time", Metric.CALL: "wall time per call"}
_LINE_PREFIXES = {
    Contender.REFERENCE: "",
    Contender.REFERENCE_TF32: "Against the reference in TF32: ",
    Contender.COMPILE: "Against torch.compile: ",
    Contender.MAX_AUTOTUNE: "Against max-autotune: ",
    Contender.REFERENCE_GRAPH: "Against the reference, both as CUDA graphs: ",
    Contender.BASELINE: "Against the baseline: ",
}


def format_speedup(speedup: Speedup) -> str:
    """Return text such as `1.29× faster` or `0.78× as fast`, or the kernel's time if it has no reference."""
    if speedup.reference_us is None:
        return format_duration(speedup.kernel_us)
    if speedup.ratio is None:
        return "no GPU work"
    return {
        Conclusion.FASTER: f"{format_ratio(speedup.ratio)} faster",
        Conclusion.SLOWER: f"{format_ratio(speedup.ratio)} as fast",
        Conclusion.SAME: "the same",
        Conclusion.UNDECIDED: "undecided",
    }[speedup.conclusion]


def format_interval(speedup: Speedup) -> str:
    if speedup.interval is None:
        return ""
    low, high = map(format_ratio, speedup.interval)
    return f"{low.removesuffix('×')}–{high}"


def format_medians(speedup: Speedup) -> str:
    if speedup.reference_us is None:
        return "no reference"
    return f"{format_duration(speedup.reference_us)} → {format_duration(speedup.kernel_us)}"


def format_timing_lines(result: Result) -> list[str]:
    """Return a line for each implementation that the kernel was timed against, and for each sustained run."""
    lines = []
    for other, prefix in _LINE_PREFIXES.items():
        gpu, call = (compute_speedup_over(result, other, metric) for metric in (Metric.GPU, Metric.CALL))
        if gpu and call:
            lines.append(
                f"{prefix}{_describe_speedup(gpu, 'on the GPU')}; {_describe_speedup(call, 'per call')}"
            )
    if lines and result.has_backward:
        lines[0] = f"Forward plus backward: {lines[0]}"
    for timing in result.timed_sides:
        if timing.sustained:
            lines.append(f"{timing.side.label}, sustained: {_describe_sustained_run(timing.sustained)}")
    return lines


def format_timing_warnings(result: Result) -> list[str]:
    """Return a sentence for each condition that may have distorted the times."""
    if result.timing is None:
        return []
    warnings = []
    if result.other_processes:
        processes = format_count(result.other_processes, "other process", "other processes")
        warnings.append(f"{processes} held the GPU during timing, and may have slowed it.")
    if round_count := count_throttled_rounds(result):
        rounds = format_count(round_count, "round")
        warnings.append(f"The GPU was throttling for power or heat during {rounds} of samples.")
    if result.timing.gpu_timer is GpuTimer.EVENTS:
        warnings.append(
            "GPU time is from CUDA events, not CUPTI, so it includes gaps and a few microseconds more."
        )
    return warnings


def _describe_speedup(speedup: Speedup, metric_phrase: str) -> str:
    details = ", ".join(filter(None, (format_medians(speedup), format_interval(speedup))))
    return f"{format_speedup(speedup)} {metric_phrase} ({details})"


def _describe_sustained_run(run: SustainedRun) -> str:
    parts = [f"{format_duration(run.call_us)} per call"]
    if run.energy_uj:
        parts.append(f"{format_energy(run.energy_uj)} per call at {run.power_w:.0f} W")
    if run.sm_clock_mhz:
        parts.append(f"{run.sm_clock_mhz:.0f} MHz")
    if run.throttled:
        parts.append("throttled")
    return ", ".join(parts)
