"""A pool of forked workers that survives a task's crash or timeout.

The parent must not have initialized CUDA, or no forked worker can use it.
"""

import multiprocessing
import os
import time
from dataclasses import dataclass
from multiprocessing.connection import wait


@dataclass(frozen=True)
class TaskFailure:
    reason: str


def describe_error(error):
    """Return the type and message of the root cause of `error`, on one line."""
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def serve_tasks(function, connection, parent_connection):
    parent_connection.close()  # so that `recv` raises if the parent exits
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the compiler dumps its IR for each invalid mutant
    while True:
        task = connection.recv()
        try:
            result = function(task)
        except Exception as error:
            result = TaskFailure(describe_error(error))
        connection.send(result)


class Worker:
    def __init__(self, function):
        context = multiprocessing.get_context("fork")
        self.connection, child_connection = context.Pipe()
        self.process = context.Process(target=serve_tasks, args=(function, child_connection, self.connection))
        self.process.start()
        child_connection.close()

    def submit_task(self, task, timeout_s):
        self.task, self.deadline = task, time.monotonic() + timeout_s
        self.connection.send(task)

    def receive_result(self):
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return TaskFailure(f"the worker exited with status {self.process.exitcode}")


def run_tasks(function, tasks, worker_count, timeout_s, reuse_workers):
    """Yield (task, result or TaskFailure) in order of completion. `tasks` is consumed as workers become idle.

    A worker is replaced after a failure, because an illegal address invalidates its CUDA context, and after
    every task unless `reuse_workers` is set.
    """
    tasks, busy, idle = iter(tasks), [], []
    try:
        while True:
            while len(busy) < worker_count and (task := next(tasks, None)) is not None:
                busy.append(idle.pop() if idle else Worker(function))
                busy[-1].submit_task(task, timeout_s)
            if not busy:
                return
            ready = wait([worker.connection for worker in busy], timeout=1)
            for worker in list(busy):
                if worker.connection in ready:
                    result = worker.receive_result()
                elif time.monotonic() > worker.deadline:
                    result = TaskFailure(f"timeout after {timeout_s} s")
                else:
                    continue
                busy.remove(worker)
                if reuse_workers and not isinstance(result, TaskFailure):
                    idle.append(worker)
                else:
                    worker.process.kill()
                    worker.connection.close()
                yield worker.task, result
    finally:
        for worker in busy + idle:
            worker.process.kill()
        for worker in busy + idle:
            worker.process.join()
