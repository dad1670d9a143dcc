"""Builds a pair from one or two sources: selects the entry points and checks for missing arguments."""

import re
from dataclasses import replace
from pathlib import PurePath

from kernelpair.formats.inductor import get_unsupported_reason
from kernelpair.formats.source_index import KERNEL_SUFFIX, SourceIndex
from kernelpair.model.pair import ABSENT, TO_COMPILE, Pair, Problem, Program, ProgramKind, Side
from kernelpair.model.setup import Setup

_GENERIC_ENTRIES = {"", "Model", "ModelNew", "Repro", "call", "kernel_function", "custom_kernel", "forward"}
_REFERENCE_NAME = re.compile(r"ref|torch|naive|eager|baseline", re.IGNORECASE)


class _PairError(Exception):
    def __init__(self, text: str, side: Side | None, is_question: bool = True) -> None:
        self.problem = Problem(text, side, is_question)


def build_pair(
    label: str,
    file: str,
    reference: SourceIndex | None,
    kernel: SourceIndex | None,
    setup: Setup,
    row: str = "",
) -> Pair:
    """Build a pair. If `kernel` is None, the reference is compiled to produce the kernel.

    `label` is the pair's name if `row` is set or the entry point has a generic name, such as `Model`.
    """
    if kernel is None and reference and reference.has_entry(setup.kernel_entry):
        kernel = reference
    pair = Pair(
        label,
        file,
        _create_placeholder(reference, ABSENT),
        _create_placeholder(kernel, TO_COMPILE),
        row,
        setup,
    )
    try:
        pair = _resolve_entries(pair, reference, kernel)
        _check_arguments(pair, reference, kernel)
    except _PairError as error:
        pair = replace(pair, problem=error.problem)
    entry = pair.reference.entry if reference else pair.kernel.entry
    return pair if row or entry in _GENERIC_ENTRIES else replace(pair, name=entry)


def has_both_implementations(source_index: SourceIndex, setup: Setup) -> bool:
    setup = _assign_entry_to_side(setup, source_index, source_index)
    kernels = [setup.kernel_entry] if setup.kernel_entry else source_index.kernel_candidates
    if not kernels:
        return False
    if setup.entry:
        return setup.entry not in kernels and (source_index.has_definition(setup.entry) or "." in setup.entry)
    if any(name in source_index.classes for name in source_index.replaced_classes):
        return True
    if source_index.replaced_classes and not setup.kernel_entry:
        return False
    has_model = bool(setup.kernel_entry) and "Model" in source_index.classes and "Model" not in kernels
    return has_model or bool(_find_local_references(source_index, kernels))


def _assign_entry_to_side(setup: Setup, reference: SourceIndex | None, kernel: SourceIndex | None) -> Setup:
    """Treat a lone `--entry` as `--kernel-entry` if only the kernel source defines that name."""
    if kernel and setup.entry and not setup.kernel_entry and not kernel.is_graph:
        is_in_reference = (
            reference is not None and reference is not kernel and reference.has_definition(setup.entry)
        )
        if setup.entry in kernel.kernel_candidates and not is_in_reference:
            return replace(setup, entry="", kernel_entry=setup.entry)
    return setup


def _create_placeholder(source_index: SourceIndex | None, default: Program) -> Program:
    return Program(source_index.source, "") if source_index else default


def _resolve_entries(pair: Pair, reference: SourceIndex | None, kernel: SourceIndex | None) -> Pair:
    setup = pair.setup
    for side, source_index in zip(Side, (reference, kernel), strict=True):
        if source_index and not source_index.source.text.strip():
            raise _PairError(f"{_get_file_name(source_index)} is empty.", side, is_question=False)
        if source_index and (message := get_unsupported_reason(source_index.source)):
            raise _PairError(message, None, is_question=False)
    if kernel is reference and kernel and not has_both_implementations(kernel, setup):
        reference, pair = None, replace(pair, reference=ABSENT)
    setup = _assign_entry_to_side(setup, reference, kernel)

    if kernel is None:
        if reference and setup.kernel_entry:
            message = (
                f"{_get_file_name(reference)} does not define {setup.kernel_entry}, "
                "and is not paired with a kernel file."
            )
            raise _PairError(message, Side.KERNEL)
        kernel_program = TO_COMPILE
    elif _is_graph_entry(
        kernel, setup.kernel_entry, is_compared_with_graph=bool(reference and reference.is_graph)
    ):
        kernel_program = Program(kernel.source, "call", ProgramKind.GRAPH)
        pair = replace(
            pair,
            unchecked_wrapper=next(iter(kernel.kernel_candidates), "") if kernel.replaced_classes else "",
        )
    else:
        entry = _select_entry(
            kernel, Side.KERNEL, setup.kernel_entry, _find_kernel_candidates(kernel, reference)
        )
        kernel_program = Program(kernel.source, entry)
    pair = replace(pair, kernel=kernel_program)

    if reference is None:
        if kernel and setup.entry and setup.entry != kernel_program.entry:
            _select_entry(kernel, Side.REFERENCE, setup.entry, [])
            message = (
                f"{_get_file_name(kernel)} cannot be compared with {setup.entry}: choose with --reference."
            )
            raise _PairError(message, Side.REFERENCE)
        return pair
    if _is_graph_entry(reference, setup.entry):
        return replace(pair, reference=Program(reference.source, "call", ProgramKind.GRAPH))
    candidates = (
        [] if setup.entry else _find_reference_candidates(reference, kernel, kernel_program.entry, pair.name)
    )
    entry = _select_entry(reference, Side.REFERENCE, setup.entry, candidates)
    return replace(pair, reference=Program(reference.source, entry))


def _is_graph_entry(source_index: SourceIndex, entry: str, *, is_compared_with_graph: bool = False) -> bool:
    """Return whether the entry point is Inductor's `call`. Any other explicit `entry` takes precedence."""
    return entry in ("", "call") and (
        source_index.is_graph or (is_compared_with_graph and source_index.has_call)
    )


def _find_kernel_candidates(kernel: SourceIndex, reference: SourceIndex | None) -> list[str]:
    if reference and (
        matches := [name for name in kernel.possibly_replaced_classes if name in reference.classes]
    ):
        return [matches[0] + KERNEL_SUFFIX]
    names = kernel.kernel_candidates or kernel.reference_candidates
    if len(names) > 1 and reference and reference is not kernel:
        # The source may have a class beside functions that it could call, or an edited copy of the reference.
        shared_names = [name for name in names if name in reference.reference_candidates]
        return shared_names or [name for name in names if name in kernel.classes] or names
    return names


def _find_reference_candidates(
    reference: SourceIndex, kernel: SourceIndex | None, kernel_entry: str, label: str
) -> list[str]:
    for name in (kernel_entry.removesuffix(KERNEL_SUFFIX), label, label.partition("_")[2], "Model"):
        if name in reference.classes and not (reference is kernel and name == kernel_entry):
            return [name]
    if reference is kernel:
        return _find_local_references(reference, [kernel_entry])
    if len(reference.classes) == 1 and reference.has_inputs:
        return reference.classes
    return reference.reference_candidates or reference.kernel_candidates


def _find_local_references(source_index: SourceIndex, kernels: list[str]) -> list[str]:
    """Return the reference candidates in a source that also defines `kernels`.

    A plain function there may be any helper, so it qualifies only if its name suggests a reference.
    """
    names = [name for name in source_index.reference_candidates if name not in kernels]
    if any(name in source_index.classes for name in names):
        return names
    parameter_counts = {len(source_index.get_definition(kernel).parameters or ()) for kernel in kernels}
    reference_names = [name for name in names if _REFERENCE_NAME.search(name)]
    same_arity_names = [
        name
        for name in reference_names
        if len(source_index.get_definition(name).parameters or ()) in parameter_counts
    ]
    return same_arity_names or reference_names


def _select_entry(source_index: SourceIndex, side: Side, requested_entry: str, candidates: list[str]) -> str:
    if requested_entry:
        if source_index.has_definition(requested_entry) or "." in requested_entry:
            return requested_entry
        defined_names = (
            ", ".join(definition.name for definition in source_index.definitions) or "no callable definition"
        )
        raise _PairError(
            f"{_get_file_name(source_index)} does not define {requested_entry}. It has {defined_names}.", side
        )
    if len(candidates) > 1:
        option = "--entry" if side is Side.REFERENCE else "--kernel-entry"
        raise _PairError(
            f"{_get_file_name(source_index)} could mean {' or '.join(candidates)}: choose with {option}.",
            side,
        )
    if not candidates and source_index.is_parsable:
        raise _PairError(
            f"{_get_file_name(source_index)} defines no class or function to run.", side, is_question=False
        )
    return next(iter(candidates), "")  # a syntax error is reported with its line at run time


def _check_arguments(pair: Pair, reference: SourceIndex | None, kernel: SourceIndex | None) -> None:
    programs = zip((reference, kernel), (pair.reference, pair.kernel), strict=True)
    implementations = [
        (source_index, program)
        for source_index, program in programs
        if source_index and program.kind is not ProgramKind.ABSENT
    ]
    if not (
        code_programs := [
            (source_index, program)
            for source_index, program in implementations
            if program.kind is ProgramKind.CODE
        ]
    ):
        return
    source_index, program = code_programs[0]
    has_inputs = pair.setup.inputs or any(index.has_inputs for index, _ in implementations)
    has_init = pair.setup.init or any(index.has_definition("get_init_inputs") for index, _ in implementations)
    if has_inputs and (has_init or not source_index.has_init_parameters):
        return
    definition, missing = source_index.get_definition(program.entry), []
    # An Inductor graph declares its inputs, which also apply to the FX graph that it was compiled from.
    uses_graph_inputs = len(code_programs) < len(implementations) and (
        not definition.is_class or program.entry == "Repro"
    )
    if not (has_inputs or uses_graph_inputs):
        names = f" ({', '.join(definition.parameters)})" if definition.parameters else ""
        missing.append((f"its inputs{names}", "--input", "get_inputs()"))
    if definition.init_parameters and not has_init:
        names = ", ".join(definition.init_parameters)
        missing.append((f"its constructor's arguments ({names})", "--init", "get_init_inputs()"))
    if missing and all(index.is_parsable for index, _ in code_programs):
        description, options, functions = map(" and ".join, zip(*missing, strict=True))
        message = (
            f"{program.entry} in {_get_file_name(source_index)} needs {description}: "
            f"give {options}, or define {functions}."
        )
        raise _PairError(message, Side.REFERENCE)


def _get_file_name(source_index: SourceIndex) -> str:
    return PurePath(source_index.source.path).name
