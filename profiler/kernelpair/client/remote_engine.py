"""Implements the interface of `Engine` for remote hosts, and maintains the connections to them."""

import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from time import monotonic

from kernelpair.client.connection import Connection, Inbox
from kernelpair.client.dispatcher import Dispatcher, EngineState
from kernelpair.client.transports.connectors import create_connector
from kernelpair.client.transports.pipes import Disconnect
from kernelpair.client.validation import InvalidResponseError
from kernelpair.model.device import Environment
from kernelpair.model.errors import InputError, SetupError, StoppedError
from kernelpair.model.events import Event, Finished, Started, Updated
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.pair import Pair
from kernelpair.model.settings import POLL_INTERVAL_S, Settings, check_settings
from kernelpair.protocol.client_messages import (
    ErrorReply,
    FileRequest,
    JobAccepted,
    Reply,
    RoundEnded,
    SetStandby,
    Stop,
)

RECONNECT_DELAYS_S = (0, 2, 5, 10, 20)
"""The delay after each consecutive disconnect of the last engine. A finished job resets the sequence."""
CAPACITY_POLL_INTERVAL_S = 10


class RemoteEngine:
    def __init__(self, host: ExecutionHost) -> None:
        self._host, self._connector = host, create_connector(host)
        self._inbox: Inbox = queue.SimpleQueue()
        self._engines: dict[Connection, EngineState] = {}
        self._has_connected = self._has_warm_workers = False
        self._disconnect_count, self._next_connect_time_s = 0, 0.0

    def close(self) -> None:
        self._close_connections()
        self._connector.close()

    def get_environment(self, stop: threading.Event | None = None) -> Environment:
        """Return the host's environment. For a cluster, return that of the first engine that is ready."""
        self._reset_connection_state()
        while not self._ready_engines:
            if stop and stop.is_set():
                raise StoppedError
            self._poll_event(None)
        assert self._ready_engines[0].environment
        return self._ready_engines[0].environment

    def run(
        self,
        pairs: Iterable[Pair],
        settings: Settings,
        stop: threading.Event | None = None,
        pause: threading.Event | None = None,
    ) -> Generator[Event, None, None]:
        check_settings(settings)
        self._reset_connection_state()
        dispatcher = Dispatcher(pairs, settings, needs_file_transfer=self._connector.needs_file_transfer)
        try:
            while not (dispatcher.is_done or (stop and stop.is_set())):
                for engine in self._ready_engines:
                    dispatcher.send_jobs(engine, len(self._engines), is_paused=bool(pause and pause.is_set()))
                if event := self._poll_event(dispatcher):
                    yield event
        finally:
            for connection in dispatcher.remote_runs:
                connection.send(Stop())

    def warm_workers(self, settings: Settings, stop: threading.Event) -> None:
        self._has_warm_workers = True
        for engine in self._ready_engines[:1]:
            engine.connection.send(SetStandby(settings))

    def release_workers(self) -> None:
        for connection in self._engines if self._has_warm_workers else ():
            connection.send(SetStandby(None))
        self._has_warm_workers = False

    @property
    def _ready_engines(self) -> list[EngineState]:
        return [engine for engine in self._engines.values() if engine.environment]

    def _reset_connection_state(self) -> None:
        """Drain the inbox and ignore errors, so that a connection that dropped while idle is reopened."""
        while not self._inbox.empty():
            with suppress(SetupError, InputError):
                self._handle_message(None, *self._inbox.get())
        self._has_connected = bool(self._ready_engines)
        self._disconnect_count, self._next_connect_time_s = 0, 0

    def _poll_event(self, dispatcher: Dispatcher | None) -> Event | None:
        if monotonic() >= self._next_connect_time_s:
            self._next_connect_time_s = monotonic() + CAPACITY_POLL_INTERVAL_S
            for _ in range(self._connector.get_engine_capacity() - len(self._engines)):
                connection = Connection(self._host, self._connector, self._inbox)
                self._engines[connection] = EngineState(connection)
        try:
            connection, message = self._inbox.get(timeout=POLL_INTERVAL_S)
        except queue.Empty:
            return None
        return self._handle_message(dispatcher, connection, message)

    def _handle_message(
        self, dispatcher: Dispatcher | None, connection: Connection, message: Reply | Disconnect
    ) -> Event | None:
        if (engine := self._engines.get(connection)) is None:
            return None
        active_dispatcher = (
            dispatcher
            if dispatcher and connection in dispatcher.remote_runs and engine.open_run_count == 1
            else None
        )
        try:
            match message:
                case Disconnect():
                    del self._engines[connection]
                    if dispatcher:
                        dispatcher.end_remote_run(connection, was_lost=True)
                    self._handle_disconnect(message)
                case ErrorReply(text, is_input_error) if active_dispatcher or not engine.environment:
                    if not (is_input_error and engine.environment):
                        self._close_connections()
                    raise (InputError if is_input_error else SetupError)(f"On {self._host}: {text}")
                case Environment():
                    engine.environment, self._has_connected = message, True
                case FileRequest(digest):
                    if digest not in engine.files:
                        raise InvalidResponseError
                    connection.send_stream(engine.files[digest].iter_chunks())
                case RoundEnded():
                    engine.open_run_count -= 1
                    if active_dispatcher:
                        active_dispatcher.end_remote_run(connection, was_lost=False)
                case JobAccepted() if active_dispatcher:
                    active_dispatcher.remote_runs[connection].accepted_count += 1
                case Started() | Updated() | Finished() if active_dispatcher:
                    if isinstance(message, Finished):
                        self._disconnect_count = 0
                    return active_dispatcher.process_event(connection, message)
        except InvalidResponseError:
            self._close_connections()
            raise SetupError(f"Invalid response from {self._host}: a message failed validation.") from None
        return None

    def _handle_disconnect(self, disconnect: Disconnect) -> None:
        if self._ready_engines and not disconnect.is_permanent:
            return  # the other engines continue, and the next capacity poll replaces this one
        if (
            disconnect.is_permanent
            or not (self._has_connected or self._engines)
            or self._disconnect_count >= len(RECONNECT_DELAYS_S)
        ):
            self._close_connections()
            resume_hint = (
                " The results so far are saved, and the run can be resumed."
                if self._disconnect_count > 0
                else ""
            )
            raise SetupError(disconnect.reason + resume_hint)
        if not self._engines:
            self._next_connect_time_s = monotonic() + RECONNECT_DELAYS_S[self._disconnect_count]
            self._disconnect_count += 1

    def _close_connections(self) -> None:
        while self._engines:
            self._engines.popitem()[0].close()
