"""The single interface for running pairs, on a local or remote host."""

import threading
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Self

from kernelpair.engine.engine import Engine
from kernelpair.model.device import Environment
from kernelpair.model.events import Event
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.model.pair import Pair
from kernelpair.model.settings import Settings

if TYPE_CHECKING:
    from kernelpair.client.remote_engine import RemoteEngine


class Client:
    """Starts the engine of each host on first use, and keeps it until `close`.

    Use it from one thread at a time. To interrupt a call, set its `stop` event from any thread.
    """

    def __init__(self) -> None:
        self._engines: dict[ExecutionHost, Engine | RemoteEngine] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def get_environment(self, host: ExecutionHost, stop: threading.Event | None = None) -> Environment:
        """Return the versions and GPUs of `host`. Raise `StoppedError` if `stop` is set first."""
        return self._get_engine(host).get_environment(stop)

    def run(
        self,
        pairs: Iterable[Pair],
        settings: Settings,
        stop: threading.Event | None = None,
        pause: threading.Event | None = None,
    ) -> Generator[Event, None, None]:
        """Run `pairs` on the host that `settings` names. No pair starts while `pause` is set."""
        yield from self._get_engine(settings.execution_host).run(pairs, settings, stop, pause)

    def warm_workers(self, settings: Settings, stop: threading.Event) -> None:
        """Keep workers ready for the next run of a watched pair, until `release_workers`."""
        self._get_engine(settings.execution_host).warm_workers(settings, stop)

    def release_workers(self) -> None:
        for engine in self._engines.values():
            engine.release_workers()

    def _get_engine(self, host: ExecutionHost) -> "Engine | RemoteEngine":
        if host not in self._engines:
            host.validate()
            # A process can join only one Ray cluster.
            for previous_host in [
                connected_host for connected_host in self._engines if connected_host.ray and host.ray
            ]:
                self._engines.pop(previous_host).close()
            self._engines[host] = _create_remote_engine(host) if host else Engine()
        return self._engines[host]


def _create_remote_engine(host: ExecutionHost) -> "RemoteEngine":
    from kernelpair.client.remote_engine import RemoteEngine  # imported late, to start local runs sooner

    return RemoteEngine(host)
