"""Distributes the pairs of one run among remote engines, and requeues a lost engine's unfinished jobs."""

import math
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kernelpair.client.connection import Connection
from kernelpair.client.job_bundle import BundledFile, JobBundle, create_job_bundle
from kernelpair.client.validation import InvalidResponseError, validate_event
from kernelpair.model.device import Environment
from kernelpair.model.errors import InputError
from kernelpair.model.events import Event, Finished
from kernelpair.model.pair import Pair
from kernelpair.model.settings import Settings
from kernelpair.protocol.client_messages import BeginRound, EndOfJobs, Pause

MAX_PENDING_OFFER_COUNT = 48
"""The number of jobs that are offered in advance, so that a remote engine never waits for the network."""
MAX_RETAINED_FILE_COUNT = 256
PREFETCH_PAIRS_PER_ENGINE = 128
"""Applies with several engines. It exceeds what one engine holds, so a run's last jobs can be balanced."""


@dataclass
class EngineState:
    """The client's view of one remote engine."""

    connection: Connection
    environment: Environment | None = None
    open_run_count: int = 0
    """Includes stopped runs until their `RoundEnded` arrives. Their messages are ignored."""
    files: dict[str, BundledFile] = field(default_factory=dict)


@dataclass
class _RemoteRun:
    unfinished_jobs: dict[int, JobBundle] = field(default_factory=dict)
    offered_count: int = 0
    accepted_count: int = 0
    is_closed: bool = False
    is_paused: bool = False


class Dispatcher:
    def __init__(self, pairs: Iterable[Pair], settings: Settings, *, needs_file_transfer: bool) -> None:
        self.remote_runs: dict[Connection, _RemoteRun] = {}
        self._unread_pairs, self._pending_jobs = enumerate(pairs), deque[JobBundle]()
        self._settings, self._needs_file_transfer = settings, needs_file_transfer

    @property
    def is_done(self) -> bool:
        return not (self.remote_runs or self._prefetch_jobs(1))

    def send_jobs(self, engine: EngineState, engine_count: int, *, is_paused: bool) -> None:
        if engine.connection not in self.remote_runs:
            if not self._should_offer_job(0, engine_count):
                return
            self.remote_runs[engine.connection] = _RemoteRun()
            engine.open_run_count += 1
            engine.files = (
                engine.files
                if engine.open_run_count > 1 or len(engine.files) < MAX_RETAINED_FILE_COUNT
                else {}
            )
            engine.connection.send(BeginRound(self._remote_settings))
        remote_run = self.remote_runs[engine.connection]
        if is_paused != remote_run.is_paused:
            remote_run.is_paused = is_paused
            engine.connection.send(Pause(is_paused))
        while (
            not remote_run.is_closed
            and remote_run.offered_count - remote_run.accepted_count < MAX_PENDING_OFFER_COUNT
        ):
            if self._should_offer_job(len(remote_run.unfinished_jobs), engine_count):
                self._offer_job(engine, remote_run)
            else:
                remote_run.is_closed = True
                engine.connection.send(EndOfJobs())

    def process_event(self, connection: Connection, event: Event) -> Event:
        unfinished_jobs = self.remote_runs[connection].unfinished_jobs
        if event.job not in unfinished_jobs:
            raise InvalidResponseError
        validated_event = validate_event(event, unfinished_jobs[event.job], self._settings)
        if isinstance(event, Finished):
            del unfinished_jobs[event.job]
        return validated_event

    def end_remote_run(self, connection: Connection, *, was_lost: bool) -> None:
        if remote_run := self.remote_runs.pop(connection, None):
            if remote_run.unfinished_jobs and not was_lost:
                raise InvalidResponseError
            self._pending_jobs.extendleft(reversed(remote_run.unfinished_jobs.values()))

    @property
    def _remote_settings(self) -> Settings:
        """The settings to send. Each engine of a Ray cluster sees one GPU, so a device index is removed."""
        settings = self._settings
        return (
            replace(settings, device="cuda")
            if settings.execution_host.ray and "cuda" in settings.device
            else settings
        )

    def _offer_job(self, engine: EngineState, remote_run: _RemoteRun) -> None:
        bundle = remote_run.unfinished_jobs[remote_run.offered_count] = self._pending_jobs.popleft()
        remote_version = engine.environment.versions.python if engine.environment else ""
        if bundle.pair.payload and not remote_version.startswith("{}.{}.".format(*sys.version_info)):
            raise InputError(
                f"Live objects cannot be sent to Python {remote_version}, only to the local version. "
                "Pass files instead."
            )
        remote_run.offered_count += 1
        engine.files |= {file.digest: file for file in (bundle.files or {}).values()}
        engine.connection.send(bundle.offer)

    def _should_offer_job(self, assigned_count: int, engine_count: int) -> bool:
        """Return whether to offer another job to an engine that has `assigned_count` unfinished jobs.

        Near the end of a run, no engine gets more than an equal share of the remaining jobs.
        """
        if engine_count == 1:
            return self._prefetch_jobs(1)
        is_near_end = not self._prefetch_jobs(PREFETCH_PAIRS_PER_ENGINE * engine_count)
        remaining_count = len(self._pending_jobs) + sum(
            len(remote_run.unfinished_jobs) for remote_run in self.remote_runs.values()
        )
        return bool(self._pending_jobs) and not (
            is_near_end and assigned_count >= math.ceil(remaining_count / engine_count)
        )

    def _prefetch_jobs(self, count: int) -> bool:
        """Read pairs until `count` jobs are pending, and return whether there were enough."""
        while len(self._pending_jobs) < count and (item := next(self._unread_pairs, None)):
            self._pending_jobs.append(
                create_job_bundle(*item) if self._needs_file_transfer else JobBundle(*item)
            )
        return len(self._pending_jobs) >= count
