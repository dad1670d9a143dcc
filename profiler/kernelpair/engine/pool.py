"""Holds the workers of one device between jobs, and computes how many may run."""

import os
from contextlib import suppress
from pathlib import Path

from kernelpair.engine.fork_server import ForkServer
from kernelpair.engine.process import Worker
from kernelpair.protocol.worker_messages import EnterIdle

MAX_WORKER_COUNT = 16
HOST_BYTES_PER_WORKER = 4 * 2**30
GPU_BYTES_PER_WORKER = 4 * 2**30
_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


def count_cores() -> int:
    count = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # applies a container's CPU quota, if any
        quota, period = map(int, (_CGROUP_DIRECTORY / "cpu.max").read_text().split())
        count = min(count, max(1, quota // period))
    return count


def get_host_worker_limit() -> int:
    """Return the number of workers that the host's cores and memory support."""
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory_bytes = min(memory_bytes, int((_CGROUP_DIRECTORY / "memory.max").read_text()))
    return max(1, min(count_cores(), memory_bytes // HOST_BYTES_PER_WORKER))


def compute_pool_size(device_count: int, free_gpu_bytes: float | None) -> int:
    """Return the maximum number of workers for each of `device_count` devices."""
    size = get_host_worker_limit() // device_count
    if free_gpu_bytes is not None:
        size = min(size, MAX_WORKER_COUNT, int(free_gpu_bytes // GPU_BYTES_PER_WORKER))
    return max(1, size)


class WorkerPool:
    """Keeps retired workers until the caller kills them, since destroying a CUDA context disturbs timing."""

    def __init__(self, server: ForkServer) -> None:
        self.idle_workers: list[Worker] = []
        self.retired_workers: list[Worker] = []
        self.should_stay_warm = False
        self._server = server

    def acquire_worker(self, *, needs_new_worker: bool) -> Worker:
        while self.idle_workers:
            worker = self.idle_workers.pop()
            if not needs_new_worker and worker.is_connected:
                return worker
            worker.kill()
            self.retired_workers.append(worker)
            if needs_new_worker:  # killing one worker frees enough memory for the new one
                break
        return Worker(self._server)

    def release_worker(self, worker: Worker, *, is_reusable: bool) -> None:
        (self.idle_workers if is_reusable else self.retired_workers).append(worker)

    def kill_retired_workers(self) -> None:
        for worker in self.retired_workers:
            worker.kill()

    def reap_killed_workers(self) -> None:
        """Block until the killed workers have exited and their GPU memory is free."""
        for worker in [worker for worker in self.retired_workers if worker.is_killed]:
            worker.wait()
            self.retired_workers.remove(worker)

    def kill_all_workers(self) -> None:
        self.retired_workers += self.idle_workers
        self.idle_workers = []
        self.kill_retired_workers()

    def notify_idle(self) -> None:
        self.kill_retired_workers()
        for worker in self.idle_workers:
            worker.notify_idle(EnterIdle(self.should_stay_warm))
