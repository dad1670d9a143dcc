"""Measures how much the reference's outputs change under perturbations the size of a rounding error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from kernelpair.evaluator.input_noise import jitter_values
from kernelpair.evaluator.precision import FLOAT32, Precision
from kernelpair.evaluator.tolerance import Mismatch, Slack, estimate_gain, widen_slack
from kernelpair.worker.adapters.operators import EmulateTf32
from kernelpair.worker.adapters.perturbations import BiasDecisions, JitterResults, ShiftProducts

INITIAL_DRAW_COUNT, MAX_DRAW_COUNT = 2, 16
MAX_OUTLIER_COUNT, MAX_OUTLIER_FRACTION = 16, 0.02
MIN_PROGRESS_PER_DRAW = 0.05


@dataclass(frozen=True)
class Variant:
    """One way to run the reference."""

    change_tensors: Callable[[Any], Any] | None = None
    """A function that is applied to the inputs and weights."""
    create_modes: tuple[Callable[[], Any], ...] = ()
    uses_float64: bool = False


FLOAT64_VARIANT = Variant(uses_float64=True)
RunVariant = Callable[[Variant], dict[str, torch.Tensor]]


@dataclass
class Uncertainty:
    """The slack of each output, computed lazily: most agree within the floor, and a variant costs a call."""

    run_variant: RunVariant
    expected: dict[str, torch.Tensor]
    scales: dict[str, float]
    precision: Precision
    has_discontinuities: bool
    """Whether the reference quantizes or selects."""
    slacks: dict[str, Slack] = field(default_factory=dict)
    gain_errors: dict[str, float] = field(default_factory=dict)
    _draw_count: int = 0
    _previous_mismatch_counts: dict[str, int] = field(default_factory=dict)

    def refine(self, mismatch: Mismatch) -> bool:
        """Run more variants if they could explain `mismatch`, and return whether any was run.

        Among millions of ill-conditioned elements, some are nearly unmoved by the first draws by chance.
        Such outliers disappear with more draws, and real errors do not.
        """
        mismatch_count, previous_count = (
            mismatch.difference.mismatch_count,
            self._previous_mismatch_counts.get(mismatch.name),
        )
        if self._draw_count == 0:
            variants, self._draw_count = list(self._list_initial_variants()), INITIAL_DRAW_COUNT
        else:
            is_rare = mismatch_count <= max(
                MAX_OUTLIER_COUNT, MAX_OUTLIER_FRACTION * mismatch.difference.element_count
            )
            is_declining = previous_count is None or mismatch_count < previous_count * (
                1 - MIN_PROGRESS_PER_DRAW
            )
            if self._draw_count >= MAX_DRAW_COUNT or not (is_rare or is_declining):
                return False
            self._previous_mismatch_counts[mismatch.name] = mismatch_count
            self._draw_count += 1
            variants = [self._create_jitter(self._draw_count, 1)]
        for variant in variants:
            self._add_outputs(self.run_variant(variant))
        return True

    def _list_initial_variants(self) -> Iterator[Variant]:
        # Each draw is tried in both directions, so that a value near a threshold always crosses it.
        for seed in range(1, INITIAL_DRAW_COUNT + 1):
            yield from (self._create_jitter(seed, direction) for direction in (1, -1))
        for direction in (1, -1) if self.has_discontinuities else ():
            relative = max(
                self.precision.jitter, FLOAT32.floor, min(self.precision.floor, self.precision.max_bias)
            )
            yield Variant(create_modes=(partial(BiasDecisions, relative, FLOAT32.floor, direction),))
        for direction in (1, -1) if self.precision.accumulator_error else ():
            yield Variant(
                create_modes=(partial(ShiftProducts, direction * self.precision.accumulator_error),)
            )
        if self.precision.truncates_to_tf32:  # truncation is biased, so it accumulates as no jitter does
            yield Variant(create_modes=(EmulateTf32,))
        yield FLOAT64_VARIANT

    def _create_jitter(self, seed: int, direction: int) -> Variant:
        amount = direction * self.precision.jitter
        # At lower precision, the jitter of the inputs exceeds the rounding of float32 intermediates by far.
        is_fine = self.precision.jitter <= FLOAT32.floor
        modes = (partial(JitterResults, amount, seed << 20),) if is_fine else ()
        return Variant(partial(jitter_values, seed=seed, amount=amount), modes)

    def _add_outputs(self, outputs: dict[str, torch.Tensor]) -> None:
        for name, values in outputs.items():
            if (expected := self.expected.get(name)) is not None and values.shape == expected.shape:
                self.slacks[name] = widen_slack(self.slacks.get(name), expected, values)
                gain, _ = estimate_gain(values, expected, self.scales[name])
                self.gain_errors[name] = max(self.gain_errors.get(name, 0), abs(gain))
