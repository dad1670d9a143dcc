"""Tests the finding rules, the GPM metrics and the roofline on results recorded on a GPU."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from kernelpair.analysis import roofline
from kernelpair.analysis.findings import CALL_RULES, KERNEL_RULES, detect_findings
from kernelpair.analysis.gpm_metrics import compute_gpm_metrics
from kernelpair.analysis.kernels import find_main_kernel
from kernelpair.analysis.occupancy import Limiter, compute_occupancy_curve
from kernelpair.cli.run import run
from kernelpair.examples import RECORDING
from kernelpair.formats.discover import discover
from kernelpair.model.roofline import Work
from kernelpair.model.setup import Setup
from kernelpair.model.timing import Contender
from kernelpair.reporting.ncu import build_ncu_command
from kernelpair.store.report import read_report
from kernelpair.workflows.selection import select_pairs
from support import DATA, decompress_data_file, format_kernel_source, format_reference_source, write_files

RULES = [*CALL_RULES, *KERNEL_RULES]


@pytest.fixture(scope="module")
def results_by_name(tmp_path_factory):
    results = read_report(decompress_data_file("findings.json", tmp_path_factory.mktemp("findings")))
    return {Path(result.pair.file).stem: result for result in results}


def get_rule_ids(result):
    return [finding.rule for finding in detect_findings(result)]


@pytest.mark.parametrize("rule", RULES)
def test_rule_ranks_first_for_affected_kernel_and_is_absent_for_control(results_by_name, rule):
    affected, control = (results_by_name[rule], results_by_name[f"{rule}_mended"])[
        :: -1 if rule == "at_bandwidth_limit" else 1
    ]
    assert get_rule_ids(affected)[0] == rule
    assert rule not in get_rule_ids(control)


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("narrow_loads", "tl.load"),
        ("no_tensor_cores", "tl.dot"),
        ("repeated_reads", "scale * tl.load"),
        ("double_precision", "tl.exp"),
    ],
)
def test_finding_reports_source_line(results_by_name, rule, code):
    line = detect_findings(results_by_name[rule])[0].location.line
    assert code in results_by_name[rule].pair.kernel.source.text.split("\n")[line - 1]


def test_tiny_kernel_reports_only_launch_bound():
    examples = {result.pair.name: result for result in read_report(RECORDING)}
    assert get_rule_ids(examples["tiny_add"]) == ["launch_bound"]
    assert get_rule_ids(examples["ragged_tail"]) == []


def test_trigonometry_stack_is_not_reported_as_spill(results_by_name):
    result = results_by_name["too_few_blocks"]
    kernels = tuple(replace(kernel, local_bytes_per_thread=32) for kernel in result.kernels)
    assert "register_spills" not in get_rule_ids(replace(result, kernels=kernels))


def test_unreliable_gpm_metrics_are_omitted(results_by_name):
    result = results_by_name["too_few_blocks_mended"]
    kernel, replay = find_main_kernel(result), find_main_kernel(result).replay

    def get_availability(**changes):
        metrics = compute_gpm_metrics(replace(kernel, replay=replace(replay, **changes)), result.device.model)
        return (
            metrics.occupancy_pct is not None,
            metrics.dram_bytes_per_s is not None,
            bool(metrics.omission_reason),
        )

    assert get_availability() == (True, True, False)
    assert (
        get_availability(sm_activity_pct=0.2)
        == get_availability(sm_activity_pct=90, warps_pct=95)
        == (False, False, True)
    )
    assert (
        get_availability(footprint_bytes=replay.l2_bytes)
        == get_availability(dram_pct=1)
        == (True, False, True)
    )
    assert get_availability(warps_per_sm=40 * replay.period_us) == (False, True, True)


def test_roofline_bounds_all_times_and_is_reached_by_streaming_kernel(results_by_name):
    efficiencies_pct = [
        roofline.compute_efficiency_pct(result, side)
        for result in results_by_name.values()
        for side in (Contender.REFERENCE, Contender.KERNEL)
    ]
    assert max(efficiencies_pct) <= 103
    assert roofline.compute_efficiency_pct(results_by_name["too_few_blocks_mended"], Contender.KERNEL) > 90
    assert not roofline.compute_roofline_bound(results_by_name["no_tensor_cores"]).is_memory_bound


def test_roofline_bound_extrapolates_linearly_beyond_largest_size(results_by_name):
    result = results_by_name["launch_bound"]
    bound = roofline.compute_roofline_bound(replace(result, work=Work(2**32, 2**32, {}, 0)))
    assert bound.least_us == pytest.approx(
        2**33 / roofline.compute_peak_bytes_per_us(result.ceilings.streaming)
    )


def test_occupancy_curve_includes_current_usage(results_by_name):
    result = results_by_name["limited_by_shared_memory"]
    current, percents = compute_occupancy_curve(find_main_kernel(result), result.device.model, Limiter.SHARED)
    assert (percents[current], percents[100 * 1024], percents[0]) == (12.5, 25, 75)


def test_ncu_command_selects_same_pair(results_by_name, tmp_path):
    module, kernel = write_files(
        tmp_path, {"my $(module).py": format_reference_source(), "it's.py": format_kernel_source()}
    )
    pairs = [
        discover([kernel], module, Setup(inputs=("8x100",), dtype="float16").normalize()).entries[0].read()
    ]
    pairs.append(discover([DATA / "kernelbook/rows_two_columns.parquet"]).entries[5].read())
    for pair in pairs:
        result = replace(results_by_name["launch_bound"], pair=pair)
        arguments = shlex.split(build_ncu_command(result, find_main_kernel(result)))
        parameters = run.make_context("run", arguments[arguments.index("run") + 1 :]).params
        (entry,) = select_pairs(
            parameters["paths"], parameters | {"inputs": parameters["inputs"] or None}
        ).entries
        assert entry.read() == pair
