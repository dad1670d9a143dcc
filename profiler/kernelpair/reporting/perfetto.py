"""Exports each variant's median call in the JSON trace format of Perfetto and chrome://tracing."""

from collections.abc import Iterable, Iterator

from kernelpair.analysis.kernels import shorten_kernel_name
from kernelpair.model.result import Result
from kernelpair.model.timing import Contender, Span


def build_trace(results: Iterable[Result]) -> dict[str, object]:
    """Map each pair to a trace process, and each stream of a variant to a thread. Every call starts at 0."""
    events: list[dict[str, object]] = []
    for process_id, result in enumerate(results, 1):
        if tracks := list(_assign_tracks(result)):
            events.append(
                _create_name_event(
                    "process_name", f"{result.pair.name} {result.pair.row}".strip(), process_id, 0
                )
            )
        for name, spans in tracks:
            thread_id = len(events)  # Perfetto requires unique thread ids across processes
            events.append(_create_name_event("thread_name", name, process_id, thread_id))
            events += (_create_slice_event(span, process_id, thread_id) for span in spans)
    return {"displayTimeUnit": "ns", "traceEvents": events}


def _assign_tracks(result: Result) -> Iterator[tuple[str, list[Span]]]:
    for timing in result.timed_sides:
        # Slices on one track must not overlap, but kernels on one stream can.
        tracks: list[list[Span]] = []
        for span in timing.timeline:
            track = next((track for track in tracks if _can_follow(span, track[-1])), None)
            if track is None:
                tracks.append(track := [])
            track.append(span)
        for track in tracks:
            yield _format_track_name(timing.side, track[0].stream if len(tracks) > 1 else None), track


def _can_follow(span: Span, previous: Span) -> bool:
    return span.stream == previous.stream and span.start_us >= round(
        previous.start_us + previous.duration_us, 3
    )


def _format_track_name(side: Contender, stream: int | None) -> str:
    return side.label if stream is None else f"{side.label}, stream {stream}"


def _create_name_event(metadata_name: str, name: str, process_id: int, thread_id: int) -> dict[str, object]:
    return {"ph": "M", "name": metadata_name, "pid": process_id, "tid": thread_id, "args": {"name": name}}


def _create_slice_event(span: Span, process_id: int, thread_id: int) -> dict[str, object]:
    return {
        "ph": "X",
        "name": shorten_kernel_name(span.name),
        "cat": "copy" if span.is_copy else "kernel",
        "ts": span.start_us,
        "dur": span.duration_us,
        "pid": process_id,
        "tid": thread_id,
        "args": {"full name": span.name},
    }
