"""Formats the texts shown with a result: its caveats and the source panel's extra tabs."""

from dataclasses import replace

from kernelpair.analysis.regression import Comparison
from kernelpair.gui.models.pair_item import PairItem
from kernelpair.gui.panels.source import DIFF, PATCH, REPAIRED
from kernelpair.model.pair import Pair
from kernelpair.model.result import Result
from kernelpair.reporting.baseline_diff import format_source_diff
from kernelpair.reporting.comparison_text import describe_environment_differences
from kernelpair.reporting.timing_text import format_timing_warnings
from kernelpair.reporting.tuning_text import format_patch


def build_extra_sources(pair: Pair, result: Result | None, baseline: Result | None) -> dict[str, str]:
    best_config = result and result.tuning and result.tuning.winner
    if baseline and not (result and result.outcome):  # The pair's imports are not all known yet.
        pair = replace(pair, helpers=baseline.pair.helpers | pair.helpers)
    return {
        REPAIRED: result.repair.source.text if result and result.repair else "",
        DIFF: format_source_diff(baseline.pair, pair) or "The sources are identical to the baseline."
        if baseline
        else "",
        PATCH: format_patch(best_config) if best_config else "",
    }


def format_caveats(item: PairItem, result: Result | None, comparison: Comparison | None) -> tuple[str, str]:
    """Return the banner's text and icon name."""
    text, icon_name = _describe_environment(item, result)
    setup = result.pair.setup if result else item.entry.setup
    setup_text = f"{'Run' if result else 'Will run'} with {setup}." if str(setup) else ""
    warnings = [*format_timing_warnings(result), *result.untimed_variant_notes] if result else []
    warnings += describe_environment_differences(comparison) if comparison else []
    return " ".join(filter(None, (*warnings, setup_text, text))), "alert" if warnings else icon_name


def _describe_environment(item: PairItem, result: Result | None) -> tuple[str, str]:
    if result is None or result.pair.problem:
        return "", "information-outline"
    device, versions = result.device, result.versions
    interpreter_note = (
        "Nothing was timed. The pair ran on Triton's interpreter, and registers, occupancy and PTX come "
        f"from compiling it for {device.model.name} ({device.model.architecture})."
    )
    if item.is_recorded and result.outcome:
        software = f"torch {versions.torch} and Triton {versions.triton}"
        device_text = f"on {device.model.name}" if device.is_gpu else "without a GPU"
        text = f"Recorded {device_text} on {result.started_at[:10]}, with {software}."
        return (text if device.is_gpu else f"{text} {interpreter_note}"), "record-circle-outline"
    return ("" if device.is_gpu else interpreter_note), "information-outline"
