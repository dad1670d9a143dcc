"""Formats comparisons as a Markdown comment for a pull request."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from kernelpair.analysis.formatting import format_count
from kernelpair.analysis.regression import GATE_METRICS, Comparison
from kernelpair.model.result import Result
from kernelpair.reporting.comparison_text import describe_caveats, format_time_change
from kernelpair.reporting.timing_text import METRIC_NAMES

MAX_ROW_COUNT = 100
"""GitHub rejects a comment of over 65,536 characters."""


def format_markdown(comparisons: Sequence[Comparison]) -> str:
    gate, failed = comparisons[0].gate, [each for each in comparisons if not each.passes]
    total = format_count(len(comparisons), "pair")
    heading = f"regression in {len(failed):,} of {total}" if failed else f"no regression in {total}"
    lines = [
        f"### kernelpair: {heading}",
        "",
        "| Pair | Verdict | GPU time | Wall time per call | Gate |",
        "|---" * 5 + "|",
    ]
    shown = sorted(comparisons, key=lambda each: (each.passes, each.finding == "same"))[:MAX_ROW_COUNT]
    lines += map(_format_row, shown)
    if omitted_count := len(comparisons) - len(shown):
        lines += ["", f"And {omitted_count:,} more. `--csv` exports all rows."]

    remarks = [
        f"{_format_name(each)}: {_format_code(each.new.outcome.reason)}"
        for each in shown
        if each.has_verdict_regressed and each.new and each.new.outcome
    ]
    caveats = dict.fromkeys(caveat for each in comparisons for caveat in describe_caveats(each))
    remarks += map(_escape_markdown, list(caveats)[:MAX_ROW_COUNT])
    method = (
        f"The gate fails on a worse verdict, on an added pair that fails, or on {METRIC_NAMES[gate.timer]}"
    )
    method += f" that is significantly longer, by over {gate.threshold_pct:g}%."
    if interleaved := next((each.new for each in comparisons if each.is_interleaved), None):
        method += (
            f" Old and new timings were interleaved, on {_escape_markdown(interleaved.device.checked_on)}."
        )
    return "\n".join((*lines, *([""] if remarks else []), *(f"- {each}" for each in remarks), "", method, ""))


def _format_row(comparison: Comparison) -> str:
    verdicts = dict.fromkeys(map(_get_verdict, filter(None, (comparison.old, comparison.new))))
    changes = (
        format_time_change(each) if (each := comparison.compute_speedup(timer)) else ""
        for timer in GATE_METRICS
    )
    gate = f"pass: {comparison.finding}" if comparison.passes else f"**fail: {comparison.finding}**"
    cells = (_format_name(comparison).replace("|", r"\|"), " → ".join(verdicts), *changes, gate)
    return f"| {' | '.join(cells)} |"


def _get_verdict(result: Result) -> str:
    return result.outcome.verdict if result.outcome else "unfinished"


def _format_name(comparison: Comparison) -> str:
    pair = comparison.pair
    file = PurePath(pair.file)
    origin = pair.row or (file.name if file.stem != pair.name else "")
    return _format_code(" ".join(filter(None, (pair.name, origin, pair.setup.resize))))


def _format_code(text: str) -> str:
    """Return `text` as inline code, in which GitHub interprets neither markup nor @-mentions."""
    return f"`{_replace_unprintable(text).replace('`', chr(39))[:300]}`"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&#!])", r"\\\1", _replace_unprintable(text)).replace("@", "`@`")


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
