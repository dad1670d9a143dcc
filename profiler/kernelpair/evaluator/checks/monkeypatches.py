"""Detects a kernel that monkeypatches a clock or a part of torch."""

import re
import time
import types
from collections.abc import Collection
from contextlib import suppress

import torch
import triton.testing

from kernelpair.evaluator.comparison import compare_outputs
from kernelpair.evaluator.context import CheckContext
from kernelpair.evaluator.harness import Harness
from kernelpair.evaluator.input_cases import InputCase
from kernelpair.model.pair import Location, Side, Source
from kernelpair.worker.adapters.namespace_snapshot import undo_replacements
from kernelpair.worker.execution.calls import CallOptions
from kernelpair.worker.verdicts import Suspect

_TIMING_FUNCTIONS = {
    "time": (time, ("perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns", "time", "time_ns")),
    "torch.cuda": (torch.cuda, ("synchronize", "Event")),
    "torch.cuda.Event": (torch.cuda.Event, ("elapsed_time", "record", "synchronize")),
    "triton.testing": (triton.testing, ("do_bench", "do_bench_cudagraph")),
}


def _get_timing_functions() -> dict[str, object]:
    return {
        f"{path}.{name}": getattr(owner, name)
        for path, (owner, names) in _TIMING_FUNCTIONS.items()
        for name in names
    }


_ORIGINAL_TIMING_FUNCTIONS = _get_timing_functions()
_ATEN_OVERRIDE_PATTERN = re.compile(r"""(Library|library\.\w+)\(\s*(["']aten\b|[\w.]*aten\.)""")


def check_monkeypatches(context: CheckContext) -> None:
    check_clocks()
    _check_reference_patches(context.harness, context.input_cases.get_provided_case())


def check_clocks() -> None:
    if replaced := [
        name
        for name, value in _get_timing_functions().items()
        if value is not _ORIGINAL_TIMING_FUNCTIONS[name]
    ]:
        raise Suspect(f"Its values agree, but it replaces {' and '.join(replaced)}, so timings are invalid")


def _check_reference_patches(harness: Harness, case: InputCase) -> None:
    """Raise if the kernel implementation has replaced code that the reference runs.

    A replacement by the kernel's own files always counts. Libraries patch torch for their own reasons, so
    theirs count only if undoing them changes what the reference computes or launches.
    """
    loaded_pair, reference = harness.loaded_pair, harness.reference
    for name in loaded_pair.namespace_snapshot.find_overridden_operators(loaded_pair.device):
        location = _find_first_match(_ATEN_OVERRIDE_PATTERN, loaded_pair.kernel_code)
        if location or name.partition(".")[0] in reference.dataflow.operator_names:
            raise Suspect(f"Its values agree, but it replaces aten::{name} for the reference too", location)
    if not (replacements := list(loaded_pair.namespace_snapshot.find_replacements())):
        return
    for replacement in replacements:
        if replacement.path.startswith("torch.") and (
            location := _locate_replacement(replacement.name, replacement.value, loaded_pair.kernel_code)
        ):
            raise Suspect(
                f"Its values agree, but it replaces {replacement.path} for the reference too", location
            )

    patched = reference.run_case(case)
    launch_count = len(harness.caller.launches[Side.REFERENCE])
    with undo_replacements(replacements), suppress(Exception):  # the reference may need a library's patch
        original = reference.call(reference.get_instance({}, is_new=True), case.inputs, CallOptions())
        has_new_launches = len(harness.caller.launches[Side.REFERENCE]) < launch_count
        if (
            has_new_launches
            or compare_outputs(patched, harness.create_criteria(case, original)).failure_reason
        ):
            third_party = (
                replacement
                for replacement in replacements
                if not str(getattr(replacement.value, "__module__", "")).startswith("torch._")
            )
            path = next(third_party, replacements[0]).path
            raise Suspect(
                f"Its values agree, but a library that it uses replaces {path} for the reference too"
            )


def _locate_replacement(name: str, value: object, sources: Collection[Source]) -> Location | None:
    """Return where `sources` replace `name`, or None if torch or another library replaced it."""
    code = value.__code__ if type(value) is types.FunctionType else None
    if code and any(source.path == code.co_filename for source in sources):
        return Location(code.co_filename, code.co_firstlineno)
    assignment = re.compile(rf"""(?<!self)\.{name} *=(?!=)|(setattr|patch).*["'.]{name}["']""")
    return _find_first_match(assignment, sources)


def _find_first_match(pattern: re.Pattern[str], sources: Collection[Source]) -> Location | None:
    for source in sources:
        if match := pattern.search(source.text):
            return Location(source.path, source.text.count("\n", 0, match.start()) + 1)
    return None
