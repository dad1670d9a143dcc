"""The type of a finding: one performance limiter, its evidence and a suggested fix."""

from dataclasses import dataclass, replace

from kernelpair.model.measurements import Kernel
from kernelpair.model.pair import Location

MIN_KERNEL_US = 3
"""Below this duration, a kernel's time is mostly launch latency."""


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    next_step: str
    estimated_impact: float
    """The approximate fraction of the time that the finding explains. It is used only for ranking."""
    kernel: Kernel | None = None
    line: int | None = None
    rule: str = ""

    @property
    def location(self) -> Location | None:
        definition = self.kernel.location if self.kernel else None
        return replace(definition, line=self.line) if definition and self.line else definition

    def __str__(self) -> str:
        return (
            f"{self.title}{f' ({self.location})' if self.location else ''}. {self.evidence} {self.next_step}"
        )
