"""Exceptions that end a job with a verdict, from any call depth.

They derive from `BaseException`, so that `except Exception` in user code cannot swallow a verdict.
"""

from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.pair import Location


class VerdictException(BaseException):
    def __init__(self, verdict: Verdict, blame: Blame, cause: str, location: Location | None = None) -> None:
        super().__init__(cause)
        self.verdict, self.blame, self.cause, self.location = verdict, blame, cause, location


class Incorrect(VerdictException):
    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(Verdict.INCORRECT, Blame.KERNEL, cause, location)


class OutOfBounds(Incorrect):
    def __init__(
        self, kernel: str, buffer: str, *, is_write: bool, is_before_start: bool, location: Location | None
    ) -> None:
        position = "before the start" if is_before_start else "past the end"
        if is_write:
            cause = f"{kernel} writes {position} of {buffer}: check its store's mask and offsets"
        else:
            cause = f"{kernel} reads outside {buffer}, {position}: check its load's mask and offsets"
        super().__init__(cause, location)
        self.is_write = is_write


class Suspect(VerdictException):
    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(Verdict.SUSPECT, Blame.KERNEL, cause, location)


class NeverLaunched(Suspect):
    def __init__(self) -> None:
        super().__init__(
            "Its values agree, but it never launches its Triton kernel, so the time is PyTorch's"
        )


class Unverified(VerdictException):
    def __init__(self, blame: Blame, cause: str) -> None:
        super().__init__(Verdict.UNVERIFIED, blame, cause)


class NeedsGpu(Unverified):
    def __init__(self, cause: str) -> None:
        super().__init__(Blame.ENVIRONMENT, f"Checking this pair needs a GPU: {cause}")
