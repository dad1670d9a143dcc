"""Tries other configurations of one kernel. Each is the user's source, patched and reloaded."""

from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any

import torch
from triton.runtime.errors import OutOfResources

from kernelpair.analysis.speedup import Conclusion, estimate_speedup
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.pipeline import check_after_timing, run_checks
from kernelpair.formats.launch_site import LaunchSite
from kernelpair.formats.search_space import generate_configs, get_pruning_reason
from kernelpair.model.errors import InputError
from kernelpair.model.pair import ProgramKind, Side, Source
from kernelpair.model.result import Phase, Update
from kernelpair.model.timing import Contender, Metric
from kernelpair.model.tuning import (
    STAGES,
    WARPS,
    Attempt,
    AttemptStatus,
    BestConfig,
    SourceEdit,
    TuneOptions,
    Tuning,
    format_config,
)
from kernelpair.protocol.worker_messages import RunJob
from kernelpair.worker.adapters import compile_pool
from kernelpair.worker.adapters.interpreter import Interpreter
from kernelpair.worker.adapters.kernel_records import get_resource_usage
from kernelpair.worker.adapters.launches import Launch, locate_definition
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.failures import format_cause
from kernelpair.worker.loaded_pair import LoadedPair
from kernelpair.worker.measure.address_rotation import AddressRotation
from kernelpair.worker.measure.flush import L2Flusher
from kernelpair.worker.measure.gpu_time import GpuTimeSampler
from kernelpair.worker.measure.variants import VariantSet
from kernelpair.worker.tensors import describe_tensors, is_bitwise_equal
from kernelpair.worker.tune.successive_halving import rank_by_time, run_successive_halving
from kernelpair.worker.verdicts import Incorrect, NeedsGpu, VerdictException

MAX_CONFIRMATION_COUNT = 5


def tune_kernel(
    request: RunJob, checker: CheckContext, channel: EngineChannel, interpreter: Interpreter | None
) -> None:
    options = request.settings.tune or TuneOptions()
    channel.enter_phase(Phase.TUNE)
    tuning = Tuning(options.kernel)
    try:
        launch = _select_launch(checker, options.kernel)
        tuning = Tuning(launch.function.__name__)
        tuner = _Tuner(request, checker, launch, channel, interpreter)
        tuning = tuner.plan(options)
        channel.send(Update(tuning=tuning))
        with torch.no_grad():
            tuning = replace(tuning, winner=tuner.search(options))
    except InputError as error:
        tuning = replace(tuning, no_winner_reason=str(error))
    channel.send(Update(tuning=tuning))


def _select_launch(checker: CheckContext, name: str) -> Launch:
    pair, caller = checker.harness.loaded_pair.pair, checker.caller
    launches = {each.compiled.hash: each for each in caller.watcher.launches if each.call_site}
    kernels = [
        each for each in caller.kernels if each.side is Contender.KERNEL and each.build_hash in launches
    ]
    if ProgramKind.LIVE in (pair.reference.kind, pair.kernel.kind):
        raise InputError("Tuning edits a file, so it needs the pair's files, not live objects.")
    if pair.registers_operators:
        raise InputError("It registers a torch operator, so its versions cannot be loaded in one process.")
    if not kernels:
        raise InputError("The kernel implementation launches no Triton kernel as kernel[grid](...).")
    if not (matching := [each for each in kernels if name in ("", each.name)]):
        raise InputError(f"It launches no {name}, only {', '.join(sorted({each.name for each in kernels}))}.")
    return launches[max(matching, key=lambda each: each.gpu_time_us or 0).build_hash]


@dataclass
class _Version:
    attempt: Attempt
    loaded_pair: LoadedPair
    module: torch.nn.Module


class _Tuner:
    def __init__(
        self,
        request: RunJob,
        checker: CheckContext,
        launch: Launch,
        channel: EngineChannel,
        interpreter: Interpreter | None,
    ) -> None:
        self._request, self._checker, self._channel, self._interpreter = (
            request,
            checker,
            channel,
            interpreter,
        )
        self._harness, self._loaded_pair = checker.harness, checker.harness.loaded_pair
        self._kernel_name = launch.function.__name__
        self._pair = replace(self._loaded_pair.pair, helpers=self._loaded_pair.loader.helpers, baseline=None)
        self._texts = self._pair.texts
        metadata = launch.compiled.metadata
        values = launch.constants | {WARPS: metadata.num_warps, STAGES: metadata.num_stages}
        assert launch.call_site
        self._launch_site = LaunchSite(
            self._texts, locate_definition(launch.function), launch.call_site, values
        )

    def plan(self, options: TuneOptions) -> Tuning:
        self._configs = generate_configs(self._launch_site, options.choices)
        fixed = (
            f"{name} stays {self._launch_site.values[name]}: {reason}."
            for name, reason in self._launch_site.fixed_reasons.items()
        )
        return Tuning(self._kernel_name, self._configs[0], tuple(fixed), len(self._configs))

    def search(self, options: TuneOptions) -> BestConfig:
        versions = self._compile_and_check(*self._load_versions(options))
        if self._interpreter:
            raise InputError("Nothing is timed without a GPU, so there is no best config.")
        if not versions:
            raise InputError("No configuration ran and agreed with the reference.")
        variants, flush = VariantSet(self._checker, self._channel), L2Flusher()
        with self._loaded_pair.enter_timing_mode():
            times_us = run_successive_halving(
                {key: variants.create_runner(each.module) for key, each in enumerate(versions)}, flush
            )
        for index, times in times_us.items():
            self._update_attempt(versions[index], gpu_time_us=round(median(times), 4), calls=len(times))
        for version in [versions[index] for index in rank_by_time(times_us)][:MAX_CONFIRMATION_COUNT]:
            if not self._launch_site.apply_config(version.attempt.config):
                raise InputError("The current config is the fastest correct one.")
            self._update_attempt(version, status=AttemptStatus.RUNNING)
            try:
                return self._confirm_version(version, variants, flush)
            except VerdictException as verdict:
                self._update_attempt(
                    version, status=AttemptStatus.WRONG, reason=f"It fails the full check. {verdict.cause}."
                )
        raise InputError(f"The {MAX_CONFIRMATION_COUNT} fastest configurations all fail the full check.")

    def _load_versions(self, options: TuneOptions) -> tuple[list[_Version], list[list[compile_pool.Build]]]:
        """Return the versions that are not pruned, and the builds that each one needs."""
        launches = self._checker.caller.launches[Side.KERNEL]
        build_count = len(
            {each.compiled.hash for each in launches if each.function.__name__ == self._kernel_name}
        )
        inputs, jobs = self._loaded_pair.copy_to_device(self._checker.inputs), []
        versions: list[_Version] = []
        for config in self._configs:
            if format_config(config) in options.fatal_configs:
                self._send_attempt(Attempt(config, AttemptStatus.FAILED, "It crashed or hung its worker."))
            elif config is not self._configs[0] and (reason := get_pruning_reason(self._launch_site, config)):
                self._send_attempt(Attempt(config, AttemptStatus.PRUNED, reason))
            else:
                self._send_attempt(attempt := Attempt(config, AttemptStatus.RUNNING))
                try:
                    version = self._load_version(attempt, versions[0].module if versions else None)
                    jobs.append(
                        compile_pool.collect_builds(
                            partial(version.module, *inputs), self._kernel_name, build_count
                        )
                    )
                except Exception as error:
                    self._report_failure(attempt, error)
                else:
                    versions.append(version)
                    self._update_attempt(version, status=AttemptStatus.WAITING)
        return versions, jobs

    def _load_version(self, attempt: Attempt, first_module: torch.nn.Module | None) -> _Version:
        with self._channel.suppress_messages():
            loaded_pair = self._loaded_pair.load_version(
                self._pair.replace_texts(self._launch_site.apply_config(attempt.config))
            )
            loaded_pair.gradients = self._loaded_pair.gradients
            module = self._harness.builder.build({}, loaded_pair)
        # All versions share one set of weights, so that addresses do not affect the ranking.
        for parameter, shared in zip(
            module.parameters(), first_module.parameters() if first_module else (), strict=False
        ):
            if is_bitwise_equal(parameter, shared) and not self._harness.reference.has_state:
                parameter.data = shared.data
        return _Version(attempt, loaded_pair, module)

    def _compile_and_check(
        self, versions: list[_Version], jobs: list[list[compile_pool.Build]]
    ) -> list[_Version]:
        """Check each version on the provided inputs once it is compiled, and return those that match."""
        self._input_case = input_case = self._checker.input_cases.get_provided_case()
        self._tolerance = self._harness.create_criteria(
            input_case, self._harness.reference.run_case(input_case)
        )
        for index, has_finished in compile_pool.compile_in_parallel(
            jobs, self._request.compiler_process_count
        ):
            version = versions[index]
            if not has_finished:
                reason = f"The compiler crashed, or timed out after {compile_pool.COMPILE_TIMEOUT_S} s."
                self._update_attempt(version, status=AttemptStatus.PRUNED, reason=reason)
                continue
            self._update_attempt(version, status=AttemptStatus.RUNNING)
            try:
                self._check_version(version)
            except (Exception, VerdictException) as error:
                version.attempt = self._report_failure(version.attempt, error)
        return [version for version in versions if version.attempt.status is AttemptStatus.PASSED]

    def _check_version(self, version: _Version) -> None:
        caller, inputs = self._checker.caller, self._checker.inputs
        if self._interpreter:
            self._interpreter.restart()
        try:
            with self._channel.suppress_messages():
                # Collecting its builds made a call, which changed its state.
                if self._harness.reference.has_state:
                    version.module = self._harness.builder.build({}, version.loaded_pair)
                observation = caller.call(
                    Side.KERNEL, version.module, inputs, self._loaded_pair.copy_to_device(inputs)
                )
        finally:
            for launch in (
                each for each in caller.launches[Side.KERNEL] if each.function.__name__ == self._kernel_name
            ):
                version.attempt = replace(version.attempt, **get_resource_usage(launch.compiled))
        # Different random numbers are left to the best config's full check, which compares distributions.
        if not self._harness.has_compared_distributions and (
            mismatch := self._harness.evaluate(self._input_case, observation, self._tolerance).failure_reason
        ):
            raise Incorrect(f"{mismatch[0].upper()}{mismatch[1:]}")
        self._update_attempt(version, status=AttemptStatus.PASSED)

    def _confirm_version(self, version: _Version, variants: VariantSet, flush: L2Flusher) -> BestConfig:
        """Run the full check on the patched source, time it again, and run the post-timing check."""
        # The TF32 flags used for timing would loosen the tolerance.
        self._checker.caller.tf32[Side.KERNEL].apply()
        with self._channel.suppress_messages():
            checker = CheckContext(version.loaded_pair, self._channel, None)
            if describe_tensors(checker.inputs) != describe_tensors(self._checker.inputs):
                raise Incorrect("The patch would change the inputs")
            run_checks(checker)
        runners = {
            Contender.KERNEL: variants.create_runner(checker.modules[Side.KERNEL]),
            Contender.BASELINE: variants.runners[Contender.KERNEL],
        }
        with self._loaded_pair.enter_timing_mode():
            for runner in runners.values():
                runner.warm_up()
            rotation = AddressRotation(
                [*variants.movable_tensors, *checker.modules[Side.KERNEL].parameters()]
            )
            (times,) = deque(
                GpuTimeSampler(runners, flush, rotation, self._request.settings.timing), maxlen=1
            )
        with self._channel.suppress_messages():
            check_after_timing(checker)
        self._update_attempt(version, status=AttemptStatus.PASSED)

        config, before, after = (
            version.attempt.config,
            times[Contender.BASELINE].gpu,
            times[Contender.KERNEL].gpu,
        )
        if estimate_speedup(before.times_us, after.times_us, Metric.GPU).conclusion is not Conclusion.FASTER:
            raise InputError("When timed again, the best config is no faster than the current config.")
        edits = (
            SourceEdit(Source(path, self._texts[path]), text)
            for path, text in self._launch_site.apply_config(config).items()
        )
        return BestConfig(config, tuple(edits), before, after)

    def _report_failure(self, attempt: Attempt, error: BaseException) -> Attempt:
        # If the CUDA context is lost, the engine restarts without this config.
        self._loaded_pair.synchronize()
        if isinstance(error, OutOfResources):
            reason = f"It needs {error.required:,} of {error.name}, and the limit is {error.limit:,}."
            attempt = replace(attempt, status=AttemptStatus.PRUNED, reason=reason)
        elif isinstance(error, VerdictException):
            status = AttemptStatus.FAILED if isinstance(error, NeedsGpu) else AttemptStatus.WRONG
            attempt = replace(attempt, status=status, reason=f"{error.cause}.")
        else:
            attempt = replace(
                attempt, status=AttemptStatus.FAILED, reason=f"{format_cause(error).rstrip('.')}."
            )
        self._send_attempt(attempt)
        return attempt

    def _update_attempt(self, version: _Version, **fields: Any) -> None:
        version.attempt = replace(version.attempt, **fields)
        self._send_attempt(version.attempt)

    def _send_attempt(self, attempt: Attempt) -> None:
        self._channel.send(Update(attempt=attempt))
