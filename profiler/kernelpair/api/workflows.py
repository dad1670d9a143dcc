"""The API's functions that run pairs. They share one client, whose workers stay warm between calls."""

import atexit
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

from kernelpair.analysis.regression import GATE_METRICS, Comparison, Gate
from kernelpair.api.entries import prepare_entry
from kernelpair.api.keywords import check_choice, expand_options
from kernelpair.api.results import ComparedProfile, Comparisons, Profile, ProfileRevision, Sweep
from kernelpair.client.client import Client
from kernelpair.formats.entries import Entry, create_entry, describe_skipped
from kernelpair.model.events import Event, Finished
from kernelpair.model.options import (
    BatchOptions,
    PathName,
    ProfileOptions,
    build_settings,
    check_integer,
    convert_to_strings,
    convert_to_tuple,
)
from kernelpair.model.pair import Pair, make_absolute
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings
from kernelpair.model.timing import Metric
from kernelpair.model.tuning import TuneOptions
from kernelpair.store import revisions as stored_revisions
from kernelpair.store.run import Run
from kernelpair.store.schema import compact_codec
from kernelpair.workflows.compare import Comparand, compare_versions
from kernelpair.workflows.run import RunContext, run_pairs
from kernelpair.workflows.selection import select_pairs
from kernelpair.workflows.sweep import SweepOptions, sweep_pair
from kernelpair.workflows.tune import tune_pair
from kernelpair.workflows.watch import Watch

_shared_client = Client()
_shared_client_lock = threading.Lock()
atexit.register(_shared_client.close)


@expand_options
def profile(
    reference: Any, kernel: Any = None, inputs: Any = None, **options: Unpack[ProfileOptions]
) -> Profile:
    """Check and time one pair. `reference` and `kernel` are each a path, a module or a function.

    Without `kernel`, the reference is compared with its `torch.compile`. `inputs` is the arguments, a
    function that generates them, or strings such as `"4x128:float16"`.
    """
    settings = build_settings(options, inspects_by_default=True)
    with prepare_entry(reference, kernel, inputs, options) as entry, _acquire_context() as context:
        return _wrap_results(run_pairs(context, [entry], settings).iter_results())[0]


@expand_options
def profile_all(*paths: PathName, resume: bool = False, **options: Unpack[BatchOptions]) -> list[Profile]:
    """Check and time every pair in the files, directories and datasets, and return the results in order.

    With `resume`, the results that an earlier call with the same arguments stored are reused.
    """
    settings, entries = build_settings(options), _find_entries(paths, options)
    with _acquire_context() as context:
        return _wrap_results(run_pairs(context, entries, settings, resume=resume).iter_results())


def rerun(
    pair: Pair | dict[str, Any],
    *,
    device: str = Settings.device,
    seed: int = Settings.seed,
    backward: bool = False,
) -> Profile:
    """Run a result's pair again from its embedded sources. A dict must have the format used in reports."""
    entry = create_entry(pair if isinstance(pair, Pair) else compact_codec.structure(pair, Pair))
    settings = build_settings({"device": device, "seed": seed, "backward": backward})
    with _acquire_context() as context:
        return _wrap_results(run_pairs(context, [entry], settings).iter_results())[0]


@expand_options
def watch(
    *paths: PathName, stop: threading.Event | None = None, **options: Unpack[BatchOptions]
) -> Iterator[Profile]:
    """Yield a result now and after each save, until `stop` is set or the iterator is closed."""
    settings, entries = build_settings(options), _find_entries(paths, options)
    return _iterate_results(Watch(lambda: entries, lambda: settings), stop or threading.Event())


@expand_options
def compare(
    old: Comparand,
    new: Comparand,
    *,
    threshold: float = Gate.threshold_pct,
    timer: str = Gate.timer,
    old_python: PathName | None = None,
    **options: Unpack[BatchOptions],
) -> Comparisons:
    """Compare two versions, each a run ID, a report, source files or results. `threshold` is in percent."""
    check_choice("timer", timer, GATE_METRICS)
    settings, gate = build_settings(options), Gate(threshold, Metric(timer))
    with _acquire_context() as context:
        comparisons = compare_versions(
            context, old, new, gate, lambda path: _find_entries([path], options), settings, old_python
        )
    return Comparisons(
        Comparison(_wrap_compared(each.old), _wrap_compared(each.new), gate) for each in comparisons
    )


@expand_options
def sweep(
    reference: Any,
    kernel: Any = None,
    inputs: Any = None,
    *,
    axes: Iterable[int | str] = (),
    sizes: Iterable[int] = (),
    dtypes: Iterable[object] = (),
    **options: Unpack[ProfileOptions],
) -> Sweep:
    """Check and time one pair at other sizes. An axis is an input length or the name of a constant."""
    checked_sizes = tuple(
        check_integer("Each of sizes", size, 1, 2**40 - 1) for size in convert_to_tuple(sizes)
    )
    sweep_options = SweepOptions(convert_to_strings(axes), checked_sizes, convert_to_strings(dtypes))
    settings = build_settings(options)
    with prepare_entry(reference, kernel, inputs, options) as entry, _acquire_context() as context:
        return Sweep(_wrap_results(sweep_pair(context, entry, settings, sweep_options)))


@expand_options
def tune(
    reference: PathName,
    kernel: PathName | None = None,
    inputs: Any = None,
    *,
    only: str = "",
    values: Mapping[str, Iterable[int]] = {},
    **options: Unpack[ProfileOptions],
) -> Profile:
    """Search the launch configs of the Triton kernel named `only`.

    `values` lists the values to try, such as `{"BLOCK": [128, 256]}`.
    """
    tune_options = TuneOptions(only, {name: convert_to_tuple(each) for name, each in values.items()})
    settings = build_settings(options)
    with prepare_entry(reference, kernel, inputs, options) as entry, _acquire_context() as context:
        return _wrap_results([tune_pair(context, entry, settings, tune_options)])[0]


def revisions(path: PathName, row: object = "") -> list[ProfileRevision]:
    """Return a kernel file's results in the history, oldest first."""
    stored = stored_revisions.list_revisions(str(make_absolute(Path(path))), str(row))
    return [ProfileRevision(**vars(each)) for each in stored]


def pin(path: PathName, run: int | None, row: object = "") -> None:
    """Make the result in `run` the kernel's baseline. None removes the baseline."""
    stored_revisions.pin_revision(str(make_absolute(Path(path))), str(row), run)


@contextmanager
def _acquire_context() -> Iterator[RunContext]:
    with _shared_client_lock:
        yield RunContext(_shared_client)


def _find_entries(paths: Iterable[PathName], options: BatchOptions) -> list[Entry]:
    discovery = select_pairs(paths, options)
    if discovery.skipped:
        warnings.warn(f"Skipped: {describe_skipped(discovery.skipped, ' ')}", stacklevel=4)
    return discovery.entries


def _iterate_results(pair_watch: Watch, stop: threading.Event) -> Iterator[Profile]:
    finished_results: list[Result] = []

    def collect_finished(run: Run, events: Iterator[Event]) -> None:
        finished_results.extend(event.result for event in events if isinstance(event, Finished))

    # The caller may profile between two results, so this must not lock the shared client.
    with Client() as client:
        for _ in pair_watch.run(RunContext(client, collect_finished, stop)):
            yield from _wrap_results(finished_results)
            finished_results.clear()


def _wrap_results(results: Iterable[Result]) -> list[Profile]:
    return [Profile(**vars(result)) for result in results]


def _wrap_compared(result: Result | None) -> ComparedProfile | None:
    return None if result is None else ComparedProfile(**vars(result))
