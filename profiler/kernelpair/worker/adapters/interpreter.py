"""The base class of the interpreter that runs launches without a GPU, and its time budget."""

import math
from importlib.util import find_spec
from typing import Any

from kernelpair.worker.verdicts import NeedsGpu

HAS_NUMPY = find_spec("numpy") is not None
"""Triton's interpreter needs numpy, but torch and GPU runs do not."""


class Interpreter:
    def __init__(self) -> None:
        self.budget_s = math.inf
        self.elapsed_s = 0.0
        self.unsupported_reason: NeedsGpu | None = None
        """Once set, launches are compiled but not run, so that every kernel can still be inspected."""

    def restart(self) -> None:
        self.elapsed_s, self.unsupported_reason = 0.0, None

    def launch(self, function: Any, grid: tuple[int, int, int], named: dict[str, Any]) -> None:
        self.unsupported_reason = self.unsupported_reason or NeedsGpu(
            "Triton's interpreter needs numpy, which is not installed"
        )
