"""Calls one implementation under launch interception and memory guards, and records the result."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from kernelpair.model.measurements import Kernel
from kernelpair.model.pair import ProgramKind, Side
from kernelpair.model.result import Update
from kernelpair.model.timing import Contender, SideTiming
from kernelpair.protocol.worker_messages import ExtendTimeout
from kernelpair.worker.adapters.compile_clock import compile_stopwatch, get_active_time_s, yield_gpu
from kernelpair.worker.adapters.dataflow import Dataflow
from kernelpair.worker.adapters.inductor import use_standard_allocations
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.adapters.kernel_records import describe_launches
from kernelpair.worker.adapters.launches import (
    Launch,
    LaunchHandler,
    LaunchRecorder,
    PendingLaunch,
    run_launch,
)
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution.memory_poison import AllocationFillMode, Fill, MemoryPoison
from kernelpair.worker.execution.observation import Observation, copy_outputs, start_change_detection
from kernelpair.worker.execution.redzones import GuardCoverage, Guards
from kernelpair.worker.execution.tf32 import DISABLED_FLAGS, Tf32Flags
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.tensors import collect_tensors, is_bitwise_equal, poison_allocations, seed_everything
from kernelpair.worker.verdicts import Suspect

YIELD_INTERVAL_S = 0.04
THREAD_JOIN_TIMEOUT_S = 0.5


@dataclass(frozen=True)
class CallOptions:
    poison: MemoryPoison = MemoryPoison()  # noqa: RUF009 (it is frozen)
    seed: int | None = None
    """The random seed of the call. None selects the seed of the run."""
    create_modes: Sequence[Callable[[], Any]] = ()
    """Factories of the dispatch modes to run under. The last sees each operator first."""
    dataflow: Dataflow | None = None
    skips_launches: bool = False
    checks_addresses: bool = False
    """Whether to run bounds-checked builds of the kernels, as the first call always does."""
    tracks_writes: bool = False


class Caller:
    def __init__(
        self, loaded_pair: LoadedPair, channel: EngineChannel, interpreter: Interpreter | None
    ) -> None:
        self.watcher = LaunchRecorder(on_gpu=loaded_pair.device == "cuda")
        self.launches: dict[Side, list[Launch]] = {}
        """The Triton launches of each implementation's latest call."""
        self.launched_functions: dict[Side, set[Any]] = {side: set() for side in Side}
        """The Triton kernels that each implementation has launched in any call."""
        self.loaded_pair = loaded_pair
        self.coverage = GuardCoverage()
        self.kernels: tuple[Kernel, ...] = ()
        """The kernels that `report_kernels` last sent."""
        self.startup_timings: dict[Side, SideTiming] = {}
        """The compile time and first-call time of each implementation."""
        self.tf32 = {Side.REFERENCE: DISABLED_FLAGS, Side.KERNEL: Tf32Flags.get_current()}
        self.allocates_fp4 = False
        self._channel = channel
        self._interpreter = interpreter
        self._is_eager = False
        self._yielded_at_s = get_active_time_s()

    @contextmanager
    def disable_torch_compile(self) -> Iterator[None]:
        """Run compiled functions as plain Python, where every guard applies and every launch is visible."""
        self._is_eager = True
        try:
            with torch.compiler.set_stance("force_eager"):
                yield
        finally:
            self._is_eager = False

    @contextmanager
    def exclude_from_timeout(self) -> Iterator[None]:
        """Extend the timeout by the duration of the block, and give it the full interpreter budget.

        Use it for calls in addition to those that every pair makes.
        """
        interpreter, started_s = self._interpreter or Interpreter(), get_active_time_s()
        interpreted_s, interpreter.elapsed_s = interpreter.elapsed_s, 0
        try:
            yield
        finally:
            interpreter.elapsed_s = interpreted_s
            self._channel.send(ExtendTimeout(get_active_time_s() - started_s))

    def record_tf32_settings(self) -> None:
        """Record the TF32 flags that the kernel's code has set. They do not apply to the reference."""
        self.tf32[Side.KERNEL] = Tf32Flags.get_current()

    def call(
        self,
        side: Side,
        module: Callable[..., Any],
        inputs: list[Any],
        call_inputs: list[Any],
        options: CallOptions = CallOptions(),
    ) -> Observation:
        """Call `module` on `call_inputs`, a copy of `inputs`, and return its outputs and input changes."""
        self._yield_gpu_if_due()
        loaded_pair, launches = self.loaded_pair, self.watcher.launches
        first_launch_index, threads, is_first_call = (
            len(launches),
            set(threading.enumerate()),
            side not in self.startup_timings,
        )
        guards = Guards(
            loaded_pair.device,
            options.poison.redzone_fill,
            self.coverage,
            checks_addresses=options.checks_addresses or is_first_call,
            tracks_writes=options.tracks_writes,
        )
        if options.dataflow:
            options.dataflow.register_inputs(collect_tensors(call_inputs, "input"))
        handler = _create_handler(guards if side is Side.KERNEL else run_launch, options)
        with self._channel.attribute_to(side), torch.no_grad(), self.watcher.record_launches(handler):
            self.tf32[side].apply()
            seed_everything(loaded_pair.seed if options.seed is None else options.seed)
            compiled_s, started_s = compile_stopwatch.elapsed_s, get_active_time_s()
            try:
                with self._enter_call_context(side, guards, options):
                    returned = module(*call_inputs)
                if is_first_call:
                    self._record_startup(
                        side, get_active_time_s() - started_s - guards.overhead.elapsed_s, compiled_s
                    )
                if side is Side.KERNEL:
                    self.record_tf32_settings()
                launch_count = len(launches)
                outputs = late_outputs = copy_outputs(returned, side)
                for thread in set(threading.enumerate()) - threads:
                    thread.join(THREAD_JOIN_TIMEOUT_S)
                if side is Side.KERNEL:
                    loaded_pair.synchronize()
                    late_outputs = copy_outputs(returned, side)
                run_guard_checks, find_changes = (
                    guards.start_fetching(),
                    start_change_detection(inputs, call_inputs),
                )
                loaded_pair.synchronize()
            finally:
                self.launches[side] = launches[first_launch_index:]
                self.launched_functions[side].update(launch.function for launch in self.launches[side])
                # Once the interpreter aborts a launch, the rest of the call uses invalid data.
                if self._interpreter and self._interpreter.unsupported_reason:
                    raise self._interpreter.unsupported_reason
        run_guard_checks()
        if side is Side.KERNEL:
            if len(launches) > launch_count:
                raise Suspect("A thread launches the kernel after forward has returned: join it first")
            if not all(map(is_bitwise_equal, outputs.values(), late_outputs.values())):
                raise Suspect(
                    "The output was still being written after forward returned: "
                    "wait for the side stream or thread that writes it"
                )
        changed = {} if loaded_pair.consumes_inputs else find_changes()
        tensors = collect_tensors(call_inputs, "input")
        if side is Side.KERNEL and loaded_pair.pair.task:  # GPU MODE passes the output as an input
            output_addresses = {tensor.data_ptr() for tensor in collect_tensors(returned).values()}
            changed = {
                name: value
                for name, value in changed.items()
                if name not in tensors or tensors[name].data_ptr() not in output_addresses
            }
        traced = collect_tensors(returned, "output") | tensors
        provenance = (
            {name: options.dataflow.get_provenance(value) for name, value in traced.items()}
            if options.dataflow
            else {}
        )
        required_inputs = frozenset(() if outputs else changed)
        return Observation(
            outputs, changed, required_inputs, provenance, returned if loaded_pair.pair.task else None
        )

    def report_launches(self) -> None:
        self.report_kernels(
            kernel for side, launches in self.launches.items() for kernel in describe_launches(side, launches)
        )

    def report_kernels(self, kernels: Iterable[Kernel]) -> None:
        self.kernels = tuple(kernels)
        self._channel.send(Update(kernels=self.kernels))

    def _yield_gpu_if_due(self) -> None:
        """Yield the GPU periodically, so that a long check does not delay the timing of other pairs."""
        is_due = get_active_time_s() - self._yielded_at_s >= YIELD_INTERVAL_S
        if is_due and self.loaded_pair.may_yield_gpu and not self._channel.has_exclusive_gpu:
            yield_gpu(self._channel)
            self._yielded_at_s = get_active_time_s()

    @contextmanager
    def _enter_call_context(self, side: Side, guards: Guards, options: CallOptions) -> Iterator[None]:
        loaded_pair, fill = self.loaded_pair, options.poison.allocation_fill
        modes = [*(create() for create in options.create_modes), *filter(None, [options.dataflow])]
        # torch.compile would compile again for each guard, so those apply when the checker disables it.
        can_guard = self._is_eager or not loaded_pair.features[side].uses_torch_compile
        with ExitStack() as stack:
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))  # backward uses this thread
            stack.enter_context(loaded_pair.features[side].observe())
            if side is Side.KERNEL and can_guard and side in self.startup_timings:
                stack.enter_context(guards.delay_side_streams())
            if self._is_poisoned(side):
                stack.enter_context(poison_allocations())
                stack.enter_context(use_standard_allocations(loaded_pair.loader.modules))
                # A graph's unwritten outputs must be equal in both implementations.
                is_filled = fill is not Fill.NAN and can_guard and not self._is_poisoned(Side.REFERENCE)
                if is_filled or self.allocates_fp4:
                    stack.enter_context(AllocationFillMode(fill))
            if modes:  # Dynamo permanently skips a function that it encounters under a dispatch mode
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            for mode in modes:
                stack.enter_context(mode)
            yield

    def _record_startup(self, side: Side, call_s: float, compiled_before_s: float) -> None:
        """Record the compile time and first-call time of `side`.

        The kernel's compile time includes code that was compiled during loading, such as C++ extensions.
        """
        compiled_s = compile_stopwatch.elapsed_s - compiled_before_s
        call_s -= compiled_s
        if side is Side.KERNEL:
            compiled_s = (
                compile_stopwatch.elapsed_s
                - sum(timing.compile_us or 0 for timing in self.startup_timings.values()) / 1e6
            )
        # Kernel generation and the argument mapping search have already called both implementations.
        is_first_call = (
            self.loaded_pair.argument_mapping is None
            and self.loaded_pair.pair.kernel.kind is not ProgramKind.COMPILED
        )
        self.startup_timings[side] = SideTiming(
            Contender(side),
            compile_us=compiled_s * 1e6 or None,
            first_call_us=call_s * 1e6 if is_first_call else None,
        )

    def _is_poisoned(self, side: Side) -> bool:
        if side is Side.REFERENCE:  # some of what a graph saves for the backward pass is never written
            return (
                self.loaded_pair.pair.kernel.kind is ProgramKind.GRAPH
                and self.loaded_pair.argument_mapping is None
            )
        # Poisoning changes a global torch mode, which would make torch.compile generate different code.
        return not self.loaded_pair.is_kernel_torch_compile


def _create_handler(handler: LaunchHandler, options: CallOptions) -> LaunchHandler:
    def handle_launch(pending: PendingLaunch) -> None:
        if options.dataflow:
            options.dataflow.record_launch(pending)
        if not options.skips_launches:
            handler(pending)

    return handle_launch
