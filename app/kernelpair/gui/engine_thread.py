"""The background thread that runs workflows, so that the window never waits for one."""

import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QThread, Signal

from kernelpair.model.errors import InputError, SetupError, StoppedError, format_error
from kernelpair.model.events import Event
from kernelpair.model.execution_host import ExecutionHost

# The workflows are imported on this thread, so that they do not delay the window's first paint.
if TYPE_CHECKING:
    from kernelpair.client.client import Client
    from kernelpair.store.run import Run
    from kernelpair.workflows.run import RunContext
    from kernelpair.workflows.watch import Watch


@dataclass(frozen=True)
class _Request:
    workflow: Callable[["RunContext"], object]
    items: object
    stop: threading.Event = field(default_factory=threading.Event)


class EngineThread(QThread):
    """Runs submitted workflows in order. Between them it connects to `host`, and runs any watch."""

    connected = Signal(object, object)
    """Emitted with an `Environment` and its host."""
    connection_failed = Signal(object, str)
    recent_host_found = Signal(object)
    unfinished_run_found = Signal(object)
    run_started = Signal(object, object)
    """Emitted with a `Run` and its request's `items`, which are None for a workflow's later runs."""
    event_received = Signal(object, object)
    """Emitted with an event and its pair's stored result, or None until that is stored."""
    failed = Signal(str)
    run_ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # Qt reacquires the GIL for each row that it paints, and waits up to this interval each time.
        sys.setswitchinterval(0.0002)
        self.pause = threading.Event()
        self.host = ExecutionHost()
        self._watched: tuple[Watch, object] | None = None
        self._failed_hosts: set[ExecutionHost] = set()
        self._requests: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._request_stop, self._idle_stop = threading.Event(), threading.Event()

    def submit(self, workflow: Callable[["RunContext"], object], items: object) -> None:
        """Queue `workflow` with its own stop event, so that a late `stop` cannot affect the next request."""
        request = _Request(workflow, items)
        self._request_stop = request.stop
        self.pause.clear()
        self._requests.put(request)
        self._idle_stop.set()

    def set_watch(self, watch: "Watch | None", items: object = None) -> None:
        self._watched = (watch, items) if watch else None
        self._idle_stop.set()

    def restart_idle_work(self, *, retries_host: bool = False) -> None:
        """Look for an unfinished run and connect again. A failed host is skipped unless `retries_host`."""
        if retries_host:
            self._failed_hosts.discard(self.host)
        self._idle_stop.set()

    def stop(self) -> None:
        self._request_stop.set()
        if watched := self._watched:
            watched[0].cancel_pending_pairs()
            self._idle_stop.set()

    def shutdown(self) -> None:
        self._request_stop.set()
        self._requests.put(None)
        self._idle_stop.set()
        self.wait()

    def run(self) -> None:
        from kernelpair.client.client import Client
        from kernelpair.store.saved_options import read_saved_options

        with suppress(InputError):  # The error is reported when a file is opened.
            for host in read_saved_options().recent_hosts:
                if host != self.host:
                    self.recent_host_found.emit(host)
        with Client() as client:
            while True:
                self._idle_stop.clear()
                if self._requests.empty():
                    self._run_idle_work(client)
                elif request := self._requests.get():
                    self._run_request(client, request)
                else:
                    return

    def _run_request(self, client: "Client", request: _Request) -> None:
        from kernelpair.workflows.run import RunContext

        items = iter([request.items])

        def forward_events(run: "Run", events: Iterator[Event]) -> None:
            self._forward_events(client, request.stop, next(items, None), run, events)

        with self._report_errors():
            request.workflow(RunContext(client, forward_events, request.stop, self.pause))
        self.run_ended.emit()

    def _run_idle_work(self, client: "Client") -> None:
        from kernelpair.store.history import find_latest_unfinished_run

        stop, (watch, items) = self._idle_stop, self._watched or (None, None)
        with self._report_errors():
            self.unfinished_run_found.emit(find_latest_unfinished_run())
            if watch is None:
                client.release_workers()
            if self.host not in self._failed_hosts and not (watch and watch.has_pending_pairs):
                with suppress(SetupError):  # `_connect` has already reported the error.
                    self._connect(client, self.host, stop)
                    if watch:
                        client.warm_workers(watch.settings, watch.create_interruption(stop))
        while watch and not stop.is_set():
            with self._report_errors(on_error=watch.cancel_pending_pairs):
                self._run_watch(client, watch, items)
        stop.wait()

    def _run_watch(self, client: "Client", watch: "Watch", items: object) -> None:
        from kernelpair.workflows.run import RunContext

        forward_events = partial(self._forward_events, client, self._idle_stop, items)

        def forward_run(run: "Run", events: Iterator[Event]) -> None:
            try:
                forward_events(run, events)
            finally:
                self.run_ended.emit()

        deque(watch.run(RunContext(client, forward_run, self._idle_stop)), maxlen=0)

    def _forward_events(
        self, client: "Client", stop: threading.Event, items: object, run: "Run", events: Iterator[Event]
    ) -> None:
        self.run_started.emit(run, items)
        self._connect(client, run.settings.execution_host, stop)
        for event in events:
            self.event_received.emit(event, run.stored.get(event.job))

    def _connect(self, client: "Client", host: ExecutionHost, stop: threading.Event) -> None:
        from kernelpair.store.saved_options import save_recent_host

        try:
            environment = client.get_environment(host, stop)
        except SetupError as error:
            self._failed_hosts.add(host)
            self.connection_failed.emit(host, str(error))
            raise
        self._failed_hosts.discard(host)
        self.connected.emit(environment, host)
        if host:
            with suppress(InputError):
                save_recent_host(host)

    @contextmanager
    def _report_errors(self, on_error: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Emit `failed` for any exception except `StoppedError`, so that the window remains usable."""
        try:
            yield
        except StoppedError:
            pass
        except Exception as error:
            on_error()
            self.failed.emit(format_error(error))
