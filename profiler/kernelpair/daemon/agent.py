"""The daemon on a remote host: runs an engine that reads requests from stdin, and exits at EOF."""

import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import cast

from kernelpair.daemon.file_cache import FileCache
from kernelpair.engine.engine import Engine
from kernelpair.model.errors import InputError, StoppedError, format_error
from kernelpair.model.pair import Pair
from kernelpair.model.settings import POLL_INTERVAL_S, Settings
from kernelpair.protocol import client_messages
from kernelpair.protocol.client_messages import (
    BeginRound,
    EndOfJobs,
    ErrorReply,
    FileChunk,
    FileRequest,
    JobAccepted,
    Pause,
    Reply,
    RoundEnded,
    SetStandby,
    Stop,
    SubmitJob,
)
from kernelpair.protocol.framing import READ_BYTES, read_lines

SHUTDOWN_TIMEOUT_S = 3


@dataclass
class _RunState:
    offers: queue.SimpleQueue[SubmitJob | None] = field(default_factory=queue.SimpleQueue)
    stop: threading.Event = field(default_factory=threading.Event)
    pause: threading.Event = field(default_factory=threading.Event)


def serve(needs_file_transfer: bool, idle_timeout_s: float | None) -> None:
    """Serve requests until EOF, or until the engine has been idle for `idle_timeout_s`.

    `needs_file_transfer` is whether the user's files are absent from this host's file system.
    """
    tempfile.tempdir = scratch_directory = tempfile.mkdtemp(prefix="kernelpair-")
    agent = _Agent(Path(scratch_directory), needs_file_transfer, idle_timeout_s)
    signal.signal(signal.SIGTERM, lambda *_: agent.shutdown_requested.set())
    for target in (agent.read_requests, agent.run_tasks):
        threading.Thread(target=target, daemon=True).start()
    agent.wait_for_shutdown()
    shutil.rmtree(scratch_directory, ignore_errors=True)
    os._exit(0)  # a thread may be blocked on the connection. The workers exit with this process


class _Agent:
    def __init__(
        self, scratch_directory: Path, needs_file_transfer: bool, idle_timeout_s: float | None
    ) -> None:
        self.shutdown_requested, self._engine_closed = threading.Event(), threading.Event()
        self._output, self._send_lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)  # keeps other output out of the reply stream
        self._file_cache = FileCache(scratch_directory / "mirror") if needs_file_transfer else None
        self._engine, self._run_state, self._idle_timeout_s = Engine(), _RunState(), idle_timeout_s
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._has_warm_workers = False
        self._last_request_time_s = time.monotonic()
        self._tasks.put(lambda: self._send(self._engine.get_environment(self.shutdown_requested)))

    def wait_for_shutdown(self) -> None:
        while (
            not self.shutdown_requested.wait(1)
            and time.monotonic() - self._last_request_time_s < client_messages.HEARTBEAT_TIMEOUT_S
        ):
            pass
        self.shutdown_requested.set()
        self._run_state.stop.set()
        self._tasks.put(None)
        self._engine_closed.wait(SHUTDOWN_TIMEOUT_S)
        if self._file_cache:
            self._file_cache.close()

    def read_requests(self) -> None:
        stdin = cast(BufferedReader, sys.stdin.buffer)
        try:
            for line in read_lines(lambda: stdin.read1(READ_BYTES)):
                self._last_request_time_s = time.monotonic()
                self._handle_request(client_messages.decode_request(line))
        except Exception as error:
            self._send(ErrorReply(format_error(error)))
        self.shutdown_requested.set()

    def run_tasks(self) -> None:
        with self._engine, suppress(queue.Empty):
            while task := self._tasks.get(timeout=None if self._has_warm_workers else self._idle_timeout_s):
                try:
                    task()
                except StoppedError:
                    pass
                except Exception as error:
                    self._send(ErrorReply(format_error(error), isinstance(error, InputError)))
        self._engine_closed.set()
        self.shutdown_requested.set()

    def _handle_request(self, request: client_messages.Request) -> None:
        match request:
            case BeginRound(settings):
                self._tasks.put(partial(self._run_pairs, settings, self._replace_run_state()))
            case SetStandby(watch_settings):
                self._tasks.put(partial(self._set_warm_workers, watch_settings, self._replace_run_state()))
            case SubmitJob():
                for digest in self._file_cache.prepare_missing_files(request) if self._file_cache else ():
                    self._send(FileRequest(digest))
                self._run_state.offers.put(request)
            case EndOfJobs():
                self._run_state.offers.put(None)
            case FileChunk() if self._file_cache:
                self._file_cache.receive_chunk(request)
            case Pause(is_paused):
                self._run_state.pause.set() if is_paused else self._run_state.pause.clear()
            case Stop():
                self._run_state.stop.set()

    def _replace_run_state(self) -> _RunState:
        self._run_state.stop.set()
        self._run_state = _RunState()
        return self._run_state

    def _run_pairs(self, settings: Settings, run_state: _RunState) -> None:
        if self._file_cache:
            self._file_cache.clear()
        try:
            for event in self._engine.run(
                self._iter_pairs(run_state), settings, run_state.stop, run_state.pause
            ):
                self._send(event)
        except Exception as error:
            self._send(ErrorReply(format_error(error), isinstance(error, InputError)))
        self._send(RoundEnded())

    def _set_warm_workers(self, settings: Settings | None, run_state: _RunState) -> None:
        self._has_warm_workers = settings is not None
        self._engine.warm_workers(settings, run_state.stop) if settings else self._engine.release_workers()

    def _iter_pairs(self, run_state: _RunState) -> Iterator[Pair]:
        while not run_state.stop.is_set():
            try:
                offer = run_state.offers.get(timeout=POLL_INTERVAL_S)
            except queue.Empty:
                continue
            if offer is None:
                return
            self._send(JobAccepted())
            while self._file_cache and not self._file_cache.wait_for_files(offer, POLL_INTERVAL_S):
                if run_state.stop.is_set():
                    raise StoppedError
            yield self._file_cache.install_files(offer) if self._file_cache else offer.pair
        raise StoppedError

    def _send(self, reply: Reply) -> None:
        line = client_messages.encode_reply(reply)
        try:
            with self._send_lock:
                self._output.write(self._file_cache.restore_client_paths(line) if self._file_cache else line)
                self._output.flush()
        except OSError:
            self.shutdown_requested.set()
