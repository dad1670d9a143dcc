"""Tests whether a kernel with its own random stream samples from the reference's distribution.

Each call is reduced to a few statistics against a pool of the reference's samples. Calls are independent even
where the elements of one call are not, so Welch's t-test applies to each statistic.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice, pairwise

import torch

from kernelpair.evaluator.tolerance import flatten_to_real

POOL_SIZE = 32
SCREENING_CALL_COUNT, MIN_CALL_COUNT, MAX_CALL_COUNT = 4, 16, 64
MAX_ELEMENTS = 3 * 2**13
TARGET_VALUE_COUNT = 2**16
MIN_T_STATISTIC = 5
MIN_EFFECT_SIZE = 0.02
MAX_UNDETECTABLE_SHIFT = 0.5
"""In standard deviations. A test that could miss a larger shift of the mean is inconclusive."""
MIN_SHARED_STREAM_CORRELATION = 0.99
MAX_Z_SCORE = 10

Sample = Callable[[int], Mapping[str, torch.Tensor]]
"""Takes a seed, calls one implementation, and returns its outputs."""
Tolerances = Mapping[str, tuple[float, float]]
"""The relative and absolute tolerance of each output."""


@dataclass(frozen=True)
class DistributionResult:
    random_outputs: frozenset[str]
    """The outputs that were tested. The others must be compared element by element."""
    failure_reason: str | None = None
    is_conclusive: bool = True


def compare_distributions(
    sample_reference: Sample,
    sample_kernel: Sample,
    tolerances: Tolerances,
    first_seed: int,
    *,
    is_screening: bool,
) -> DistributionResult:
    """Compare the output distributions. A failure must recur in a second, independent set of calls.

    If `is_screening` is true, the first set is small, because another case has tested the distribution in
    detail.
    """
    seeds = count(first_seed)
    samples = _collect_samples(sample_reference, list(islice(seeds, POOL_SIZE)))
    pools = {name: _SamplePool(values, *tolerances[name]) for name, values in samples.items()}
    pools = {name: pool for name, pool in pools.items() if pool.is_random}
    if not pools:
        return DistributionResult(frozenset())
    element_count = min(pool.values.shape[1] for pool in pools.values())
    call_count = max(MIN_CALL_COUNT, min(MAX_CALL_COUNT, TARGET_VALUE_COUNT // element_count))
    for set_size in (SCREENING_CALL_COUNT if is_screening else call_count, call_count):
        call_seeds = list(islice(seeds, set_size))
        result = _test_calls(
            pools, _collect_samples(sample_kernel, call_seeds), _collect_samples(sample_reference, call_seeds)
        )
        if result.failure_reason is None:
            break
    return replace(result, is_conclusive=True) if is_screening else result


def _collect_samples(sample: Sample, seeds: list[int]) -> dict[str, torch.Tensor]:
    """Return a matrix for each output, with a row for each call."""
    calls = [
        {name: _select_elements(flatten_to_real(output)) for name, output in sample(seed).items()}
        for seed in seeds
    ]
    return {name: torch.stack([call[name] for call in calls]) for name in calls[0]}


def _select_elements(values: torch.Tensor) -> torch.Tensor:
    """Return all values, or for a large output the first, the last and evenly spaced ones."""
    if len(values) > MAX_ELEMENTS:
        third = MAX_ELEMENTS // 3
        values = torch.cat((values[:third], values[:: len(values) // third | 1][:third], values[-third:]))
    return values.cpu().double()


class _SamplePool:
    def __init__(self, values: torch.Tensor, relative: float, absolute: float) -> None:
        self.values = values
        finite = values.nan_to_num(0, 0, 0)
        self._tolerance = relative * finite.abs().amax(0) + absolute + torch.finfo(torch.float32).tiny
        self._mean, self._deviation = finite.mean(0), finite.std(0) + self._tolerance
        self._sorted = finite.T.sort().values.contiguous()
        self.is_random = bool((self._sorted[:, -1] - self._sorted[:, 0] > self._tolerance).any())

    def compute_z_scores(self, calls: torch.Tensor) -> torch.Tensor:
        """Return z-scores whose sign is positive away from zero, so that a wrong scale does not cancel."""
        scores = (calls.nan_to_num(0, 0, 0) - self._mean) / self._deviation
        return scores.clamp(-MAX_Z_SCORE, MAX_Z_SCORE) * self._get_signs()

    def compute_statistics(self, calls: torch.Tensor) -> dict[str, torch.Tensor]:
        scores = self.compute_z_scores(calls)
        return {
            "the mean magnitude": scores.mean(1),
            "the mean": (scores * self._get_signs()).mean(1),
            "the spread": scores.abs().mean(1),
            "the variance": scores.square().mean(1),
            "the set of possible values": self._match_pool(calls).double().mean(1),
            "the correlation between elements": torch.maximum(
                _find_max_autocorrelation(scores), _find_max_autocorrelation(scores * self._get_signs())
            ),
        }

    def count_outlying_elements(self, kernel: torch.Tensor, reference: torch.Tensor) -> int:
        """Count the elements at which nearly all of the kernel's calls lie outside the reference's range."""
        samples = torch.cat((self.values, reference))
        is_outside = (kernel < samples.amin(0) - self._tolerance) | (
            kernel > samples.amax(0) + self._tolerance
        )
        is_never_finite = (~kernel.isfinite()).any(0) & bool(samples.isfinite().all())
        return int(((is_outside.double().mean(0) >= 0.75) | is_never_finite).sum())

    def _get_signs(self) -> torch.Tensor:
        return torch.where(self._mean < 0, -1.0, 1.0)

    def _match_pool(self, calls: torch.Tensor) -> torch.Tensor:
        """Return whether each value equals a pooled value of its element, as dropout's always do."""
        values = calls.nan_to_num(0, 0, 0).T.contiguous()
        above = torch.searchsorted(self._sorted, values).clamp(max=POOL_SIZE - 1)
        distances = [
            (self._sorted.gather(1, index) - values).abs() for index in (above, (above - 1).clamp(min=0))
        ]
        return self._tolerance >= torch.minimum(*distances).T


def _find_max_autocorrelation(scores: torch.Tensor) -> torch.Tensor:
    """Return each call's peak autocorrelation, which is large if blocks or rows share random numbers."""
    if (length := scores.shape[1]) < 2:
        return scores.new_zeros(len(scores))
    correlations: torch.Tensor = torch.fft.irfft(torch.fft.rfft(scores, 2 * length).abs().square())
    return correlations[:, 1:length].amax(1) / correlations[:, 0].clamp(min=1e-30)


def _test_calls(
    pools: dict[str, _SamplePool], kernel: dict[str, torch.Tensor], reference: dict[str, torch.Tensor]
) -> DistributionResult:
    pools = {name: pool for name, pool in pools.items() if name in kernel}
    if all(_is_same_random_stream(kernel[name], reference[name]) for name in pools):
        return DistributionResult(frozenset())
    names, is_conclusive = frozenset(pools), True
    for name, pool in pools.items():
        if bool((kernel[name] == kernel[name][0]).all()):
            return DistributionResult(
                names, f"{name} is the same on every call, but the reference's is random"
            )
        expected = pool.compute_statistics(reference[name])
        for statistic, values in pool.compute_statistics(kernel[name]).items():
            if _has_different_mean(values, expected[statistic]):
                return DistributionResult(
                    names,
                    f"{name} has a different distribution: {statistic} differs over {len(values)} calls",
                )
        if outlier_count := pool.count_outlying_elements(kernel[name], reference[name]):
            return DistributionResult(
                names, f"{name} lies outside the reference's range at {outlier_count:,} elements"
            )
        shifts = expected["the mean magnitude"]
        is_conclusive &= MIN_T_STATISTIC * _get_standard_error(shifts, shifts) <= MAX_UNDETECTABLE_SHIFT
    # An output and its gradient, for example, must use the same mask.
    for first, second in pairwise(pools):
        if kernel[first].shape == kernel[second].shape:
            products = [
                (
                    pools[first].compute_z_scores(samples[first])
                    * pools[second].compute_z_scores(samples[second])
                ).mean(1)
                for samples in (kernel, reference)
            ]
            if _has_different_mean(*products):
                return DistributionResult(
                    names, f"{first} and {second} are not correlated as in the reference"
                )
    return DistributionResult(names, None, is_conclusive)


def _is_same_random_stream(kernel: torch.Tensor, reference: torch.Tensor) -> bool:
    """Return whether calls with equal seeds are correlated, so that they can be compared elementwise."""
    first, second = (
        (samples - samples.mean(0)).nan_to_num(0, 0, 0).reshape(-1) for samples in (kernel, reference)
    )
    return float(torch.cosine_similarity(first, second, dim=0, eps=1e-300)) > MIN_SHARED_STREAM_CORRELATION


def _has_different_mean(first: torch.Tensor, second: torch.Tensor) -> bool:
    mean_difference = abs(float(first.mean() - second.mean()))
    return mean_difference > max(MIN_EFFECT_SIZE, MIN_T_STATISTIC * _get_standard_error(first, second))


def _get_standard_error(first: torch.Tensor, second: torch.Tensor) -> float:
    return math.sqrt(float(first.var() / len(first) + second.var() / len(second)))
