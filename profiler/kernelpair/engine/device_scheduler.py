"""Schedules the jobs of one device.

Pairs are loaded and checked concurrently. Once one is ready to be timed, no more are started. When enough are
ready, the other checks pause between two calls, and the ready pairs are timed sequentially on an otherwise
idle GPU. Timing does not wait for a pair that is in a long compilation.
"""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelpair.engine.fork_server import WORKER_MODULE
from kernelpair.engine.gpu_lock import GpuLock
from kernelpair.engine.isolation import can_share_worker
from kernelpair.engine.job import Job, ResultFactory, Retry
from kernelpair.engine.pool import WorkerPool, compute_pool_size, count_cores
from kernelpair.engine.precompile_queue import PrecompileQueue
from kernelpair.model.device import Device
from kernelpair.model.events import Event, Finished, Started
from kernelpair.model.result import Phase, Result, Update
from kernelpair.model.settings import POLL_INTERVAL_S
from kernelpair.nvml.sampler import Sampler, count_other_processes

MIN_READY_FRACTION = 0.6
"""The fraction of the running pairs that must be ready to be timed before the other checks pause."""


class DeviceScheduler:
    def __init__(
        self,
        device: Device,
        pool: WorkerPool,
        precompile_queue: PrecompileQueue,
        create_result: ResultFactory,
        device_count: int,
    ) -> None:
        self.jobs: list[Job] = []
        self._device, self._pool = device, pool
        self._precompile_queue, self._create_result = precompile_queue, create_result
        self._sampler = Sampler.open(device.uuid)
        used_bytes = self._sampler.read().memory_used_bytes if self._sampler else None
        self._max_job_count = compute_pool_size(
            device_count, device.memory_bytes and device.memory_bytes - (used_bytes or 0)
        )
        self._cpu_thread_count = max(1, count_cores() // (device_count * self._max_job_count))
        self._lock = GpuLock(device.uuid) if device.uuid else None
        self._last_sample_time_s = 0.0
        self._reported_jobs: set[Job] = set()
        self._pending_retries: deque[Retry] = deque()
        self._is_retrying = False

    @property
    def is_busy(self) -> bool:
        return bool(self.jobs or self._pending_retries)

    @property
    def _jobs_on_gpu(self) -> list[Job]:
        """The jobs that may use the GPU. A worker that was timed does not use it during cleanup."""
        return [
            job for job in self.jobs if not (job.is_off_gpu or (job.has_outcome and job.has_exclusive_gpu))
        ]

    @property
    def _is_timing(self) -> bool:
        return any(job.has_exclusive_gpu or job.phase is Phase.WAIT for job in self._jobs_on_gpu)

    def collect_results(self) -> list[Finished]:
        finished_events = []
        for job in list(self.jobs):
            if job.has_outcome and job not in self._reported_jobs:
                self._reported_jobs.add(job)
                if retry := job.get_retry():
                    self._pending_retries.append(retry)
                else:
                    finished_events.append(Finished(job.index, job.result))
            if job.is_done:
                self.jobs.remove(job)
                self._reported_jobs.remove(job)
                self._pool.release_worker(job.worker, is_reusable=job.is_reusable)
                if not (job.is_reusable or (job.has_exclusive_gpu and job.result.timing)):
                    job.worker.kill()  # it may have left work running
        return finished_events

    def grant_gpu(self) -> list[Event]:
        jobs = self._jobs_on_gpu
        if not jobs or any(job.has_outcome or job.phase is not Phase.WAIT for job in jobs):
            return []
        self._pool.reap_killed_workers()
        if self._lock and not self._lock.try_lock_exclusive():
            return []
        return [jobs[0].grant_gpu(), *self._detect_other_processes()]

    def resume_jobs(self) -> None:
        ready_count = sum(job.phase is Phase.WAIT for job in self._jobs_on_gpu)
        if ready_count >= MIN_READY_FRACTION * len(self.jobs):
            return
        if paused_jobs := [job for job in self.jobs if job.is_awaiting_resume]:
            lock = self._lock
            if lock is None or lock.is_shared or (not self._is_timing and lock.try_lock_shared()):
                for job in paused_jobs:
                    job.resume()

    def start_jobs(self, *, is_paused: bool) -> Iterator[Started]:
        if self._is_timing:
            return
        is_blocked_by_retry = self.jobs and (self._is_retrying or self._pending_retries)
        if is_blocked_by_retry or not (
            self._pending_retries or (not is_paused and self._precompile_queue.has_pairs)
        ):
            if not self.jobs:
                self._pool.notify_idle()
            if self._lock and not (self._jobs_on_gpu or any(job.is_awaiting_resume for job in self.jobs)):
                self._lock.release_all()
            return
        if self._lock and not self._lock.try_lock_shared():
            if not self._jobs_on_gpu:
                self._lock.release()
            return
        self._pool.kill_retired_workers()
        self._is_retrying = bool(self._pending_retries)
        if self._is_retrying:
            yield self._start_retry(self._pending_retries.popleft())
            return
        while len(self.jobs) < self._max_job_count and self._precompile_queue.has_pairs:
            queued_pair = self._precompile_queue.pop_pair()
            result = self._create_result(queued_pair.pair, self._device)
            yield self._start_job(queued_pair.index, result, queued_pair.get_compile_time_s(self._device))

    def sample_gpu(self) -> Iterator[Event]:
        if self._sampler and time.monotonic() - self._last_sample_time_s >= POLL_INTERVAL_S:
            self._last_sample_time_s = time.monotonic()
            sample = self._sampler.read()
            for job in self.jobs:
                if not job.has_outcome:
                    yield from job.record_sample(sample)
            yield from self._detect_other_processes()

    def close(self) -> None:
        for job in self.jobs:
            self._pool.release_worker(job.worker, is_reusable=False)
        self._pool.notify_idle()
        if self._lock:
            self._lock.close()

    def _start_retry(self, retry: Retry) -> Started:
        if retry.needs_free_memory:
            self._pool.kill_all_workers()
        result = self._create_result(retry.pair, self._device)
        result = replace(result, settings=retry.settings)
        return self._start_job(
            retry.index, result.apply_update(Update(untimed_variant_note=retry.omission_note)), 0
        )

    def _start_job(self, index: int, result: Result, compile_time_s: float) -> Started:
        if (
            not (self.jobs or self._pool.idle_workers)
            or len(self._pool.retired_workers) >= self._max_job_count
        ):
            self._pool.reap_killed_workers()
        can_reuse_worker = can_share_worker(result) or result.settings.is_watched
        worker = self._pool.acquire_worker(needs_new_worker=self._is_retrying or not can_reuse_worker)
        job = Job(index, result, worker, self._cpu_thread_count, compile_time_s=compile_time_s)
        job.may_be_contaminated = not self._is_retrying and bool(
            worker.job_count > 1 or self._pool.idle_workers or self._pool.retired_workers
        )
        self.jobs.append(job)
        for running_job in self.jobs:
            running_job.has_shared_device = running_job.has_shared_device or len(self.jobs) > 1
        return Started(index, job.result)

    def _detect_other_processes(self) -> Iterator[Event]:
        for job in self.jobs:
            if self._sampler and job.has_exclusive_gpu and not job.has_outcome:
                workers = (
                    *self._pool.idle_workers,
                    *self._pool.retired_workers,
                    *(other_job.worker for other_job in self.jobs),
                )
                worker_pids = {worker.pid for worker in workers}
                # Exclude this process: a notebook that called `profile` may have a CUDA context, but is idle.
                gpu_pids = [pid for pid in self._sampler.list_process_ids() if pid != os.getpid()]
                worker_pids |= {pid for pid in gpu_pids if pid not in worker_pids and _is_worker_process(pid)}
                yield from job.record_other_processes(count_other_processes(gpu_pids, worker_pids))


def _is_worker_process(pid: int) -> bool:
    """Return whether `pid` is a worker of any kernelpair process. Such workers wait for the GPU lock."""
    with suppress(OSError):
        return WORKER_MODULE.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    return False
