"""Builds a runner for each variant that is timed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import torch

from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.standalone_checker import StandaloneChecker
from kernelpair.evaluator.timed_variant_check import find_variant_mismatch
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Pair, ProgramKind, Side
from kernelpair.model.result import Phase, Update
from kernelpair.model.settings import SLOW_BUILD_TIMEOUT_S, TimingOptions
from kernelpair.model.timing import Contender, Precision, SideTiming
from kernelpair.protocol.worker_messages import ExtendTimeout, ExtraVariantsStarted
from kernelpair.worker.adapters import codegen, cuda_graphs
from kernelpair.worker.adapters.compile_clock import compile_stopwatch
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution import tf32
from kernelpair.worker.failures import format_cause
from kernelpair.worker.implementations.backward import ForwardAndBackward
from kernelpair.worker.measure.baseline import load_baseline
from kernelpair.worker.measure.rounds import Runner
from kernelpair.worker.runtime_features import RuntimeFeatures
from kernelpair.worker.storages import copy_tensors
from kernelpair.worker.tensors import collect_tensors

BASELINE_WARMUP_CALLS = 3
_COMPILE_MODES = {Contender.COMPILE: "default", Contender.MAX_AUTOTUNE: "max-autotune"}
_GRAPH_VARIANTS = {Contender.REFERENCE: Contender.REFERENCE_GRAPH, Contender.KERNEL: Contender.KERNEL_GRAPH}


def get_timing_flags(checker: CheckContext | StandaloneChecker) -> tf32.Tf32Flags:
    """Return torch's default TF32 flags, plus those that the pair's code enabled.

    A CUDA graph keeps the flags of the check that captured it, so in that case all variants use those flags.
    """
    flags = checker.caller.tf32[Side.KERNEL]
    has_graph = any(each.graph_replay_count for each in checker.caller.loaded_pair.features.values())
    return flags if has_graph else replace(flags, cudnn=True)


class VariantSet:
    def __init__(self, checker: CheckContext | StandaloneChecker, channel: EngineChannel) -> None:
        self._pair, self._modules, self._channel = checker.caller.loaded_pair.pair, checker.modules, channel
        # All variants share the inputs. With separate copies, identical programs would differ by address.
        self._inputs = copy_tensors(checker.inputs, "cuda", shares_resident=not self._pair.setup.inplace)
        self._checker = checker
        self._tf32 = get_timing_flags(checker)
        self._loaded_pair = checker.caller.loaded_pair
        self._weight_owners = list(self._modules.values())
        self.runners = {Contender(side): self.create_runner(module) for side, module in self._modules.items()}
        self.startups = {Contender(side): timing for side, timing in checker.caller.startup_timings.items()}
        if isinstance(checker, CheckContext) and checker.harness.uses_tf32:
            eager = self.runners[Contender.REFERENCE]
            self.runners[Contender.REFERENCE_TF32] = replace(eager, tf32=tf32.ENABLED_FLAGS)

    def create_runner(self, module: torch.nn.Module) -> Runner:
        can_move = all(each.allows_moving_tensors for each in self._loaded_pair.features.values())
        return Runner(partial(module, *self._inputs), self._tf32, can_move)

    @property
    def movable_tensors(self) -> list[torch.Tensor]:
        """The inputs and parameters. Buffers are excluded, since one may be a kernel's workspace."""
        weights = zip(*(module.parameters() for module in self._weight_owners), strict=False)
        return [*collect_tensors(self._inputs).values(), *(weight for each in weights for weight in each)]

    @property
    def precision(self) -> Precision:
        matmul = torch.backends.cuda.matmul
        return Precision(
            self._tf32.matmul,
            self._tf32.cudnn,
            bool(matmul.allow_fp16_reduced_precision_reduction),
            bool(matmul.allow_bf16_reduced_precision_reduction),
        )

    def add_shared_gpu_variants(self, options: TimingOptions) -> None:
        """Add the variants that can be built while other workers use the GPU."""
        if options != options.disable_extra_variants() or self._pair.baseline:
            self._channel.send(ExtraVariantsStarted())
            self._channel.send(ExtendTimeout(SLOW_BUILD_TIMEOUT_S))
        if options.compile:
            self._channel.enter_phase(Phase.COMPILE)
            self._add_compiled_variant(Contender.COMPILE)

    def add_exclusive_gpu_variants(self, options: TimingOptions) -> None:
        if baseline := self._pair.baseline:  # it may autotune
            self._add_variant(Contender.BASELINE, partial(self._create_baseline_runner, baseline))
        if options.max_autotune:  # it benchmarks candidate kernels
            self._add_compiled_variant(Contender.MAX_AUTOTUNE)
        if options.cuda_graph:
            for variant, graph_variant in _GRAPH_VARIANTS.items():
                if variant in self.runners:
                    self._add_variant(graph_variant, partial(self._capture_graph, self.runners[variant].call))

    def drop(self, variant: Contender, reason: str) -> None:
        self.runners.pop(variant, None)
        self._channel.send(
            Update(untimed_variant_note=f"{variant.label} was not timed. {reason.rstrip('.')}.")
        )

    def _add_compiled_variant(self, variant: Contender) -> None:
        if self._pair.reference.kind in (ProgramKind.ABSENT, ProgramKind.GRAPH):
            self.drop(variant, "The pair has no reference module to compile")
            return
        with codegen.restore_codegen():
            self._add_variant(variant, partial(self._create_compiled_runner, variant))

    def _create_compiled_runner(self, variant: Contender) -> Runner:
        module: Any = self._modules[Side.REFERENCE]
        if isinstance(forward_backward := module.forward, ForwardAndBackward):
            module = replace(
                forward_backward,
                forward=codegen.compile_with_defaults(forward_backward.forward, _COMPILE_MODES[variant]),
            )
        else:
            module = codegen.compile_with_defaults(module, _COMPILE_MODES[variant])
        runner = self.create_runner(module)
        return (
            runner if variant is Contender.COMPILE else replace(runner, can_move=False)
        )  # it replays graphs

    def _create_baseline_runner(self, pair: Pair) -> Runner:
        structures = self._checker.input_cases.structures if isinstance(self._checker, CheckContext) else {}
        module = load_baseline(pair, self._loaded_pair, self._inputs, self._channel, structures)
        with (features := RuntimeFeatures()).observe():
            for _ in range(BASELINE_WARMUP_CALLS):  # these may enable TF32 or capture a CUDA graph
                module(*self._inputs)
        self._weight_owners.append(module)
        return Runner(
            partial(module, *self._inputs),
            replace(tf32.Tf32Flags.get_current(), cudnn=self._tf32.cudnn),
            features.allows_moving_tensors,
        )

    def _add_variant(self, variant: Contender, create_runner: Callable[[], Runner]) -> None:
        compiled_s, started_s = compile_stopwatch.elapsed_s, perf_counter()
        try:
            runner = create_runner()
            runner.measure_wall_time_s(1, cool_down=False)
            compiled_s, total_s = compile_stopwatch.elapsed_s - compiled_s, perf_counter() - started_s
            runner.warm_up()
            self._check_output(variant, runner)
        except Exception as error:
            torch.cuda.synchronize()  # if the error destroyed the CUDA context, the engine reruns the pair
            self.drop(variant, str(error) if isinstance(error, InputError) else format_cause(error))
        else:
            self.runners[variant] = runner
            self.startups[variant] = SideTiming(
                variant, compile_us=compiled_s * 1e6, first_call_us=(total_s - compiled_s) * 1e6
            )

    def _check_output(self, variant: Contender, runner: Runner) -> None:
        """Compare the output with the reference. A baseline has already passed its own check."""
        if isinstance(self._checker, CheckContext) and variant is not Contender.BASELINE:
            mismatch = find_variant_mismatch(
                self._checker, variant.label, runner.call, self._inputs, runner.tf32
            )
            if mismatch:
                raise InputError(f"It disagrees with the reference: {mismatch}")

    def _capture_graph(self, call: Callable[[], Any]) -> Runner:
        outputs: list[Any] = []

        def call_and_keep_output() -> None:
            outputs[:] = [call()]

        def replay() -> Any:
            graph.replay()
            return outputs[0]

        self._tf32.apply()
        with compile_stopwatch.measure():
            graph = cuda_graphs.capture(call_and_keep_output)
        return Runner(replay, self._tf32, can_move=False)
