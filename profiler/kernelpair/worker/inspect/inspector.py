"""Collects detailed data on a pair after its verdict. A step that fails loses only its own results."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import torch

from kernelpair.analysis.kernels import shorten_kernel_name
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.standalone_checker import StandaloneChecker
from kernelpair.model.measurements import Kernel
from kernelpair.model.pair import ProgramKind, Side
from kernelpair.model.result import Phase, Update
from kernelpair.model.timing import Contender
from kernelpair.nvml import gpm
from kernelpair.nvml.sampler import Sampler
from kernelpair.protocol.worker_messages import RunJob
from kernelpair.worker.adapters import allocations, counting, cuda_graphs
from kernelpair.worker.adapters.kernel_records import collect_all_listings
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.failures import format_cause
from kernelpair.worker.inspect.peak_rates import get_peak_rates
from kernelpair.worker.inspect.replay import replay_kernel
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.measure.memory import measure_growth_bytes
from kernelpair.worker.measure.variants import VariantSet, get_timing_flags
from kernelpair.worker.tensors import collect_tensors, collect_weights


class Inspector:
    def __init__(
        self,
        request: RunJob,
        loaded_pair: LoadedPair,
        checker: CheckContext | StandaloneChecker,
        channel: EngineChannel,
    ) -> None:
        self._request, self._loaded_pair, self._checker, self._channel = (
            request,
            loaded_pair,
            checker,
            channel,
        )
        self._caller = checker.caller

    def inspect(self, *, is_sound: bool) -> None:
        """Run the inspection steps. Unless `is_sound` is true, the kernel is only disassembled."""
        self._channel.enter_phase(Phase.INSPECT)
        with self._run_step("Disassembling"):
            self._collect_listings()
        if not is_sound:
            return
        with torch.no_grad(), self._loaded_pair.enter_timing_mode():
            with self._run_step("The roofline"):
                self._count_work()
            if self._channel.has_exclusive_gpu:
                variants = VariantSet(self._checker, self._channel)
                with self._run_step("Tracing allocations"):
                    self._trace_memory(variants)
                self._replay_kernels(variants)

    @contextmanager
    def _run_step(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._channel.send_note(f"{name} failed. {format_cause(error).rstrip('.')}.")

    def _collect_listings(self) -> None:
        lines = {
            kernel.build_hash: kernel.location.line for kernel in self._caller.kernels if kernel.location
        }
        builds = {each.compiled.hash: each.compiled for each in self._caller.watcher.launches}
        with ThreadPoolExecutor() as pool:
            stage_listings = pool.map(collect_all_listings, map(builds.get, lines), lines.values())
            listings = dict(zip(lines, stage_listings, strict=True))
        self._caller.report_kernels(
            replace(kernel, listings=listings.get(kernel.build_hash, {})) for kernel in self._caller.kernels
        )

    def _count_work(self) -> None:
        checker = self._checker
        if (
            not isinstance(checker, CheckContext)
            or self._loaded_pair.pair.reference.kind is ProgramKind.GRAPH
        ):
            return
        module, inputs = checker.modules[Side.REFERENCE], self._loaded_pair.copy_to_device(checker.inputs)
        flags = get_timing_flags(checker)
        flags = replace(flags, matmul=flags.matmul or checker.harness.uses_tf32)
        resident_tensors = [*collect_tensors(inputs).values(), *collect_weights(module).values()]
        work = counting.count_work(partial(module, *inputs), resident_tensors, flags)
        self._channel.send(Update(work=work))
        del inputs, resident_tensors
        if self._channel.has_exclusive_gpu:
            self._channel.send(Update(ceilings=get_peak_rates(self._request.device, work.matrix_operations)))

    def _trace_memory(self, variants: VariantSet) -> None:
        memory = []
        for memory_use in self._checker.memory:
            runner = variants.runners[Contender(memory_use.side)]
            runner.tf32.apply()
            traced = allocations.trace_allocations(runner.call, self._loaded_pair.loader.texts)
            memory.append(
                replace(memory_use, allocations=traced, growth_bytes=measure_growth_bytes(runner.call))
            )
        self._channel.send(Update(memory=tuple(memory)))

    def _replay_kernels(self, variants: VariantSet) -> None:
        gpu = Sampler.open(self._request.device.uuid)
        if gpu is None or not gpm.is_supported(gpu):
            self._channel.send_note(
                "Occupancy was not measured, since NVML has no performance monitor on this GPU."
            )
            return
        for memory_use in self._checker.memory:
            variant, footprint_bytes = (
                Contender(memory_use.side),
                memory_use.inputs_bytes + memory_use.weights_bytes + (memory_use.peak_bytes or 0),
            )
            if not (selected := self._select_kernels(variant)):
                continue
            with self._run_step(f"Replaying the {variant.label.lower()} implementation's kernels"):
                graph = cuda_graphs.capture(variants.runners[variant].call, editable=True)
                for kernel in selected:
                    replayed = replace(kernel, replay=replay_kernel(graph, kernel, gpu, footprint_bytes))
                    self._caller.report_kernels(
                        replayed if each is kernel else each for each in self._caller.kernels
                    )

    def _select_kernels(self, variant: Contender) -> list[Kernel]:
        """Return the longest kernel, the longest Triton kernel, and those named in `settings.replay`."""
        kernels = [kernel for kernel in self._caller.kernels if kernel.side is variant and kernel.gpu_time_us]
        kernels.sort(key=lambda kernel: -(kernel.gpu_time_us or 0))
        default_kernels = kernels[:1] + [kernel for kernel in kernels if kernel.listings][:1]
        requested_names = self._request.settings.replay
        return [
            kernel
            for kernel in kernels
            if kernel in default_kernels or shorten_kernel_name(kernel.name) in requested_names
        ]
