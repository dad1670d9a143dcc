"""Validates the events of a remote engine before they are stored or displayed.

Decoding has checked the types. This module checks that the values are consistent, and that the remote host
has not substituted its own text for the user's source files.
"""

from dataclasses import replace

from kernelpair.client.job_bundle import JobBundle
from kernelpair.engine.validation import validate_measurements
from kernelpair.model.events import Event, Finished, Updated
from kernelpair.model.pair import Program, ProgramKind, Source
from kernelpair.model.result import Result, Update
from kernelpair.model.settings import Settings
from kernelpair.protocol.framing import ProtocolError
from kernelpair.reporting import result_text
from kernelpair.reporting.result_summary import summarize_result


class InvalidResponseError(Exception):
    pass


def validate_event(event: Event, bundle: JobBundle, settings: Settings) -> Event:
    """Return `event` with the local job index and the pair that was sent, or raise `InvalidResponseError`."""
    if isinstance(event, Updated):
        update = event.update
        _validate_generated_program(update.generated, bundle)
        _validate_measurements_and_edits(update, bundle)
        return Updated(
            bundle.job, replace(update, helpers=update.helpers and _filter_helpers(update.helpers, bundle))
        )

    result, sent_pair = event.result, bundle.pair
    generated = (
        result.pair.kernel
        if sent_pair.kernel.kind is ProgramKind.COMPILED and not sent_pair.kernel.source.text
        else None
    )
    _validate_generated_program(generated, bundle)
    _validate_measurements_and_edits(result, bundle)
    pair = replace(
        sent_pair,
        kernel=generated or sent_pair.kernel,
        helpers=_filter_helpers(result.pair.helpers, bundle),
        libraries=result.pair.libraries,
        baseline=result.pair.baseline and sent_pair.baseline,
    )
    result = replace(
        result, pair=pair, settings=replace(result.settings, execution_host=settings.execution_host)
    )
    _require((result.outcome is not None) == isinstance(event, Finished))
    if result.outcome:
        try:
            summarize_result(result), result_text.format_result_lines(result)
        except Exception as error:
            raise InvalidResponseError from error
    return replace(event, job=bundle.job, result=result)


def _filter_helpers(helpers: dict[str, Source], bundle: JobBundle) -> dict[str, Source]:
    """Return only the `helpers` that were sent, because a result's helpers can later be executed locally."""
    if bundle.files is None or not helpers:
        return helpers
    sent_sources = _collect_sent_sources(bundle)
    return {name: helper for name, helper in helpers.items() if helper in sent_sources}


def _validate_generated_program(generated: Program | None, bundle: JobBundle) -> None:
    if generated:
        _require(
            bundle.pair.kernel.kind is generated.kind is ProgramKind.COMPILED
            and "/" not in generated.source.path
        )


def _validate_measurements_and_edits(source: Result | Update, bundle: JobBundle) -> None:
    try:
        validate_measurements(source)
    except ProtocolError as error:
        raise InvalidResponseError from error
    if source.tuning and source.tuning.winner and bundle.files is not None:
        sent_sources = _collect_sent_sources(bundle)
        _require(
            all(
                edit.before in sent_sources or "/" not in edit.before.path
                for edit in source.tuning.winner.edits
            )
        )


def _collect_sent_sources(bundle: JobBundle) -> set[Source]:
    pair = bundle.pair
    files = (Source(path, file.text) for path, file in (bundle.files or {}).items() if file.text is not None)
    return {*pair.all_sources, *(pair.task.modules.values() if pair.task else ()), *files}


def _require(condition: bool) -> None:
    if not condition:
        raise InvalidResponseError
