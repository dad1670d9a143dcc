"""Runs all measurements of a checked pair while the worker has exclusive use of the GPU."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter, sleep
from typing import Any

import torch

from kernelpair.analysis import trace
from kernelpair.analysis.stopping_criteria import MIN_ROUND_COUNT
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.standalone_checker import StandaloneChecker
from kernelpair.model.measurements import Kernel
from kernelpair.model.pair import Side
from kernelpair.model.result import Update
from kernelpair.model.timing import Contender, GpuTimer, Metric, SideTiming, Timing
from kernelpair.nvml.sampler import Sampler
from kernelpair.protocol.worker_messages import ExtendTimeout, HostTimingFinished, RunJob
from kernelpair.worker.adapters import compile_clock, cupti
from kernelpair.worker.adapters.kernel_records import describe_launches
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.measure.address_rotation import AddressRotation
from kernelpair.worker.measure.call_time import measure_call_times
from kernelpair.worker.measure.flush import L2Flusher
from kernelpair.worker.measure.gpu_time import GpuTimeSampler, RecordedSamples
from kernelpair.worker.measure.memory import measure_peak_and_temporaries
from kernelpair.worker.measure.sustained import measure_sustained
from kernelpair.worker.measure.variants import VariantSet
from kernelpair.worker.tensors import MemoryPolicy

REPORT_INTERVAL_S = 0.05
MAX_THROTTLE_WAIT_S = 0.3


def measure_pair(request: RunJob, checker: CheckContext | StandaloneChecker, channel: EngineChannel) -> None:
    # The reference has already run many times, so any failure from here on is attributed to the kernel.
    with torch.no_grad(), channel.attribute_to(Side.KERNEL), checker.caller.loaded_pair.enter_timing_mode():
        _Session(request, checker, channel).run()


class _Session:
    def __init__(
        self, request: RunJob, checker: CheckContext | StandaloneChecker, channel: EngineChannel
    ) -> None:
        self._options, self._checker, self._channel = request.settings.timing, checker, channel
        # Pairs earlier in the queue may need the memory, and the flush buffer would pin a cached block.
        torch.cuda.empty_cache()
        self._flush, self._gpu = L2Flusher(), Sampler.open(request.device.uuid)
        self._variants = VariantSet(checker, channel)
        self._timings: dict[Contender, SideTiming] = {}
        self._timer: GpuTimer | None = None
        self._reported_at_s = 0.0

    def run(self) -> None:
        variants, options = self._variants, self._options
        variants.add_shared_gpu_variants(options)
        autotuning, compiled_kernels = (
            self._checker.caller.watcher.autotuning,
            self._observe_call(benchmarks=False),
        )
        cupti.prepare()
        self._channel.wait_for_gpu()
        if autotuning.has_multiple_configs:  # benchmarking was deferred until now
            autotuning.clear_selections()
            compiled_kernels = self._observe_call(benchmarks=True)
        variants.add_exclusive_gpu_variants(options)
        compile_clock.stop()
        self._timings = {
            variant: variants.startups.get(variant, SideTiming(variant)) for variant in variants.runners
        }
        with _disable_gc():
            for runner in variants.runners.values():
                runner.warm_up()
            round_s = sum(runner.estimate_s for runner in variants.runners.values())
            # Timing makes more calls than the check did.
            self._channel.send(ExtendTimeout(len(Metric) * MIN_ROUND_COUNT * round_s))
            self._wait_until_unthrottled()
            for samples in measure_call_times(variants.runners, options, self._gpu):
                for variant, series in samples.items():
                    self._update_timing(variant, call=series)
                self._send_timing()
            if not options.sustain_s:
                self._channel.send(HostTimingFinished())
            self._time_gpu(compiled_kernels)
        for variant, runner in variants.runners.items() if options.sustain_s else ():
            self._send_timing(force=True)
            self._update_timing(
                variant, sustained=measure_sustained(runner, options.sustain_s or 0, self._gpu)
            )
        self._send_timing(force=True)

    def _observe_call(self, *, benchmarks: bool) -> list[Kernel]:
        """Record the peak memory of the reference and the kernel, and return their Triton kernels."""
        recorder, compiled_kernels, memory = self._checker.caller.watcher, [], []
        for memory_use in self._checker.memory:
            runner, first_index = self._variants.runners[Contender(memory_use.side)], len(recorder.launches)
            runner.tf32.apply()
            with recorder.record_launches(benchmarks=benchmarks):
                runner.call()
            compiled_kernels += describe_launches(memory_use.side, recorder.launches[first_index:])
            with torch.cuda.nvtx.range(memory_use.side.value):  # for the Nsight Compute command
                peak, temporaries = measure_peak_and_temporaries(runner.call)
            runner.peak_bytes = peak
            memory.append(replace(memory_use, peak_bytes=peak, temporaries_bytes=temporaries))
        self._checker.memory = tuple(memory)
        self._channel.send(Update(memory=self._checker.memory))
        return compiled_kernels

    def _time_gpu(self, compiled_kernels: list[Kernel]) -> None:
        variants = self._variants
        rotation = AddressRotation(() if MemoryPolicy.offload_to_host else variants.movable_tensors)
        sampler = GpuTimeSampler(variants.runners, self._flush, rotation, self._options, self._gpu)
        for recorded in sampler:
            self._timer = sampler.timer
            for variant, each in recorded.items():
                self._update_timing(variant, gpu=each.gpu, warm=each.warm)
            self._send_timing()
        if sampler.timer is GpuTimer.EVENTS:
            self._channel.send_note(f"CUPTI could not be used: {sampler.cupti_error}.")
        elif sampler.dropped_burst_count:
            self._channel.send_note("CUPTI dropped some records, so those samples were measured again.")
        self._drop_partial_graphs(recorded)
        if sampler.timer is GpuTimer.CUPTI:
            self._report_kernel_breakdown(
                {variant: recorded[variant] for variant in variants.runners}, compiled_kernels
            )

    def _drop_partial_graphs(self, recorded: dict[Contender, RecordedSamples]) -> None:
        """Drop graphs that lack kernels. A capture omits default-stream launches, so it would seem fast."""

        def count_kernels(variant: Contender) -> int:
            return sum(activity.shape is not None for activity in recorded[variant].warm_calls[-1])

        for variant in {Contender.REFERENCE_GRAPH, Contender.KERNEL_GRAPH} & recorded.keys():
            if self._timer is GpuTimer.EVENTS:
                self._variants.drop(
                    variant, "Without CUPTI, the graph cannot be verified to contain the whole call"
                )
            elif count_kernels(variant) < count_kernels(Contender(variant.side)):
                self._variants.drop(
                    variant, "The graph lacks some kernels: launch them on the current stream"
                )

    def _report_kernel_breakdown(
        self, recorded: dict[Contender, RecordedSamples], compiled_kernels: list[Kernel]
    ) -> None:
        kernels = []
        for variant, each in recorded.items():
            timeline, copies_us = (
                trace.build_timeline(each.cold_calls),
                trace.compute_copies_us(each.warm_calls),
            )
            self._update_timing(variant, timeline=timeline, warm_copies_us=copies_us)
            kernels += trace.summarize_kernels(
                variant, each.cold_calls, [] if variant is Contender.BASELINE else compiled_kernels
            )
        self._checker.caller.report_kernels(kernels)

    def _wait_until_unthrottled(self) -> None:
        """Wait until throttling ends, since the previous pair may have left the GPU at its power limit."""
        deadline_s = perf_counter() + MAX_THROTTLE_WAIT_S
        while self._gpu and self._gpu.is_throttled() and perf_counter() < deadline_s:
            sleep(0.01)

    def _update_timing(self, variant: Contender, **fields: Any) -> None:
        self._timings[variant] = replace(self._timings[variant], **fields)

    def _send_timing(self, *, force: bool = False) -> None:
        if force or perf_counter() - self._reported_at_s >= REPORT_INTERVAL_S:
            timings = tuple(
                self._timings[variant] for variant in Contender if variant in self._variants.runners
            )
            self._channel.send(Update(timing=Timing(timings, self._variants.precision, self._timer)))
            self._reported_at_s = perf_counter()


@contextmanager
def _disable_gc() -> Iterator[None]:
    """Disable garbage collection, which would add its time to one variant's sample."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
