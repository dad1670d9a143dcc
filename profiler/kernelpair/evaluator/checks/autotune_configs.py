"""Checks each configuration of each autotuned kernel, since any of them may be selected."""

from dataclasses import replace

from kernelpair.evaluator.comparison import Criteria
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.input_cases import InputCase
from kernelpair.evaluator.probes import ProbeRunner
from kernelpair.worker.verdicts import OutOfBounds

PROBE_NAME = "Autotune configurations"


def check_autotune_configs(context: CheckContext) -> None:
    """Compare each autotune configuration. Round `n` runs the `n`-th one of every autotuner."""
    probes, harness, autotuning = context.probes, context.harness, context.caller.watcher.autotuning
    if not autotuning.has_multiple_configs:
        return
    for case_index, case in enumerate(context.input_cases.create_config_cases()):
        if (expected := harness.compute_expected(case)) is None:
            continue
        criteria, config_index = harness.create_criteria(case, expected), 0
        while config_index < max(autotuning.max_config_count, 1):
            with harness.caller.exclude_from_timeout():
                _check_round(probes, case, criteria, config_index, checks_addresses=case_index == 0)
            config_index += 1
    if autotuning.max_config_count > 1:
        probes.record_pass(PROBE_NAME)


def _check_round(
    probes: ProbeRunner, case: InputCase, criteria: Criteria, config_index: int, *, checks_addresses: bool
) -> None:
    autotuning = probes.harness.caller.watcher.autotuning
    case = replace(case, name=PROBE_NAME, recipe=replace(case.recipe, is_standalone=False))

    def describe_round() -> str:
        configs = " and ".join(f"{config} for {name}" for name, config in autotuning.forced_configs.items())
        return f"With the autotune configuration {configs}"

    with autotuning.force_config(config_index):
        probes.harness.clear_kernel_trace()  # this configuration may multiply in another precision
        try:
            comparison = probes.run_and_compare(case, criteria, checks_addresses=checks_addresses)[1]
        except OutOfBounds as error:
            error.cause = f"{describe_round()}, {error.cause}"
            raise
        if comparison.failure_reason:
            probes.report_comparison(
                replace(case, recipe=replace(case.recipe, condition=describe_round())), criteria, comparison
            )
