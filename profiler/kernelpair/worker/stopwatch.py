"""Accumulates the time spent in selected blocks of code."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.elapsed_s = 0.0
        self._depth = 0

    @property
    def is_running(self) -> bool:
        return self._depth > 0

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Add the block's duration to `elapsed_s`. Nested blocks count once."""
        self._depth, started_s = self._depth + 1, perf_counter()
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self.elapsed_s += perf_counter() - started_s
