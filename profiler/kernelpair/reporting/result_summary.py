"""The compact form of a result that lists and summaries use, so that a whole dataset fits in memory."""

import hashlib
import re
from dataclasses import dataclass

from kernelpair.analysis import timings
from kernelpair.analysis.speedup import Conclusion
from kernelpair.model.outcome import Blame, ProbeStatus, Verdict
from kernelpair.model.pair import ProgramKind
from kernelpair.model.result import Result
from kernelpair.model.setup import Setup

# Matches sizes, values and identifiers, which are masked so that similar failures have the same cause.
_PAIR_SPECIFIC_TOKENS = re.compile(r"""(?:(?<!\S)\S*(?:[\d_'"]|\.py\b)\S*\s*)+""")
MAX_CAUSE_LENGTH = 120


@dataclass(frozen=True, slots=True)
class ResultSummary:
    verdict: Verdict
    cause: str = ""
    """The failure category, which is equal for similar failures. Empty only for a correct pair."""
    gpu_speedup: float | None = None
    call_speedup: float | None = None
    is_faster: bool = False
    reference_us: float | None = None
    kernel_us: float | None = None
    is_dataset_row: bool = False
    kernel_call_us: float | None = None
    checked_on: str = ""
    reference_digest: str = ""
    """Equal for results with the same reference, options and device."""
    has_imports: bool = False
    """Whether the pair imports any of the user's files."""


def summarize_result(result: Result) -> ResultSummary:
    assert result.outcome is not None
    gpu, call = timings.compute_gpu_speedup(result), timings.compute_call_speedup(result)
    return ResultSummary(
        result.outcome.verdict,
        _classify_cause(result),
        gpu.ratio if gpu else None,
        call.ratio if call else None,
        gpu is not None and gpu.conclusion is Conclusion.FASTER,
        gpu.reference_us if gpu else None,
        gpu.kernel_us if gpu else None,
        result.pair.cell is not None,
        call.kernel_us if call else None,
        result.device.checked_on,
        _compute_reference_digest(result),
        bool(result.pair.helpers or result.pair.libraries),
    )


def _compute_reference_digest(result: Result) -> str:
    """Stored digests are compared with new ones, so the hashed text must not change between releases."""
    pair = result.pair
    if pair.reference.kind is not ProgramKind.CODE:
        return ""
    code = ascii(pair.reference.source.text)
    if pair.reference.source == pair.kernel.source:  # exclude the kernel's part of the file
        pattern = (
            rf"^(?:class|def) (?:{re.escape(pair.reference.entry)}|get_init_inputs)\b.*(?:\n(?:[ \t].*)?$)*"
        )
        definitions = [part.strip() for part in re.findall(pattern, pair.reference.source.text, re.MULTILINE)]
        tensors = [f"TensorForm(shape={each.shape}, dtype={each.dtype!a})" for each in result.inputs]
        code = f"({definitions!a}, ({', '.join(tensors)}{',' if len(tensors) == 1 else ''}))"
    text = (
        f"({code}, {pair.reference.entry!a}, {pair.task and pair.task.arguments!a}, "
        f"{_format_digest_options(pair.setup)}, {result.has_backward}, {result.device.checked_on!a})"
    )
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _format_digest_options(setup: Setup) -> str:
    return (
        f"Setup(entry='', kernel_entry='', inputs={setup.inputs!a}, init={setup.init!a}, "
        f"weights={setup.weights!a}, dtype={setup.dtype!a}, autocast={setup.autocast!a}, "
        f"rtol={setup.rtol!a}, atol={setup.atol!a}, domain={setup.domain!a}, resize={setup.resize!a}"
        f"{', train=True' if setup.train else ''})"
    )


def _classify_cause(result: Result) -> str:
    outcome = result.outcome
    if outcome is None or outcome.verdict is Verdict.CORRECT:
        return ""
    if result.repair:
        return "Arguments in the wrong order, which can be repaired"
    failed = [probe.name for probe in result.probes if probe.status is ProbeStatus.FAILED]
    if failed and result.failure and result.failure.discrepancy:
        return f"Wrong values: {failed[0].lower()}"
    text = outcome.reason.removesuffix(".").removesuffix(f" ({outcome.location})")
    if outcome.blame is not Blame.ENVIRONMENT:
        text = _PAIR_SPECIFIC_TOKENS.sub(
            "… ", text.replace("'s ", "\N{RIGHT SINGLE QUOTATION MARK}s ")
        ).strip()
    return text[:MAX_CAUSE_LENGTH] or outcome.verdict
