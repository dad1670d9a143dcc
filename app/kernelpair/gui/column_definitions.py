"""Tooltips for the columns that several tables share. Each table defines its other columns itself."""

from collections.abc import Iterable, Mapping

SHARED_DEFINITIONS = {
    "GPU time": "GPU busy time for one call of the kernel implementation, with a cold L2 cache.",
    "Speedup": "Reference GPU time divided by kernel GPU time.",
    "Occupancy": "Theoretical occupancy: the fraction of an SM's warps that can be resident at once.",
    "Regs": "Registers per thread.",
    "Spills": "Local memory per thread for spilled registers. Available for Triton kernels.",
    "Shared": "Shared memory per block.",
    "Run": "The run's ID in the history.",
}


def get_column_definitions(headings: Iterable[str], overrides: Mapping[str, str]) -> dict[str, str]:
    return {heading: overrides.get(heading) or SHARED_DEFINITIONS.get(heading, "") for heading in headings}
