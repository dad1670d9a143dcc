"""The details of a failed check: the mismatch, how to reproduce it, and a repair if one was found."""

from dataclasses import dataclass, field

from kernelpair.model.pair import Source

ERROR_DECADES = range(-12, 5)
"""The error histogram's bins, as powers of ten.

They follow a first bin for zero error. The last bin also counts non-finite errors.
"""


@dataclass(frozen=True)
class MismatchedElement:
    index: tuple[int, ...]
    actual: str
    """The value as text, because JSON has no NaN."""
    expected: str
    error: str


@dataclass(frozen=True)
class Discrepancy:
    """The locations and magnitudes of the mismatches in one output."""

    output: str
    shape: tuple[int, ...]
    mismatch_count: int
    column_count: int
    """The width of the output as a matrix: its last dimension, or about the square root of a 1-D length."""
    mismatch_fractions: tuple[tuple[float, ...], ...]
    """The fraction of mismatched elements in each cell of a grid over that matrix."""
    kernel_error_histogram: tuple[int, ...]
    """Errors against a float64 run if `reference_error_histogram` is set, else against the reference."""
    reference_error_histogram: tuple[int, ...] | None
    worst_elements: tuple[MismatchedElement, ...]


@dataclass(frozen=True)
class InputTransform:
    """How one input is derived from the provided one. The fields are the keywords of `transform_input`."""

    seed: int = 0
    uniform_range: tuple[float, float] | None = None
    signs: str = "keep"
    min_magnitude: float = 0
    keeps_zeros: bool = True
    integer_limits: tuple[int, int] | None = None
    factor: float = 1
    rounding_step: float = 0
    sharpened_dim: int | None = None
    halves_slices: bool = False
    zeroes_suffix: bool = False
    sorted_dims: tuple[tuple[int, bool], ...] = ()
    keeps_shared_elements: bool = False


@dataclass(frozen=True)
class Recipe:
    """The parameters that reproduce the failing call."""

    condition: str
    draw_index: int = 0
    sign_seed: int | None = None
    """Set only in stored results that have no `input_seeds`."""
    factor: float = 1
    changed_weights: tuple[str, ...] = ()
    copied_weights: tuple[tuple[str, str], ...] = ()
    """The name in the reference and the name in the kernel, for each weight that they share."""
    prior_call_count: int = 0
    fill: str = "nan"
    """The value that uninitialized memory was filled with, as an argument of `float`."""
    tolerance: tuple[float, float] = (0, 0)
    """The relative and absolute tolerances."""
    is_standalone: bool = False
    """Whether a script can reproduce the failure with only torch and Triton."""
    input_seeds: tuple[int, int] | None = None
    """For `get_inputs`: the seed of the failing draw, and of the draw that it shares elements with."""
    input_transforms: dict[str, InputTransform] = field(default_factory=dict)
    weight_seed: int = 0
    sign_flipped_weights: tuple[str, ...] = ()
    is_training: bool = False


@dataclass(frozen=True)
class Repair:
    """A reordering of `call`'s arguments with which the kernel passes every check."""

    changes: tuple[str, ...]
    source: Source


@dataclass(frozen=True)
class Failure:
    recipe: Recipe
    discrepancy: Discrepancy | None = None
    repair: Repair | None = None
