"""Estimates a run's throughput and remaining time."""

from collections import deque

MIN_PAIR_COUNT, WINDOW_PAIR_COUNT = 5, 300


class ProgressRate:
    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=WINDOW_PAIR_COUNT)

    def record_completion(self, now_s: float) -> None:
        self._times_s.append(now_s)

    def format_progress(self, remaining_count: int, now_s: float) -> str:
        """Return the rate and the remaining time, or "" until `MIN_PAIR_COUNT` pairs have finished."""
        if len(self._times_s) < MIN_PAIR_COUNT or now_s <= self._times_s[0]:
            return ""
        pairs_per_s = (len(self._times_s) - 1) / (now_s - self._times_s[0])
        rate = f"{pairs_per_s:,.1f} pairs/s" if pairs_per_s >= 1 else f"{60 * pairs_per_s:.1f} pairs/min"
        return f"{rate}, about {_format_remaining_time(remaining_count / pairs_per_s)} left"


def _format_remaining_time(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
