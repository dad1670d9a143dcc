from dataclasses import replace

import pytest

from kernelpair.analysis import timings
from kernelpair.analysis.formatting import format_bytes, format_duration
from kernelpair.analysis.speedup import estimate_speedup
from kernelpair.analysis.trace import (
    Activity,
    LaunchConfig,
    build_timeline,
    compute_busy_us,
    compute_copies_us,
    split_calls,
    summarize_kernels,
)
from kernelpair.examples import RECORDING
from kernelpair.model.measurements import Kernel
from kernelpair.model.timing import Contender, Metric, Series, SideTiming
from kernelpair.nvml.sampler import count_other_processes
from kernelpair.reporting.timing_text import format_speedup, format_timing_warnings
from kernelpair.store.report import read_report

SHAPE = LaunchConfig((4, 1, 1), 128, 16, 0)


@pytest.mark.parametrize(
    ("kernel_us", "expected_text"),
    [(5, "2.00× faster"), (40, "0.25× as fast"), (9.95, "the same"), (0, "no GPU work")],
)
def test_format_speedup(kernel_us, expected_text):
    assert format_speedup(estimate_speedup((10.0,) * 10, (kernel_us,) * 10, Metric.GPU)) == expected_text


def test_activities_are_grouped_by_launch_order():
    late = Activity("late", 2, 900, 950)
    second = Activity("second", 4, 300, 400)
    markers = [Activity("flush", index, 100 * index, 100 * index + 1) for index in (1, 3)]
    assert split_calls([second, *markers, late], "flush") == [[late], [second]]


def test_busy_time_merges_overlaps_and_excludes_gaps():
    spans = [(0, 3000), (1000, 2000), (2500, 4000), (9000, 10000)]
    assert compute_busy_us([Activity("k", 0, *span) for span in spans]) == 5


def test_traced_kernel_keeps_compiler_metadata():
    compiled = Kernel(Contender.KERNEL, "k", (4, 1, 1), 128, 12, 0, listings={"ptx": "text"})
    call = [Activity("k", 1, 0, 1000, SHAPE), Activity("k", 2, 2000, 4000, SHAPE), Activity("copy", 3, 0, 9)]
    (kernel,) = summarize_kernels(Contender.KERNEL, [call], [compiled])
    assert (kernel.launches, kernel.gpu_time_us, kernel.listings) == (2, 3, {"ptx": "text"})


def test_timeline_uses_median_call_and_starts_at_zero():
    calls = [
        [Activity("k", 1, 5000, 6000, SHAPE), Activity("copy", 2, 6000 + gap, 8000 + gap)]
        for gap in (90_000, 0, 500)
    ]
    assert [(span.start_us, span.duration_us, span.is_copy) for span in build_timeline(calls)] == [
        (0, 1, False),
        (1.5, 2, True),
    ]
    assert compute_copies_us(calls) == 2


@pytest.mark.parametrize(("call_us", "gaps_us"), [(30, 20), (9, 0)])
def test_call_time_splits_into_kernels_copies_and_gaps(call_us, gaps_us):
    timing = SideTiming(Contender.KERNEL, warm=Series((10,)), call=Series((call_us,)), warm_copies_us=3)
    assert timings.split_call_time(timing) == timings.CallTimeSplit(7, 3, gaps_us)


def test_throttling_and_other_processes_produce_warnings():
    result = next(result for result in read_report(RECORDING) if result.timing)
    unthrottled = [
        replace(timing, gpu=replace(timing.gpu, throttled=()), call=replace(timing.call, throttled=()))
        for timing in result.timing.sides
    ]
    assert (
        format_timing_warnings(
            replace(result, other_processes=0, timing=replace(result.timing, sides=tuple(unthrottled)))
        )
        == []
    )
    throttled = tuple(replace(timing, gpu=replace(timing.gpu, throttled=(1, 2))) for timing in unthrottled)
    process_warning, throttle_warning = format_timing_warnings(
        replace(result, other_processes=1, timing=replace(result.timing, sides=throttled))
    )
    assert process_warning.startswith("1 other process held")
    assert "during 2 rounds" in throttle_warning


@pytest.mark.parametrize(
    ("listed_pids", "expected_count"),
    [([], 0), ([10, 11], 0), ([10, 99], 1), ([7001, 7002], 0), ([7001, 7002, 7003], 1)],
)
def test_other_processes_are_counted_across_pid_namespaces(listed_pids, expected_count):
    assert count_other_processes(listed_pids, {10, 11}) == expected_count


def test_durations_and_sizes_use_scaled_units():
    assert [format_duration(us) for us in (1.234, 99.97, 2500, 3e6)] == [
        "1.23 µs",
        "100 µs",
        "2.50 ms",
        "3.00 s",
    ]
    assert [format_bytes(count) for count in (0, 1536, 2**30)] == ["0 B", "1.50 KiB", "1.00 GiB"]
