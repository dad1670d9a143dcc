"""The event loop of a run: polls every worker and advances the scheduler of each device."""

import selectors
import threading
from collections.abc import Generator, Iterator, Sequence

from kernelpair.engine.device_scheduler import DeviceScheduler
from kernelpair.engine.job import Job
from kernelpair.engine.precompile_queue import PrecompileQueue
from kernelpair.model.events import Event
from kernelpair.model.settings import POLL_INTERVAL_S


def run_event_loop(
    schedulers: Sequence[DeviceScheduler],
    precompile_queue: PrecompileQueue,
    stop: threading.Event,
    pause: threading.Event,
) -> Generator[Event, None, None]:
    while not stop.is_set():
        # Grant the GPU before yielding results, so that the next timing runs while the caller stores them.
        events = [
            event
            for scheduler in schedulers
            for event in (*scheduler.collect_results(), *scheduler.grant_gpu())
        ]
        _suspend_compile_workers(
            [job for scheduler in schedulers for job in scheduler.jobs], precompile_queue
        )
        yield from events
        for scheduler in schedulers:
            scheduler.resume_jobs()
            yield from scheduler.start_jobs(is_paused=pause.is_set())
            yield from scheduler.sample_gpu()
        if not (any(scheduler.is_busy for scheduler in schedulers) or precompile_queue.has_pairs):
            return
        timeout_s = 0 if not pause.is_set() and precompile_queue.advance() else POLL_INTERVAL_S
        jobs = [job for scheduler in schedulers for job in scheduler.jobs]
        for job, event in _poll_workers([*jobs, *precompile_queue.jobs], timeout_s):
            if job in jobs:
                yield event
    for scheduler in schedulers:
        yield from scheduler.collect_results()


def _suspend_compile_workers(jobs: list[Job], precompile_queue: PrecompileQueue) -> None:
    """Suspend compilation while a call is timed with the host's clock, since busy cores slow other cores."""
    is_suspended = any(job.is_timing_on_host for job in jobs)
    precompile_queue.set_suspended(is_suspended)
    for job in jobs:
        job.set_suspended(is_suspended and job.is_off_gpu)


def _poll_workers(jobs: list[Job], timeout_s: float) -> Iterator[tuple[Job, Event]]:
    with selectors.PollSelector() as selector:
        for job in (job for job in jobs if not job.is_done):
            selector.register(job.worker.channel, selectors.EVENT_READ, job)
            if job.worker.is_output_open:
                selector.register(job.worker.output, selectors.EVENT_READ, job)
        ready_keys = selector.select(timeout_s)
    for key, _ in ready_keys:
        job = key.data
        if job.is_done:
            continue
        if key.fileobj is job.worker.channel:
            yield from ((job, event) for event in job.read_events())
        else:
            job.worker.drain_output()
    for job in jobs:
        job.enforce_timeout()
