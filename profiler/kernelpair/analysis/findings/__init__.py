"""Detects performance limiters and suggests fixes. Each rule is one function of a result."""

from collections.abc import Iterator
from dataclasses import replace

from kernelpair.analysis.findings.call_rules import CALL_RULES, detect_at_bandwidth_limit
from kernelpair.analysis.findings.finding import MIN_KERNEL_US, Finding
from kernelpair.analysis.findings.kernel_rules import KERNEL_RULES
from kernelpair.analysis.kernels import create_time_share_getter, get_side_kernels
from kernelpair.model.measurements import Kernel
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender

__all__ = ["CALL_RULES", "KERNEL_RULES", "Finding", "detect_findings"]

MAX_FINDING_COUNT = 5
# Below these thresholds, a kernel is too small a part of the call to be worth optimizing.
MIN_TIME_SHARE, MIN_UNTIMED_BYTES = 0.1, 2**18


def detect_findings(result: Result) -> list[Finding]:
    """Return the findings in order of estimated impact, or none if the kernel failed the check."""
    if not result.is_sound:
        return []
    return sorted(_apply_rules(result), key=lambda finding: -finding.estimated_impact)[:MAX_FINDING_COUNT]


def _apply_rules(result: Result) -> Iterator[Finding]:
    for rule_id, detect in CALL_RULES.items():
        if finding := detect(result):
            yield replace(finding, rule=rule_id)
    if detect_at_bandwidth_limit(result):
        return  # at the bandwidth limit, kernel-level findings have little impact
    get_time_share = create_time_share_getter(result)
    for kernel in get_side_kernels(result, Contender.KERNEL):
        if not (kernel.listings and _is_significant(result, kernel, get_time_share(kernel))):
            continue
        for rule_id, detect_in_kernel in KERNEL_RULES.items():
            if finding := detect_in_kernel(result, kernel):
                estimated_impact = finding.estimated_impact * (get_time_share(kernel) or 1)
                yield replace(finding, rule=rule_id, kernel=kernel, estimated_impact=estimated_impact)


def _is_significant(result: Result, kernel: Kernel, time_share: float | None) -> bool:
    if kernel.gpu_time_us is None:
        return any(use.inputs_bytes + use.weights_bytes >= MIN_UNTIMED_BYTES for use in result.memory)
    is_long = kernel.gpu_time_us / kernel.launches >= MIN_KERNEL_US
    return is_long and (time_share or 0) >= MIN_TIME_SHARE
