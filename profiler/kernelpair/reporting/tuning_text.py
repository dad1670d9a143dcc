"""Formats a tuning run: its configurations, its outcome and the patch for the best configuration."""

from collections import Counter

from kernelpair.analysis.formatting import format_bytes, format_duration
from kernelpair.analysis.tuning import compute_occupancy_pct, compute_winner_speedup, get_attempt_role
from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import Source
from kernelpair.model.result import Result
from kernelpair.model.tuning import Attempt, AttemptStatus, BestConfig, format_config
from kernelpair.reporting.baseline_diff import format_unified_diff
from kernelpair.reporting.timing_text import format_medians, format_speedup

ATTEMPT_HEADINGS = ("Configuration", "Status", "GPU time", "Occupancy", "Regs", "Spills", "Shared")


def format_attempt_cells(result: Result, attempt: Attempt) -> list[str]:
    """Return one cell for each of `ATTEMPT_HEADINGS`."""
    occupancy_pct = compute_occupancy_pct(result, attempt)
    sizes_bytes = attempt.local_bytes_per_thread, attempt.shared_bytes
    return [
        format_config(attempt.config),
        get_attempt_role(result, attempt) or attempt.status,
        format_duration(attempt.gpu_time_us) if attempt.gpu_time_us else "",
        "" if occupancy_pct is None else f"{occupancy_pct:.0f}%",
        str(attempt.registers_per_thread or ""),
        *("" if each is None else format_bytes(each) for each in sizes_bytes),
    ]


def format_patch(winner: BestConfig) -> str:
    return "".join(
        format_unified_diff(edit.before, Source(edit.before.path, edit.after)) for edit in winner.edits
    )


def describe_tuning_outcome(result: Result) -> str:
    tuning, outcome = result.tuning, result.outcome
    if outcome and outcome.verdict is not Verdict.CORRECT:
        return "Only a kernel that passes the check is tuned."
    if tuning and (winner := tuning.winner):
        speedup = compute_winner_speedup(winner)
        return (
            f"{format_config(winner.config)} is {format_speedup(speedup)} on the GPU "
            f"({format_medians(speedup)}), and passes the full check on these inputs."
        )
    if tuning and tuning.no_winner_reason:
        return tuning.no_winner_reason
    if outcome:
        return " ".join(("The search did not finish.", *result.notes[-1:]))
    if tuning is None:
        return "Checking the pair…"
    finished_count = sum(
        each.status not in (AttemptStatus.WAITING, AttemptStatus.RUNNING) for each in result.attempts
    )
    return f"Compiled and checked {finished_count} of {tuning.planned_count} configurations…"


def format_attempt_counts(result: Result) -> str:
    counts = Counter(each.status for each in result.attempts)
    text = ", ".join(
        f"{counts[status]} {'agree' if status is AttemptStatus.PASSED else status}"
        for status in AttemptStatus
        if counts[status]
    )
    return f"{result.tuning.kernel}: {text}." if result.tuning and text else ""
