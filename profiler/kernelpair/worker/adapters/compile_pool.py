"""Compiles many configurations in parallel, into Triton's disk cache.

Much of Triton's compiler holds the GIL, so each compiler is a fork of this process. A fork never uses CUDA,
and unlike a thread it can be killed after a timeout.
"""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from typing import Any
from unittest.mock import patch

from triton.runtime.jit import JITFunction

from kernelpair.worker.adapters.compile_clock import compile_with_launcher

COMPILE_TIMEOUT_S = 30
Build = Callable[[], object]


class _BuildsCollected(BaseException):
    pass


def collect_builds(call: Callable[[], object], kernel_name: str, max_build_count: int) -> list[Build]:
    """Run `call` until it requests `max_build_count` builds of `kernel_name`, and return them uncompiled."""
    builds: list[Build] = []
    do_compile = JITFunction._do_compile

    def record_build(function: Any, /, *args: Any) -> Any:
        if function.__name__ != kernel_name:
            return do_compile(function, *args)
        builds.append(partial(compile_with_launcher, function, *args))
        if len(builds) >= max_build_count:
            raise _BuildsCollected
        return None

    with patch.object(JITFunction, "_do_compile", record_build), suppress(_BuildsCollected):
        call()
    return builds


def compile_in_parallel(jobs: Sequence[Sequence[Build]], process_count: int) -> Iterator[tuple[int, bool]]:
    """Yield the index of each job as it ends, and whether it ended without a timeout or a crash.

    Compile errors are ignored here. The kernel's launch raises them again, with their messages.
    """
    context = multiprocessing.get_context("fork")
    next_index = context.Value("i", 0)
    processes: dict[Any, Any] = {}
    active_indices: dict[Any, int] = {}

    def start_process() -> None:
        reader, writer = context.Pipe(duplex=False)
        processes[reader] = context.Process(target=_run_jobs, args=(jobs, next_index, writer), daemon=True)
        processes[reader].start()
        writer.close()

    try:
        for _ in range(min(process_count, len(jobs))):
            start_process()
        while processes:
            ready: list[Any] = wait(list(processes))
            for pipe in ready:
                try:
                    index = pipe.recv()
                except EOFError:
                    pipe.close()
                    processes.pop(pipe).join()
                    if pipe in active_indices:
                        yield active_indices.pop(pipe), False
                        start_process()
                    continue
                if active_indices.pop(pipe, None) is None:
                    active_indices[pipe] = index
                else:
                    yield index, True
    finally:
        for pipe, process in processes.items():
            pipe.close()
            process.kill()
            process.join()


def _run_jobs(jobs: Sequence[Sequence[Build]], next_index: Any, pipe: Any) -> None:
    """Run unclaimed jobs, sending the index of each to `pipe` before and after it."""
    while True:
        with next_index.get_lock():
            index, next_index.value = next_index.value, next_index.value + 1
        if index >= len(jobs):
            return
        pipe.send(index)
        signal.alarm(COMPILE_TIMEOUT_S)  # SIGALRM terminates the process
        for build in jobs[index]:
            with suppress(Exception):
                build()
        signal.alarm(0)
        pipe.send(index)
