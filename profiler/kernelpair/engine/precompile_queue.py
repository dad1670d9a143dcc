"""The queue of pending pairs, which workers without a GPU precompile into Triton's cache."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kernelpair.engine.isolation import can_share_worker
from kernelpair.engine.job import Job, ResultFactory
from kernelpair.engine.pool import WorkerPool
from kernelpair.model.device import Device
from kernelpair.model.pair import Pair

PRECOMPILE_TIMEOUT_S = 20.0
QUEUED_PAIRS_PER_WORKER = 3
"""The number of pairs that are read in advance for each compile worker."""


@dataclass(eq=False)
class QueuedPair:
    index: int
    pair: Pair
    compile_job: Job | None = None

    @property
    def is_ready(self) -> bool:
        return self.compile_job is None or self.compile_job.has_outcome

    def get_compile_time_s(self, device: Device) -> float:
        job = self.compile_job
        return job.compile_time_s if job and job.result.device.model == device.model else 0


class PrecompileQueue:
    """Precompiles queued pairs, as an optimization only.

    A pair that fails here is compiled again when it runs, and gets its verdict then.
    """

    def __init__(
        self,
        pairs: Iterable[Pair],
        pool: WorkerPool,
        target: Device,
        create_result: ResultFactory,
        worker_count: int,
    ) -> None:
        self.jobs: list[Job] = []
        self._unread_pairs, self._queued_pairs = enumerate(pairs), deque[QueuedPair]()
        self._pool, self._target = pool, target
        self._create_result, self._worker_count = create_result, worker_count
        self._is_suspended = False

    @property
    def has_pairs(self) -> bool:
        return bool(self._queued_pairs) or self._enqueue_next_pair() is not None

    def pop_pair(self) -> QueuedPair:
        """Remove and return the first pair that is ready, or else the oldest. Requires `has_pairs`."""
        selected_pair = next(
            (queued for queued in self._queued_pairs if queued.is_ready), self._queued_pairs[0]
        )
        self._queued_pairs.remove(selected_pair)
        return selected_pair

    def advance(self) -> bool:
        """Enqueue at most one pair, which takes milliseconds, and return whether one was enqueued."""
        for job in [job for job in self.jobs if job.is_done]:
            self.jobs.remove(job)
            job.set_suspended(False)
            self._pool.release_worker(job.worker, is_reusable=job.is_reusable)
        self._pool.kill_retired_workers()
        if (
            self._is_suspended
            or len(self.jobs) >= self._worker_count
            or len(self._queued_pairs) >= QUEUED_PAIRS_PER_WORKER * self._worker_count
        ):
            return False
        if (queued_pair := self._enqueue_next_pair()) is None:
            return False
        result = self._create_result(queued_pair.pair, self._target)
        if can_share_worker(result) and "triton" in queued_pair.pair.kernel.source.text:
            self._pool.reap_killed_workers()
            result = replace(result, settings=replace(result.settings, timeout_s=PRECOMPILE_TIMEOUT_S))
            queued_pair.compile_job = Job(
                queued_pair.index,
                result,
                self._pool.acquire_worker(needs_new_worker=False),
                1,
                compile_only=True,
            )
            self.jobs.append(queued_pair.compile_job)
        return True

    def set_suspended(self, is_suspended: bool) -> None:
        self._is_suspended = is_suspended
        for job in self.jobs:
            job.set_suspended(is_suspended)

    def close(self) -> None:
        for job in self.jobs:
            self._pool.release_worker(job.worker, is_reusable=False)
        self._pool.notify_idle()

    def _enqueue_next_pair(self) -> QueuedPair | None:
        if (item := next(self._unread_pairs, None)) is None:
            return None
        self._queued_pairs.append(QueuedPair(*item))
        return self._queued_pairs[-1]
