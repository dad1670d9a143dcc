from dataclasses import replace

import pytest

from kernelpair.examples import RECORDING
from kernelpair.model.outcome import Blame, Outcome, Verdict, format_reason
from kernelpair.model.pair import Location
from kernelpair.reporting.batch_summary import summarize_batch
from kernelpair.reporting.progress_rate import ProgressRate
from kernelpair.reporting.result_summary import ResultSummary, summarize_result
from kernelpair.store.report import read_report


def test_means_use_correct_pairs_and_fast_p_uses_all_pairs():
    correct = [ResultSummary(Verdict.CORRECT, "", ratio, 2 * ratio) for ratio in (0.5, 2, 8)]
    others = [
        ResultSummary(Verdict.UNVERIFIED, "Random", 100, 100),
        *[ResultSummary(Verdict.ERROR, "Syntax")] * 4,
    ]
    summary = summarize_batch(correct + others)
    assert (summary.gpu_speedup, summary.call_speedup) == pytest.approx((2, 4))
    assert summary.fast_p == {0: 3 / 8, 1: 2 / 8, 2: 1 / 8}
    assert summary.causes == [("error", "Syntax", 4), ("unverified", "Random", 1)]


def test_untimed_batch_has_no_speedup():
    summary = summarize_batch([ResultSummary(Verdict.CORRECT)] * 2)
    assert (summary.gpu_speedup, summary.fast_p, repr(summary)) == (None, {0: 1}, "2 pairs: 2 correct.")


def test_similar_failures_have_same_cause():
    result = replace(read_report(RECORDING)[0], failure=None)

    def get_cause(text, blame=Blame.KERNEL):
        location = Location("k.py", len(text))
        return summarize_result(
            replace(result, outcome=Outcome(Verdict.ERROR, blame, format_reason(text, location), location))
        ).cause

    assert get_cause("NameError: name 'x' is not defined") == get_cause(
        "NameError: name 'block' is not defined"
    )
    assert get_cause("conv.py defines no class") == get_cause("norm.py defines no class")
    assert get_cause("Out of memory: tried to allocate 2.5 GiB") == get_cause(
        "Out of memory: tried to allocate 100 GiB"
    )
    assert get_cause("NameError: name 'x' is not defined") != get_cause("KeyError: 'x'")
    assert "'cupy'" in get_cause("It needs the module 'cupy', which is not installed", Blame.ENVIRONMENT)


def test_remaining_time_is_estimated_from_rate():
    rate = ProgressRate()
    assert rate.format_progress(100, 0) == ""
    for index in range(21):
        rate.record_completion(index / 4)
    assert rate.format_progress(18_000, 5) == "4.0 pairs/s, about 1 h 15 min left"
    assert rate.format_progress(10, 40) == "30.0 pairs/min, about 20 s left"
