"""Provides the pair that initializes a new worker's CUDA context, Triton driver and compiler, and timers."""

from kernelpair.examples import EXAMPLES_DIRECTORY
from kernelpair.formats.discover import discover
from kernelpair.model.pair import Pair


def load_warmup_pair() -> Pair:
    return discover([EXAMPLES_DIRECTORY / "tiny_add.py"]).entries[0].read()
