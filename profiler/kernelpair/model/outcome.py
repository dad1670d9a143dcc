"""The verdict on a pair, and the results of the individual checks."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from kernelpair.model.pair import Location, Side


class Verdict(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    SUSPECT = "suspect"
    UNVERIFIED = "unverified"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"

    @property
    def is_sound(self) -> bool:
        """Whether the kernel ran and failed no check, so that its measurements are meaningful."""
        return self in (Verdict.CORRECT, Verdict.UNVERIFIED)

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Verdict.CORRECT: "The kernel matches the reference in every applicable check.",
    Verdict.INCORRECT: "The kernel does not match the reference, or corrupts memory that it does not own.",
    Verdict.SUSPECT: "The values match, but the timing would be invalid: an unsynchronized stream, "
    "a patched clock, or an output that no kernel computed.",
    Verdict.UNVERIFIED: "The kernel ran but could not be verified: there is no reference, "
    "or this device does not support a check.",
    Verdict.ERROR: "The pair raised an exception.",
    Verdict.CRASHED: "The worker process crashed.",
    Verdict.TIMEOUT: "The pair exceeded its timeout.",
}


class Blame(StrEnum):
    KERNEL = "kernel"
    REFERENCE = "reference"
    ENVIRONMENT = "environment"
    KERNELPAIR = "kernelpair"

    @classmethod
    def from_side(cls, running_side: Side | None) -> Self:
        """Attribute a failure to `running_side`, or to kernelpair if no user code was running."""
        return cls(running_side or "kernelpair")


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    blame: Blame | None
    reason: str
    """One actionable sentence that explains the verdict."""
    location: Location | None = None
    traceback: str = ""
    out_of_memory: bool = False


def format_reason(text: str, location: Location | None = None) -> str:
    suffix = f" ({location})" if location else ""
    return f"{text.rstrip('. ')}{suffix}."


class ProbeStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Probe:
    """One comparison of the kernel with the reference."""

    name: str
    status: ProbeStatus
    detail: str = ""
    max_error: float | None = None
    """The largest absolute difference between finite values."""
