"""Tests confidence intervals, conclusions and stopping criteria on synthetic and recorded GPU samples."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy import signal, stats

from kernelpair.analysis.speedup import (
    STUDENT_T,
    compute_percentiles,
    compute_relative_error,
    estimate_speedup,
)
from kernelpair.analysis.stopping_criteria import (
    BUDGETS_S,
    MAX_ROUND_COUNT,
    TARGET_RELATIVE_ERROR,
    compute_calls_per_sample,
    has_enough_samples,
    order_for_round,
)
from kernelpair.model.settings import TimingOptions
from kernelpair.model.timing import Contender, Metric
from support import decompress_data_file


def generate_samples(rng, median_us, round_count, noise, correlation=0.0):
    """Return log-normal AR(1) samples whose lag-1 autocorrelation is `correlation`."""
    innovations = rng.normal(0, noise * (1 - correlation**2) ** 0.5, round_count + 100)
    return tuple(median_us * np.exp(signal.lfilter([1], [1, -correlation], innovations)[100:]))


def simulate_sampling(rng, kernel_us, noise, round_s=0.001, budget_s=None, uses_short_budget=False):
    """Take samples as a worker does, until the stopping criteria are met."""
    all_samples = {Contender.REFERENCE: generate_samples(rng, 100, MAX_ROUND_COUNT, noise, 0.3)}
    all_samples[Contender.KERNEL] = generate_samples(rng, kernel_us, MAX_ROUND_COUNT, noise, 0.3)
    round_count = 1
    while not has_enough_samples(
        samples := {side: times[:round_count] for side, times in all_samples.items()},
        Metric.GPU,
        round_count * round_s,
        TimingOptions(budget_s=budget_s, uses_short_budget=uses_short_budget),
    ):
        round_count += 1 if round_count < 8 else 8
    return tuple(samples.values())


def test_t_quantiles_and_percentiles_match_scipy():
    assert pytest.approx(stats.t.ppf(0.975, range(1, len(STUDENT_T) + 1)), abs=1e-3) == STUDENT_T
    times = generate_samples(np.random.default_rng(0), 10, 37, 0.1)
    assert compute_percentiles(times) == pytest.approx(
        {p: stats.scoreatpercentile(times, p) for p in (5, 25, 50, 75, 95)}
    )


@pytest.mark.parametrize(
    ("round_count", "correlation"), [(3, 0), (8, 0), (16, 0), (40, 0), (64, 0.5), (400, 0.85)]
)
def test_interval_coverage_is_about_95_percent(round_count, correlation):
    rng = np.random.default_rng(round_count)
    pairs = (
        [generate_samples(rng, us, round_count, 0.05, correlation) for us in (30, 10)] for _ in range(600)
    )
    intervals = [estimate_speedup(*pair, Metric.GPU).interval for pair in pairs]
    assert 0.91 <= np.mean([low <= 3 <= high for low, high in intervals]) <= 0.99


def test_shared_drift_does_not_widen_interval():
    drift = np.linspace(1, 1.3, 64)
    low, high = estimate_speedup(tuple(10.3 * drift), tuple(10 * drift), Metric.GPU).interval
    assert (low, high) == pytest.approx((1.03, 1.03))


def test_outliers_do_not_change_interval():
    kernel = [10.0] * 40
    kernel[3] = kernel[22] = 5000
    assert estimate_speedup((20.0,) * 40, tuple(kernel), Metric.GPU).interval == (2, 2)


def test_noisy_or_single_samples_are_undecided():
    rng = np.random.default_rng(1)
    assert (
        estimate_speedup(*(generate_samples(rng, 10, 8, 0.2) for _ in "ab"), Metric.GPU).conclusion
        == "undecided"
    )
    assert estimate_speedup((20.0,), (10.0,), Metric.GPU).conclusion == "undecided"


def test_early_stopping_limits_false_positives_and_detects_three_percent():
    rng = np.random.default_rng(2)
    same, slower = (
        Counter(
            estimate_speedup(*simulate_sampling(rng, us, 0.015), Metric.GPU).conclusion for _ in range(200)
        )
        for us in (100, 103)
    )
    assert same["faster"] + same["slower"] <= 2
    assert slower["slower"] >= 180


def simulate_noisy_host(rng, is_slow, kernel_time_ratio=1.0):
    """Return the wall-time conclusion when calls take 40% longer in the 20 µs ticks where `is_slow`."""
    samples, tick = {Contender.REFERENCE: [], Contender.KERNEL: []}, 0
    while not has_enough_samples(samples, Metric.CALL, tick * 20e-6, TimingOptions()):
        for _ in range(2):
            for side in order_for_round(list(samples), len(samples[Contender.KERNEL])):
                cost = (1 + 0.4 * is_slow[tick : tick + 50].mean()) * rng.lognormal(0, 0.02)
                samples[side].append(20 * cost * (kernel_time_ratio if side is Contender.KERNEL else 1))
                tick += int(50 * cost) + 2
    return estimate_speedup(*map(tuple, samples.values()), Metric.CALL).conclusion


INTERFERENCE_PATTERNS = {
    "every few ms": lambda rng: np.cumsum(rng.random(10_000) < 1 / 200) % 2,
    "infrequent": lambda rng: np.cumsum(rng.random(10_000) < 1 / 1000) % 2,
    "synchronized with the rounds": lambda rng: (np.arange(10_000) + rng.integers(230)) % 230 < 70,
}


@pytest.mark.parametrize("generate_interference", INTERFERENCE_PATTERNS.values(), ids=INTERFERENCE_PATTERNS)
def test_bimodal_host_limits_false_positives_and_detects_speedup(generate_interference):
    rng = np.random.default_rng(4)
    same = Counter(simulate_noisy_host(rng, generate_interference(rng)) for _ in range(200))
    assert same["faster"] + same["slower"] <= 2
    assert sum(simulate_noisy_host(rng, generate_interference(rng), 0.7) == "faster" for _ in range(50)) >= 45


def test_medians_in_different_modes_are_undecided():
    reference, kernel = (20.0,) * 31 + (28.0,) * 33, (20.0,) * 33 + (28.0,) * 31
    estimate = estimate_speedup(reference, kernel, Metric.CALL)
    assert estimate.interval[0] <= 1
    assert estimate.conclusion == "undecided"


def test_sampling_stops_at_target_error_or_budget():
    rng = np.random.default_rng(3)
    steady, noisy = (simulate_sampling(rng, 50, noise)[0] for noise in (0.0003, 0.1))
    assert len(steady) == 8
    assert compute_relative_error(steady) <= TARGET_RELATIVE_ERROR[Metric.GPU]
    assert len(noisy) == pytest.approx(2 * BUDGETS_S[Metric.GPU] / 0.001, abs=8)
    assert len(simulate_sampling(rng, 100, 0.1)[0]) > 2 * len(noisy), (
        "an undecided comparison extends the budget"
    )
    assert len(simulate_sampling(rng, 100, 0.1, budget_s=0.01)[0]) == 24, "an explicit budget is not extended"
    assert len(simulate_sampling(rng, 50, 0.1, round_s=5)[0]) == 3


@pytest.fixture(scope="module")
def conclusions(tmp_path_factory):
    counts_by_case = {}
    for trial in json.loads(
        decompress_data_file("samples.json", tmp_path_factory.mktemp("samples")).read_text()
    ):
        estimate = estimate_speedup(*map(tuple, trial["samples"]), Metric(trial["metric"]))
        counts_by_case.setdefault((trial["metric"], trial["planted"]), Counter())[estimate.conclusion] += 1
    return counts_by_case


@pytest.mark.parametrize("metric", ["gpu", "call"])
def test_recorded_identical_kernels_compare_as_same(conclusions, metric):
    counts = conclusions[metric, False]
    assert counts.total() == 200
    assert counts["faster"] + counts["slower"] <= 2
    assert counts["same"] >= 180


def test_recorded_three_percent_slowdown_is_detected(conclusions):
    assert conclusions["gpu", True]["slower"] >= 90


def test_short_budget_takes_fewer_samples_and_detects_slowdown():
    default_budget, short_budget = (
        simulate_sampling(np.random.default_rng(0), 110, 0.02, uses_short_budget=each)
        for each in (False, True)
    )
    assert len(short_budget[0]) <= len(default_budget[0]) / 2
    assert estimate_speedup(*map(tuple, short_budget), Metric.GPU).conclusion == "slower"


def test_short_budget_is_extended_for_imprecise_time():
    steady, noisy = (
        simulate_sampling(np.random.default_rng(0), 20, noise, uses_short_budget=True)
        for noise in (0.01, 0.1)
    )
    assert len(noisy[0]) >= 3 * len(steady[0])


def test_calls_per_sample_is_equal_for_similar_variants_and_lower_for_slow_variant():
    sides = (Contender.REFERENCE, Contender.KERNEL, Contender.COMPILE)
    counts = compute_calls_per_sample(dict(zip(sides, (45e-6, 30e-6, 400e-6), strict=True)))
    assert list(counts.values()) == [26, 26, 2]
