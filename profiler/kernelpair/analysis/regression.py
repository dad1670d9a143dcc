"""Compares an earlier result with a later one, and applies the regression gate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import PurePath

from kernelpair.analysis import timings
from kernelpair.analysis.speedup import Conclusion, Speedup, estimate_speedup
from kernelpair.model.errors import InputError
from kernelpair.model.outcome import Verdict
from kernelpair.model.pair import Pair
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Metric

GATE_METRICS = (Metric.GPU, Metric.CALL)
_VERDICT_RANKS = {Verdict.CORRECT: 2, Verdict.UNVERIFIED: 1}


@dataclass(frozen=True)
class Gate:
    threshold_pct: float = 5
    timer: Metric = Metric.GPU

    def __post_init__(self) -> None:
        if not 0 <= self.threshold_pct < float("inf"):
            raise InputError(f"threshold must be a non-negative percentage, got {self.threshold_pct}.")


@dataclass(frozen=True)
class Comparison:
    old: Result | None
    new: Result | None
    """`old` or `new` is None if only the other run has the pair."""
    gate: Gate = Gate()

    @property
    def pair(self) -> Pair:
        result = self.new or self.old
        assert result is not None
        return result.pair

    @property
    def is_interleaved(self) -> bool:
        """Whether the old kernel was retimed, interleaved with the new one."""
        old, new = self.old, self.new
        if not (
            old and new and new.pair.baseline and timings.get_series(new, Contender.BASELINE, Metric.GPU)
        ):
            return False
        return new.pair.baseline.all_sources == old.pair.all_sources

    def compute_speedup(self, metric: Metric) -> Speedup | None:
        """Return the new kernel's speedup over the old, or None unless both were timed on one workload."""
        if not (self.old and self.new):
            return None
        if self.is_interleaved:
            return timings.compute_speedup_over(self.new, Contender.BASELINE, metric)
        before, after = (timings.get_series(each, Contender.KERNEL, metric) for each in (self.old, self.new))
        if not (before and after) or not self.has_same_workload:
            return None
        return estimate_speedup(before.times_us, after.times_us, metric, is_cross_run=True)

    @property
    def has_verdict_regressed(self) -> bool:
        """Whether the new verdict ranks below the old one.

        An added pair counts as previously unverified, since it may be an old pair that was renamed and
        broken.
        """
        before, after = (each.outcome if each else None for each in (self.old, self.new))
        old_rank = _VERDICT_RANKS.get(before.verdict if before else Verdict.UNVERIFIED, 0)
        return bool(after and _VERDICT_RANKS.get(after.verdict, 0) < old_rank)

    @property
    def is_slower(self) -> bool:
        change = self.compute_speedup(self.gate.timer)
        if not (change and change.ratio and change.conclusion is Conclusion.SLOWER):
            return False
        return 100 * (1 / change.ratio - 1) > self.gate.threshold_pct

    @property
    def passes(self) -> bool:
        return not (self.has_verdict_regressed or self.is_slower)

    @property
    def finding(self) -> str:
        """A short label for the result of the comparison."""
        if not (self.old and self.new):
            return "added" if self.new else "removed"
        if self.has_verdict_regressed:
            return "verdict got worse"
        change = self.compute_speedup(self.gate.timer)
        if change is None:
            return "not timed"
        is_within_threshold = change.conclusion is Conclusion.SLOWER and not self.is_slower
        return "slower, within the threshold" if is_within_threshold else change.conclusion

    @property
    def has_same_workload(self) -> bool:
        """Whether both results are of the same passes and input shapes, as comparing times requires."""
        assert self.old and self.new
        has_other_inputs = self.old.inputs and self.new.inputs and self.old.inputs != self.new.inputs
        return self.old.has_backward == self.new.has_backward and not has_other_inputs


def match_pairs(old: Sequence[Pair], new: Sequence[Pair]) -> list[tuple[int | None, int | None]]:
    """Return the old and new index of each pair, matched by the most specific key that is unique in both."""
    if len(old) == len(new) == 1:
        return [(0, 0)]
    matches: dict[int, int] = {}
    for key_index in range(3):
        keys = [
            {
                index: _get_match_keys(pair)[key_index]
                for index, pair in enumerate(pairs)
                if index not in matched
            }
            for pairs, matched in ((old, set(matches.values())), (new, matches))
        ]
        counts = [Counter(each.values()) for each in keys]
        old_indices = {key: index for index, key in keys[0].items()}
        matches |= {
            index: old_indices[key] for index, key in keys[1].items() if counts[0][key] == counts[1][key] == 1
        }
    if not matches:
        raise InputError("The two runs have no pair in common, by file, name or row.")
    removed = sorted(set(range(len(old))) - set(matches.values()))
    return [*((matches.get(index), index) for index in range(len(new))), *zip_longest(removed, ())]


def _get_match_keys(pair: Pair) -> tuple[object, ...]:
    path, point = PurePath(pair.file), (pair.row, pair.setup.resize, pair.setup.resize and pair.setup.dtype)
    return (path.parts[-2:], point), (path.name, point), (pair.name, point)
