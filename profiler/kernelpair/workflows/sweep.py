"""Runs one pair at other sizes and dtypes, which are chosen from a first run."""

import ast
import math
from dataclasses import dataclass, replace

from kernelpair.formats.editing import evaluate_integer, find_assigned_values, get_span, replace_spans
from kernelpair.formats.entries import Entry, create_entry
from kernelpair.model.errors import InputError
from kernelpair.model.pair import TO_COMPILE, Pair, ProgramKind
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.model.setup import Setup
from kernelpair.workflows.run import RunContext, collect_results

MAX_DEFAULT_AXES, MAX_BLOCK_SIZES, MAX_POINTS = 3, 2, 1000
MAX_RESIZED_BYTES = 512 * 2**20
SIZE_RATIO, SIZE_STEP_COUNT = 4, 3


@dataclass(frozen=True)
class SweepOptions:
    axes: tuple[str, ...] = ()
    """Lengths of input dimensions, or names of constants. The default is the longest lengths."""
    sizes: tuple[int, ...] = ()
    dtypes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not all(0 < size < 2**40 for size in self.sizes):
            raise InputError("sizes must be integers from 1 to 2**40 - 1.")
        for dtype in self.dtypes:
            Setup(dtype=dtype).normalize()


def check_sweepable(pair: Pair) -> None:
    text = pair.kernel.source.text
    is_inductor_output = pair.kernel.kind is ProgramKind.GRAPH or (
        "assert_size_stride(" in text and "def call(" in text
    )
    if is_inductor_output and pair.kernel.kind is not ProgramKind.COMPILED:
        raise InputError(
            f"Inductor generated {pair.name}'s kernel for one shape and dtype, so it cannot be swept. "
            "Sweep its reference alone, which is compiled again at each size."
        )


def sweep_pair(context: RunContext, entry: Entry, settings: Settings, options: SweepOptions) -> list[Result]:
    """Run the unmodified pair to get its shapes, and then return a result for each point."""
    check_sweepable(pair := entry.read())
    settings = replace(settings, inspect=False, replay=(), tune=None, is_watched=False)
    (first_result,) = collect_results(context, [entry], settings)
    return collect_results(context, create_point_entries(first_result, options, pair.payload), settings)


def get_input_lengths(first_result: Result) -> list[int]:
    """Return the distinct input dimension lengths above 1, in descending order."""
    return sorted(
        {length for tensor_spec in first_result.inputs for length in tensor_spec.shape if length > 1},
        reverse=True,
    )


def create_point_entries(first_result: Result, options: SweepOptions, payload: str = "") -> list[Entry]:
    if not first_result.inputs:
        reason = (
            first_result.outcome.reason
            if first_result.outcome and not first_result.is_sound
            else "It takes no tensor."
        )
        raise InputError(f"{first_result.pair.name} has no inputs to resize. {reason}")
    pair = replace(first_result.pair, baseline=None, payload=payload)
    if pair.kernel.kind is ProgramKind.COMPILED:
        pair = replace(pair, kernel=TO_COMPILE)
    axes = options.axes or tuple(map(str, get_input_lengths(first_result)[:MAX_DEFAULT_AXES]))
    if not axes:
        raise InputError(f"{pair.name}'s inputs have no length above 1 to vary.")
    points = [
        (axis, size, dtype)
        for axis in dict.fromkeys(axes)
        for length in [_get_axis_length(first_result, axis)]
        for dtype in dict.fromkeys(options.dtypes or [pair.setup.dtype])
        for size in sorted(set(options.sizes or _get_default_sizes(first_result, length)))
    ]
    if len(points) > MAX_POINTS:
        raise InputError(f"The sweep has {len(points):,} points, and the limit is {MAX_POINTS:,}.")
    return [create_entry(_resize_pair(pair, *point)) for point in points]


def _get_axis_length(first_result: Result, axis: str) -> int:
    if axis.isdecimal() and any(int(axis) in tensor_spec.shape for tensor_spec in first_result.inputs):
        return int(axis)
    if axis.isidentifier() and (definitions := _find_definitions(first_result.pair, axis)):
        return evaluate_integer(next(iter(definitions.values()))[-1]) or 1
    shapes = ", ".join(map(str, first_result.inputs))
    raise InputError(f"{axis} is neither a length of the inputs ({shapes}) nor an integer constant.")


def _find_definitions(pair: Pair, name: str) -> dict[str, list[ast.expr]]:
    """Return the integer literals that top-level statements assign to `name`, by file path."""
    values = {each.path: find_assigned_values(ast.parse(each.text).body, name) for each in pair.all_sources}
    numbers = {
        path: [each for each in expressions if evaluate_integer(each)] for path, expressions in values.items()
    }
    return {path: expressions for path, expressions in numbers.items() if expressions}


def _resize_pair(pair: Pair, axis: str, size: int, dtype: str) -> Pair:
    if not axis.isdecimal():
        texts = pair.texts
        pair = pair.replace_texts(
            {
                path: replace_spans(
                    texts[path], [(get_span(texts[path], value), str(size)) for value in values]
                )
                for path, values in _find_definitions(pair, axis).items()
            }
        )
    return replace(pair, setup=replace(pair.setup, dtype=dtype, resize=f"{axis}={size}").normalize())


def _get_default_sizes(first_result: Result, length: int) -> set[int]:
    """Return the default sizes for an axis of `length`.

    A geometric series locates the crossover point. Edge cases (1, odd sizes and a block size plus 1) expose
    indexing bugs.
    """
    constants = (value for kernel in first_result.kernels for value in kernel.constants.values())
    block_sizes = sorted({value for value in constants if value >= 8 and value.bit_count() == 1})[
        -MAX_BLOCK_SIZES:
    ]
    edge_cases = {1, 7, (length - 2) | 1, *(block_size + 1 for block_size in block_sizes or [128])}
    smaller = {length // SIZE_RATIO**step for step in range(SIZE_STEP_COUNT + 1)}
    larger = (
        {length * SIZE_RATIO**step for step in range(1, SIZE_STEP_COUNT + 1)}
        if first_result.device.is_gpu
        else set()
    )
    sizes = edge_cases | smaller | larger
    return {
        size
        for size in sizes
        if size > 0 and (size <= length + 1 or _is_within_memory_limit(first_result, length, size))
    }


def _is_within_memory_limit(first_result: Result, length: int, size: int) -> bool:
    """Return whether the estimated tensor memory at `size` is at most `MAX_RESIZED_BYTES`.

    Weights and outputs may have `length` in two dimensions, as a square matrix does.
    """
    factor = size / length
    elements = [
        (math.prod(tensor_spec.shape), max(1, tensor_spec.shape.count(length)))
        for tensor_spec in first_result.inputs
    ]
    weights_bytes = first_result.memory[0].weights_bytes if first_result.memory else 0
    outputs_bytes = first_result.memory[0].outputs_bytes if first_result.memory else 0
    power = max(power for _, power in elements)
    resized_bytes = (
        sum(4 * count * factor**power for count, power in elements) + outputs_bytes * factor**power
    )
    return bool(resized_bytes + weights_bytes * factor**2 <= MAX_RESIZED_BYTES)
