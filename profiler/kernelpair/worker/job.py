"""Runs one pair through all phases: load, compile, check and time."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace

import torch

from kernelpair.evaluator import repair
from kernelpair.evaluator.agreement import describe_agreement
from kernelpair.evaluator.checks.launches import check_launches
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.gradient_support import find_shared_gradients
from kernelpair.evaluator.pipeline import check_after_timing, run_checks
from kernelpair.evaluator.standalone_checker import StandaloneChecker
from kernelpair.evaluator.training_mode import switch_if_training_launches, switch_to_training
from kernelpair.model.failure import Failure
from kernelpair.model.outcome import Blame, Outcome, Verdict, format_reason
from kernelpair.model.pair import ProgramKind, Side
from kernelpair.model.result import Phase, Update
from kernelpair.protocol.worker_messages import Compiled, ExtendTimeout, FinalOutcome, RunJob
from kernelpair.worker.adapters import cache_keys, compile_clock
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.execution import tf32
from kernelpair.worker.extensions import intercept_builds, select_build_directory
from kernelpair.worker.failures import convert_to_outcome, format_cause
from kernelpair.worker.inspect.inspector import Inspector
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.loading import Loader
from kernelpair.worker.measure.session import measure_pair
from kernelpair.worker.precompile import precompile
from kernelpair.worker.tensors import MemoryPolicy
from kernelpair.worker.tune.tuner import tune_kernel
from kernelpair.worker.verdicts import Incorrect, NeverLaunched, Unverified, VerdictException
from kernelpair.worker.worker_context import WorkerContext

# The rest of the timeout is reserved for loading and compiling, so a slow interpreter never causes a timeout.
INTERPRETER_TIMEOUT_FRACTION = 0.5
# A check that keeps its copies in host memory transfers every tensor many times.
OFFLOAD_EXTRA_TIMEOUT_S = 600
MAX_REPORTED_SELF_TESTS = 3


def run_job(request: RunJob, channel: EngineChannel, context: WorkerContext) -> Outcome:
    if problem := request.pair.problem:
        blame = Blame.from_side(problem.side) if problem.side else Blame.ENVIRONMENT
        return Outcome(Verdict.ERROR, blame, problem.text)
    loader = Loader(channel, request.device)
    try:
        context.prepare(request)
    except Exception as error:
        return convert_to_outcome(error, loader, on_gpu=request.device.is_gpu)
    channel.enter_phase(Phase.LOAD)
    cache_key_scope = cache_keys.ignore_line_numbers() if request.settings.is_watched else nullcontext()
    with loader.enable_imports(), warnings.catch_warnings(), cache_key_scope:
        if request.compile_only and context.interpreter:
            channel.send(Compiled(precompile(request, loader, channel, context.interpreter)))
            return Outcome(Verdict.UNVERIFIED, None, "It was only compiled.")
        with _provide_compilers(request, loader):
            outcome = _run_and_report(_Job(request, channel, loader, context.interpreter), request, channel)
    if loader.imported:  # the next pair would find these modules already imported
        context.contamination_reason = f"importing {min(loader.imported)}"
    return outcome


@contextmanager
def _provide_compilers(request: RunJob, loader: Loader) -> Iterator[None]:
    def prepare_build() -> None:
        if not loader.has_built_extension:
            loader.has_built_extension = True
            select_build_directory(
                loader.with_helpers(request.pair), request.device, is_watched=request.settings.is_watched
            )

    with ExitStack() as stack:
        if request.device.is_gpu:
            stack.enter_context(intercept_builds(prepare_build))
        elif request.pair.kernel.kind is not ProgramKind.COMPILED:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


def _run_and_report(job: "_Job", request: RunJob, channel: EngineChannel) -> Outcome:
    try:
        outcome, is_repairable = job.run(), False
    except BaseException as error:
        outcome = convert_to_outcome(job.get_root_cause(error), job.loader, on_gpu=request.device.is_gpu)
        is_repairable = isinstance(error, Incorrect)
    job.loader.report_libraries()
    for location, failure in job.loader.failed_self_tests[:MAX_REPORTED_SELF_TESTS]:
        cause = failure.cause if isinstance(failure, VerdictException) else format_cause(failure)
        channel.send_note(
            format_reason(
                f"A top-level statement failed, and the pair does not depend on it. {cause}", location
            )
        )
    channel.send(FinalOutcome(outcome))
    if request.settings.inspect:
        with suppress(VerdictException):
            job.inspect(is_sound=outcome.verdict.is_sound)
    if request.settings.tune and outcome.verdict is Verdict.CORRECT:
        try:
            job.tune()
        except (Exception, VerdictException) as error:
            channel.send_note(
                f"Tuning failed. {convert_to_outcome(error, job.loader, on_gpu=request.device.is_gpu).reason}"
            )
    if is_repairable and job.failure and job.failure.discrepancy:
        with suppress(VerdictException, Exception):
            job.try_repair(job.failure)
    return outcome


class _Job:
    def __init__(
        self, request: RunJob, channel: EngineChannel, loader: Loader, interpreter: Interpreter | None
    ) -> None:
        self.loader = loader
        self._request, self._channel, self._interpreter = request, channel, interpreter
        self._checker: CheckContext | StandaloneChecker | None = None
        self._mode_switch_reason = ""

    @property
    def failure(self) -> Failure | None:
        return self._checker.probes.failure if isinstance(self._checker, CheckContext) else None

    def get_root_cause(self, error: BaseException) -> BaseException:
        """Return the interpreter's `unsupported_reason` if it explains `error`, and otherwise `error`.

        Once the interpreter skips launches, a script that tests itself on import fails on uninitialized
        output.
        """
        unsupported_reason = self._interpreter.unsupported_reason if self._interpreter else None
        return unsupported_reason if unsupported_reason and self.failure is None else error

    def run(self) -> Outcome:
        pair, channel = self._request.pair, self._channel
        self._prepare()
        if pair.unchecked_wrapper:
            channel.send_note(
                f"Without a reference, the argument mapping of {pair.unchecked_wrapper} was not checked."
            )
        if self._request.settings.backward and len(pair.sides) == 1:
            channel.send(
                Update(
                    untimed_variant_note="The backward pass was skipped: "
                    "there is no reference to check it against."
                )
            )
        self._loaded_pair = LoadedPair(self._request, self.loader, channel)
        try:
            checker = self._check_and_time()
        except torch.OutOfMemoryError:
            if not self._request.device.is_gpu:
                raise
            checker = None
        if checker is None:  # outside the except block, the traceback no longer references the tensors
            self._checker, MemoryPolicy.offload_to_host = None, True
            gc.collect()
            torch.cuda.empty_cache()
            channel.send(ExtendTimeout(OFFLOAD_EXTRA_TIMEOUT_S))
            checker = self._check_and_time()
            channel.send_note(
                "The check's tensor copies did not fit in GPU memory and were kept in host memory."
            )
        if self._interpreter and checker.caller.watcher.autotuning.has_multiple_configs:
            channel.send_note(
                "Autotuning needs a GPU, so the kernel shown is the first configuration that compiles."
            )
        if (
            self._interpreter
            and pair.kernel.kind is not ProgramKind.COMPILED
            and self._loaded_pair.pair.uses_torch_compile
        ):
            channel.send_note("Without a GPU, code that the pair passes to torch.compile runs uncompiled.")
        self.loader.report_skipped_imports()
        return Outcome(Verdict.CORRECT, None, describe_agreement(checker, self._mode_switch_reason))

    def inspect(self, *, is_sound: bool) -> None:
        if self._checker:
            Inspector(self._request, self._loaded_pair, self._checker, self._channel).inspect(
                is_sound=is_sound
            )

    def tune(self) -> None:
        assert isinstance(self._checker, CheckContext)
        tune_kernel(self._request, self._checker, self._channel, self._interpreter)

    def try_repair(self, failure: Failure) -> None:
        if self._loaded_pair.gradients:
            return
        self._checker, pair = None, self._loaded_pair.pair
        if self._interpreter:
            self._interpreter.restart()
        if proposed_repair := repair.find_repair(self._loaded_pair):
            request = replace(
                self._request, pair=replace(pair, kernel=replace(pair.kernel, source=proposed_repair.source))
            )
            if self._interpreter:
                self._interpreter.restart()
            with self._channel.suppress_messages():
                loaded_pair = LoadedPair(request, self.loader, self._channel)
                run_checks(CheckContext(loaded_pair, self._channel, self._interpreter), will_be_timed=False)
            self._channel.send(Update(failure=replace(failure, repair=proposed_repair)))

    def _check_and_time(self) -> CheckContext:
        loaded_pair, channel, on_gpu = self._loaded_pair, self._channel, self._request.device.is_gpu
        loaded_pair.gradients = None
        if len(loaded_pair.pair.sides) > 1:
            self._checker = self._create_forward_context()
        else:
            self._checker = StandaloneChecker(loaded_pair, channel, self._interpreter)
        try:
            self._check_forward()
            if self._request.settings.backward:
                self._check_backward()
        except Unverified:
            if on_gpu and self._checker.has_run_kernel:
                measure_pair(self._request, self._checker, channel)
            raise
        checker = self._checker
        assert isinstance(checker, CheckContext)
        if on_gpu:
            measure_pair(self._request, checker, channel)
            if MemoryPolicy.offload_to_host:
                gc.collect()  # a reference cycle may hold the timed inputs
            check_after_timing(checker)
        return checker

    def _check_forward(self) -> None:
        """Check in eval mode, and switch to training mode if the kernel matches the reference only there."""
        checker, channel = self._checker, self._channel
        if not isinstance(checker, CheckContext):
            assert checker is not None
            checker.check()
            return
        try:
            run_checks(checker)
            return
        except NeverLaunched:
            if not switch_if_training_launches(checker):
                raise
            self._mode_switch_reason = "it launches no kernel in eval mode"
        except (Incorrect, Exception) as error:
            is_out_of_memory = isinstance(error, torch.OutOfMemoryError)
            if is_out_of_memory or not switch_to_training(checker, channel, self._interpreter):
                raise
            self._mode_switch_reason = "it does not agree in eval mode"
        channel.send(Update(restarts_check=True))
        self._checker = self._create_forward_context()
        run_checks(self._checker)

    def _create_forward_context(self) -> CheckContext:
        requires_launch = not self._request.settings.backward
        return CheckContext(
            self._loaded_pair, self._channel, self._interpreter, requires_launch=requires_launch
        )

    def _check_backward(self) -> None:
        """Repeat the whole check with the gradients added to the outputs."""
        forward_checker, channel = self._checker, self._channel
        assert isinstance(forward_checker, CheckContext)
        if self._interpreter:
            self._interpreter.restart()
        self._loaded_pair.gradients, gradient_error = find_shared_gradients(
            forward_checker.harness, forward_checker.inputs, channel, forward_checker.input_cases.structures
        )
        if self._loaded_pair.gradients:
            channel.send(Update(has_backward=True))
            forward_checker.caller.tf32[Side.KERNEL].apply()
            self._checker = backward_checker = CheckContext(self._loaded_pair, channel, self._interpreter)
            backward_checker.caller.launched_functions = forward_checker.caller.launched_functions
            run_checks(backward_checker)
            backward_checker.probes.passed_count += forward_checker.probes.passed_count
            backward_checker.caller.startup_timings = forward_checker.caller.startup_timings
        else:
            forward_checker.requires_launch = True
            check_launches(forward_checker)
        if gradient_error:
            raise gradient_error

    def _prepare(self) -> None:
        request = self._request
        tf32.DISABLED_FLAGS.apply()
        if self._interpreter:
            self._interpreter.budget_s = request.run_timeout_s * INTERPRETER_TIMEOUT_FRACTION
            self._interpreter.restart()
        else:
            compile_clock.start(self._channel, request.precompile_time_s)
