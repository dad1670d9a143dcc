"""Records the GPU activity of each call, with CUPTI or with CUDA events."""

from typing import Protocol

import torch

from kernelpair.analysis.trace import Activity, Call, split_calls
from kernelpair.worker.adapters import cupti
from kernelpair.worker.adapters.streams import stall_current_stream, synchronize
from kernelpair.worker.measure.flush import FLUSH_KERNEL_NAME, L2Flusher
from kernelpair.worker.measure.rounds import Runner, wait_for_completion


class Recorder(Protocol):
    def prepare(self, record_count: int) -> None:
        """Prepare for about `record_count` kernels and copies before the next `drain_calls`."""

    def record(self, runner: Runner, *, cold: bool) -> None: ...

    def drain_calls(self) -> list[Call] | None:
        """Return the calls recorded since the previous drain, or None if any record is missing."""


class CuptiRecorder:
    """Records calls with CUPTI, which must be attached."""

    def __init__(self, flush: L2Flusher) -> None:
        self._flush, self._call_count = flush, 0

    def prepare(self, record_count: int) -> None:
        """Launch empty kernels so that half of the records fall on the second page of CUPTI's buffer.

        A kernel measures 0.03 µs longer if its timestamps go to the far L2 partition. Which page is far
        differs between processes, but the first two pages always include one near and one far.
        """
        for _ in range(cupti.RECORDS_PER_PAGE - record_count // 2):
            stall_current_stream(0)

    def record(self, runner: Runner, *, cold: bool) -> None:
        self._flush(cold)
        # A kernel that is queued behind the flush measures 0.1 µs longer. Without synchronization, whether
        # that happens would depend on the variant's launch overhead.
        synchronize()
        runner.call()
        wait_for_completion()
        self._call_count += 1

    def drain_calls(self) -> list[Call] | None:
        activities, expected_count, self._call_count = cupti.drain_records(), self._call_count, 0
        calls = split_calls(activities or (), FLUSH_KERNEL_NAME)
        return calls if len(calls) == expected_count else None


class EventRecorder:
    """Records calls with CUDA events. The stream stalls until the call is queued, to hide launch overhead."""

    def __init__(self, flush: L2Flusher) -> None:
        self._flush = flush
        self._calls: list[Call] = []
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def prepare(self, record_count: int) -> None:
        pass

    def record(self, runner: Runner, *, cold: bool) -> None:
        self._flush(cold)
        stall_current_stream(min(20, 0.1 + 2000 * runner.estimate_s))
        self._start.record()
        runner.call()
        self._end.record()
        wait_for_completion()
        self._calls.append([Activity("", 0, 0, round(self._start.elapsed_time(self._end) * 1e6))])

    def drain_calls(self) -> list[Call]:
        calls, self._calls = self._calls, []
        return calls
