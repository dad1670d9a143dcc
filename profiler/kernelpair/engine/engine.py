"""The entry point of the engine, which owns the fork server and the worker pools."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from typing import Self

from kernelpair.engine.device_scheduler import DeviceScheduler
from kernelpair.engine.devices import choose_devices
from kernelpair.engine.event_loop import run_event_loop
from kernelpair.engine.fork_server import ForkServer, wait_until_readable
from kernelpair.engine.pool import WorkerPool, get_host_worker_limit
from kernelpair.engine.precompile_queue import PrecompileQueue
from kernelpair.engine.process import Worker
from kernelpair.engine.warmup import load_warmup_pair
from kernelpair.model.device import Device, Environment
from kernelpair.model.errors import SetupError, StoppedError
from kernelpair.model.events import Event
from kernelpair.model.pair import Pair
from kernelpair.model.result import Result
from kernelpair.model.settings import Settings, check_settings
from kernelpair.protocol.framing import ProtocolError
from kernelpair.protocol.worker_messages import DescribeEnvironment

WARM_WORKER_COUNT = 2


class Engine:
    """Not thread-safe, except that any thread may set the `stop` event of a call to interrupt it."""

    def __init__(self) -> None:
        self._server: ForkServer | None = None
        self._environment: Environment | None = None
        self._pools: dict[object, WorkerPool] = {}
        self._killed_workers: list[Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.kill_all_workers()
        if self._server is not None:
            self._server.close()
        self._server = None
        self._killed_workers.clear()
        self._pools.clear()

    def get_environment(self, stop: threading.Event | None = None) -> Environment:
        """Start the fork server and return the versions and GPUs that its workers see.

        Raise `StoppedError` if `stop` is set first.
        """
        stop = stop or threading.Event()
        server = self._ensure_server(stop)
        if self._environment is None:
            worker = Worker(server)
            try:
                self._environment = _query_environment(worker, stop)
            finally:
                worker.kill()
                self._killed_workers.append(worker)
        return self._environment

    def run(
        self,
        pairs: Iterable[Pair],
        settings: Settings,
        stop: threading.Event | None = None,
        pause: threading.Event | None = None,
    ) -> Generator[Event, None, None]:
        """Run `pairs`, reading each shortly before it starts. No pair starts while `pause` is set."""
        check_settings(settings)
        stop = stop or threading.Event()
        with suppress(StoppedError), ExitStack() as stack:
            environment = self.get_environment(stop)
            devices = choose_devices(settings, environment)

            def create_result(pair: Pair, device: Device) -> Result:
                now = datetime.now(UTC).isoformat(timespec="seconds")
                return Result(pair, device, environment.versions, settings, now)

            target = Device("cpu", devices[0].model)
            compile_pool, *pools = self._get_pools([target.model, *devices], self._ensure_server(stop))
            for pool in pools:
                pool.should_stay_warm = settings.is_watched
            precompile_queue = PrecompileQueue(
                pairs, compile_pool, target, create_result, self.count_compile_workers(devices[0])
            )
            stack.callback(precompile_queue.close)
            schedulers = [
                stack.enter_context(
                    closing(DeviceScheduler(device, pool, precompile_queue, create_result, len(devices)))
                )
                for device, pool in zip(devices, pools, strict=True)
            ]
            yield from run_event_loop(schedulers, precompile_queue, stop, pause or threading.Event())

    def warm_workers(self, settings: Settings, stop: threading.Event) -> None:
        """Warm up workers for a watched pair: one for its next run, and a spare in case of cancellation."""
        warmup_settings = Settings(settings.device, settings.target, is_watched=True).adjust_for_pair_count(1)
        deque(self.run([], warmup_settings, stop), maxlen=0)  # creates the device's pool
        for pool in [pool for pool in self._pools.values() if pool.should_stay_warm][:1]:
            for _ in range(WARM_WORKER_COUNT - sum(worker.is_connected for worker in pool.idle_workers)):
                # An empty pool forces a new worker for the warmup pair.
                warm_workers, pool.idle_workers = pool.idle_workers, []
                try:
                    deque(self.run([load_warmup_pair()], warmup_settings, stop), maxlen=0)
                finally:
                    pool.idle_workers += warm_workers

    def release_workers(self) -> None:
        for pool in self._pools.values():
            pool.should_stay_warm = False
            pool.notify_idle()

    @staticmethod
    def count_compile_workers(device: Device) -> int:
        """Return the number of precompile workers, reserving a core each for the timed worker and the engine.

        Without a GPU the number is 0, because all workers run checks.
        """
        return max(0, get_host_worker_limit() - 2) if device.is_gpu else 0

    def _get_pools(self, keys: list[object], server: ForkServer) -> list[WorkerPool]:
        """Return a pool for each of `keys`, reusing the previous run's warm pool for the same key."""
        for key in self._pools.keys() - keys:
            (unused_pool := self._pools.pop(key)).kill_all_workers()
            self._killed_workers += unused_pool.retired_workers
        pools = [self._pools.setdefault(key, WorkerPool(server)) for key in keys]
        pools[-1].retired_workers += self._killed_workers
        self._killed_workers = []
        return pools

    def _ensure_server(self, stop: threading.Event) -> ForkServer:
        if self._server is None or not self._server.is_alive:
            self.close()
            self._server = ForkServer()
        self._server.wait_until_ready(stop)
        return self._server


def _query_environment(worker: Worker, stop: threading.Event) -> Environment:
    worker.send(DescribeEnvironment())
    while not worker.is_at_eof:
        wait_until_readable(worker.channel, stop)
        try:
            for message in worker.receive():
                if isinstance(message, Environment):
                    return message
        except ProtocolError as error:
            raise SetupError(f"GPU detection failed: the worker's reply is invalid: {error}.") from error
    worker.drain_output()
    raise SetupError(f"GPU detection failed: {worker.log.strip().rpartition(chr(10))[2]}")
