"""Compares kernelpair's timer with other GPU timers: `python timing.py [--quick] [--record FILE.json.gz]`.

`--quick` uses only the calibration workloads and do_bench. `--record` saves samples for the tests.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import sys
import time
from collections import Counter, deque
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from kernelpair.model.settings import TimingOptions

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # this process forks the ones that measure

import ncu
import torch
import triton.testing
import workloads
from targets import check_target, misses, report_missed_targets
from torch.utils.benchmark import Timer

from kernelpair.analysis.speedup import Conclusion, estimate_speedup
from kernelpair.model.timing import Contender, Metric
from kernelpair.worker.adapters.preload import preload
from kernelpair.worker.execution.tf32 import Tf32Flags
from kernelpair.worker.measure.address_rotation import AddressRotation
from kernelpair.worker.measure.call_time import measure_call_times
from kernelpair.worker.measure.flush import L2Flusher
from kernelpair.worker.measure.gpu_time import GpuTimeSampler
from kernelpair.worker.measure.rounds import Runner

REPEAT_COUNT, SELF_TRIAL_COUNT, SLOWDOWN_TRIAL_COUNT, NCU_CALL_COUNT = 10, 200, 20, 7
HOST_ROUND_COUNT, GPU_ROUND_COUNT = 15, 3
CORES = sorted(os.sched_getaffinity(0))
INJECTED_SLOWDOWN = 0.03
VARIANTS = (Contender.KERNEL, Contender.REFERENCE)
PEERS = {
    "do_bench": lambda call: triton.testing.do_bench(call, return_mode="median") * 1e3,
    "do_bench_cudagraph": lambda call: triton.testing.do_bench_cudagraph(call, return_mode="median") * 1e3,
    # Measures for 100 ms, as do_bench does.
    "torch.utils.benchmark": lambda call: (
        Timer("f()", globals={"f": call}).blocked_autorange(min_run_time=0.1).median * 1e6
    ),
}


def get_last(samples):
    return deque(samples, maxlen=1)[0]


def create_warm_runners(functions, inputs):
    runners = {
        variant: Runner(partial(function, *inputs), Tf32Flags(matmul=False, cudnn=True))
        for variant, function in zip(VARIANTS, functions, strict=False)
    }
    for runner in runners.values():
        runner.warm_up()
    return runners


def measure_on_gpu(functions, inputs, budget_s=None):
    """Measure GPU time as a worker does, including warmup, address rotation and CUPTI attach and detach."""
    weights = [
        weight
        for function in functions
        if isinstance(function, torch.nn.Module)
        for weight in function.parameters()
    ]
    return get_last(
        GpuTimeSampler(
            create_warm_runners(functions, inputs),
            L2Flusher(),
            AddressRotation([*inputs, *weights]),
            TimingOptions(budget_s=budget_s),
        )
    )


def measure_gpu_us(function, inputs):
    return median(measure_on_gpu([function], inputs)[Contender.KERNEL].gpu.times_us)


def repeat_measurement(measure):
    time.sleep(0.3)  # lets the GPU cool down after the previous timer
    times_us, start_s = [], time.perf_counter()
    times_us += (measure() for _ in range(REPEAT_COUNT))
    median_us = median(times_us)
    return (
        median_us,
        (max(times_us) - min(times_us)) / median_us,
        (time.perf_counter() - start_s) / REPEAT_COUNT,
    )


def compare_spreads(names, peers):
    print(
        f"Median µs, spread over {REPEAT_COUNT} repeats, wall ms per result: kernelpair | {' | '.join(peers)}"
    )
    for name in names:
        function, create_inputs = workloads.ALL_WORKLOADS[name]
        call = partial(function, *(inputs := create_inputs()))
        timers = [partial(measure_gpu_us, function, inputs), *(partial(PEERS[peer], call) for peer in peers)]
        for warm_up in timers[:2]:
            warm_up()
        rows = (time_us, spread, wall_s), (_, peer_spread, peer_wall_s), *_ = list(
            map(repeat_measurement, timers)
        )
        flags = check_target(
            spread <= 0.03 and (spread < 0.01 or spread <= peer_spread / 2), f"spread of {name}"
        )
        flags += check_target(time_us >= 200 or wall_s <= peer_wall_s / 2, f"wall time of {name}")
        cells = (f"{us:8.2f} {fraction:5.1%} {seconds * 1e3:4.0f}" for us, fraction, seconds in rows)
        print(f"  {name:24}{' | '.join(cells)}{flags}")


def measure_false_positives(names, recording):
    pairs = {name: workloads.ALL_WORKLOADS[name] for name in names}
    pairs |= {
        name: (build(), create_inputs) for name, (build, create_inputs) in workloads.WITH_WEIGHTS.items()
    }
    conclusion_counts = {Metric.GPU: Counter(), Metric.CALL: Counter()}
    for trial in range(SELF_TRIAL_COUNT):
        name, (function, create_inputs) = list(pairs.items())[trial % len(pairs)]
        functions, inputs = [workloads.copy_workload(function) for _ in VARIANTS], create_inputs()
        series_by_metric = {
            Metric.CALL: get_last(measure_call_times(create_warm_runners(functions, inputs), TimingOptions()))
        }
        series_by_metric[Metric.GPU] = {
            variant: recorded.gpu for variant, recorded in measure_on_gpu(functions, inputs).items()
        }
        for metric, series in series_by_metric.items():
            samples = [series[variant].times_us for variant in VARIANTS[::-1]]
            conclusion_counts[metric][estimate_speedup(*samples, metric).conclusion.value] += 1
            recording.append({"workload": name, "metric": metric, "planted": False, "samples": samples})
    for metric, counts in conclusion_counts.items():
        false_positive_count = counts["faster"] + counts["slower"]
        flag = check_target(
            false_positive_count <= SELF_TRIAL_COUNT / 100, f"false positives by {metric} time"
        )
        print(f"A pair against itself, by {metric} time: {dict(counts)}{flag}")


def measure_slowdown_detection(recording):
    detected_count = 0
    for name, (function, base_work, slow_work, create_inputs) in workloads.ADJUSTABLE.items():

        def compare_work(
            work, budget_s=None, function=function, base_work=base_work, create_inputs=create_inputs
        ):
            recorded = measure_on_gpu(
                [partial(function, work), partial(function, base_work)], create_inputs(), budget_s
            )
            samples = [recorded[variant].gpu.times_us for variant in VARIANTS[::-1]]
            return estimate_speedup(*samples, Metric.GPU), samples

        for _ in range(3):  # calibrates the work to a 3% slowdown
            slowdown = median(1 / compare_work(slow_work, 0.1)[0].ratio - 1 for _ in range(3))
            slow_work = round(base_work + (slow_work - base_work) * INJECTED_SLOWDOWN / slowdown)
        estimates, samples = zip(*(compare_work(slow_work) for _ in range(SLOWDOWN_TRIAL_COUNT)), strict=True)
        recording += (
            {"workload": name, "metric": "gpu", "planted": True, "samples": sample} for sample in samples
        )
        slower_count = sum(estimate.conclusion is Conclusion.SLOWER for estimate in estimates)
        measured_slowdown = median(1 / estimate.ratio - 1 for estimate in estimates)
        print(
            f"  {name:24}{estimates[0].reference_us:8.2f} µs + {measured_slowdown:.1%}: "
            f"detected {slower_count} of {len(estimates)}"
        )
        detected_count += slower_count
    trial_count = SLOWDOWN_TRIAL_COUNT * len(workloads.ADJUSTABLE)
    print(
        f"Injected slowdown: detected {detected_count} of {trial_count}"
        f"{check_target(detected_count >= 0.9 * trial_count, 'slowdowns')}"
    )


@cache
def load_workload(name):
    function, create_inputs = workloads.ALL_WORKLOADS[name]
    return [function], create_inputs()


@torch.no_grad()
def measure_wall_time_us(name, core):
    os.sched_setaffinity(0, {core})
    series = get_last(measure_call_times(create_warm_runners(*load_workload(name)), TimingOptions()))[
        Contender.KERNEL
    ]
    os.sched_setaffinity(0, CORES)
    return median(series.times_us)


@torch.no_grad()
def measure_kernel_times(name):
    """Return the workload's median GPU time and each kernel's median time, in µs."""
    recorded = measure_on_gpu(*load_workload(name))[Contender.KERNEL]
    calls = [
        [(activity.end_ns - activity.start_ns) / 1000 for activity in call if activity.shape]
        for call in recorded.cold_calls
    ]
    return median(recorded.gpu.times_us), list(map(median, zip(*calls, strict=True)))


@torch.no_grad()
def run_long_lived_process(names, peers):
    recording = []
    compare_spreads(names, peers)
    measure_false_positives(names, recording)
    measure_slowdown_detection(recording)
    return recording, misses


def create_process():
    return multiprocessing.get_context("fork").Pool(1)


def compare_fresh_processes(names, long_lived):
    """Compare fresh processes with `long_lived`, and return the kernel times of the fresh processes.

    A core of a shared host can run up to 40% slower for a second at a time. The two processes therefore
    alternate on the same core, and the reported difference is the median over the rounds.
    """
    print("Fresh process vs the long-lived process that ran the above: GPU µs | µs per call")
    kernels_us = {}
    for name in names:
        with create_process() as fresh:
            # Wall time is measured first, before CUPTI has ever been attached to the fresh process.
            cores = islice(cycle(CORES), HOST_ROUND_COUNT)
            calls = [
                [process.apply(measure_wall_time_us, (name, core)) for process in (fresh, long_lived)]
                for core in cores
            ]
            gpus = [
                [process.apply(measure_kernel_times, (name,)) for process in (fresh, long_lived)]
                for _ in range(GPU_ROUND_COUNT)
            ]
        kernels_us[name] = gpus[0][0][1]
        cells, flags = [], ""
        for rounds, limit in (([(new[0], old[0]) for new, old in gpus], 0.02), (calls, 0.1)):
            delta = median(old / new - 1 for new, old in rounds)
            cells.append("{:8.2f} {:8.2f} {:+6.1%}".format(*map(median, zip(*rounds, strict=True)), delta))
            flags += check_target(abs(delta) <= limit, f"long-lived {name}")
        print(f"  {name:24}{' | '.join(cells)}{flags}")
    return kernels_us


def compare_with_ncu(names, kernels_us):
    """Compare the kernel times in `kernels_us` with those of Nsight Compute.

    Nsight Compute flushes the caches before every kernel, and kernelpair before every call. A call's later
    kernels find their input in L2, so they are compared with a run that does not flush.
    """
    metric = "gpu__time_duration.sum"
    multi_kernel_names = [name for name in names if len(kernels_us[name]) > 1]
    flushed = ncu.profile_launches([metric], __file__, "--under-ncu", *names)
    unflushed = ncu.profile_launches(
        [metric], __file__, "--under-ncu", *multi_kernel_names, flush_caches=False
    )
    print("Each kernel's median µs: kernelpair / Nsight Compute (and with its own flush, for later kernels)")
    for name in names:
        cold, *later = (ns / 1000 for ns in ncu.compute_medians(flushed[name], metric, NCU_CALL_COUNT))
        ncu_us = [
            cold,
            *(ns / 1000 for ns in ncu.compute_medians(unflushed[name], metric, NCU_CALL_COUNT)[1:]),
        ]
        pairs = list(zip(kernels_us[name], ncu_us, strict=True))
        flag = check_target(
            all(abs(a - b) <= max(2, 0.05 * b) for a, b in pairs), f"Nsight Compute on {name}"
        )
        later_text = f" ({', '.join(f'{us:.2f}' for us in later)})" if later else ""
        print(f"  {name:24}{', '.join(f'{a:.2f} / {b:.2f}' for a, b in pairs)}{later_text}{flag}")


def run_under_ncu(names):
    flush = L2Flusher()
    for name in names:
        function, create_inputs = workloads.ALL_WORKLOADS[name]
        function(*(inputs := create_inputs()))
        for _ in range(NCU_CALL_COUNT):
            flush()
            with ncu.profile_section(name):
                function(*inputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--record", type=Path)
    parser.add_argument("--under-ncu", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.under_ncu:
        return run_under_ncu(options.under_ncu)
    names = list(workloads.CALIBRATION if options.quick else workloads.ALL_WORKLOADS)
    sys.stdout.reconfigure(line_buffering=True)
    preload()
    with create_process() as long_lived:
        recording, missed = long_lived.apply(
            run_long_lived_process, (names, list(PEERS)[: 1 if options.quick else None])
        )
        misses.extend(missed)
        kernels_us = compare_fresh_processes(names, long_lived)
    if options.record:
        options.record.write_bytes(gzip.compress(json.dumps(recording).encode(), mtime=0))
    compare_with_ncu(names, kernels_us)
    return report_missed_targets()


if __name__ == "__main__":
    sys.exit(main())
