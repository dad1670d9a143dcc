"""Ranks the configurations of a tuning run."""

from kernelpair.analysis.occupancy import compute_occupancy
from kernelpair.analysis.speedup import Speedup, estimate_speedup
from kernelpair.model.result import Result
from kernelpair.model.timing import Metric
from kernelpair.model.tuning import Attempt, AttemptStatus, BestConfig


def rank_attempts(result: Result) -> list[Attempt]:
    """Return the best configuration, then the other passing ones by GPU time, then the rest."""
    winner = result.tuning and result.tuning.winner
    return sorted(
        result.attempts,
        key=lambda each: (
            not (winner and each.config == winner.config),
            each.status is not AttemptStatus.PASSED,
            each.gpu_time_us or 0,
        ),
    )


def select_top_attempts(result: Result, max_count: int) -> list[Attempt]:
    """Return the `max_count` top-ranked attempts, plus the current configuration at any rank."""
    return [
        each
        for index, each in enumerate(rank_attempts(result))
        if index < max_count or get_attempt_role(result, each)
    ]


def get_attempt_role(result: Result, attempt: Attempt) -> str:
    tuning = result.tuning
    if tuning and tuning.winner and attempt.config == tuning.winner.config:
        return "winner"
    return "in use" if tuning and attempt.config == tuning.current_config else ""


def compute_occupancy_pct(result: Result, attempt: Attempt) -> float | None:
    threads, registers = attempt.threads_per_block, attempt.registers_per_thread
    if threads is None or registers is None:
        return None
    return compute_occupancy(
        result.device.model.limits, threads, registers, attempt.shared_bytes or 0
    ).theoretical_pct


def compute_winner_speedup(winner: BestConfig) -> Speedup:
    return estimate_speedup(winner.before.times_us, winner.after.times_us, Metric.GPU)
