"""The fork server. It imports what every worker needs and never initializes CUDA, which is not fork-safe."""

import faulthandler
import gc
import os
import resource
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

import torch

from kernelpair.protocol.worker_messages import (
    STACK_FILE,
    CleanupFinished,
    EnterIdle,
    Fork,
    Forked,
    Reap,
    Reaped,
    RunJob,
    decode_message,
    encode_message,
)
from kernelpair.worker import parent_monitor
from kernelpair.worker.adapters import cupti
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.environment import detect_environment
from kernelpair.worker.job import run_job
from kernelpair.worker.worker_context import WorkerContext

IDLE_TIMEOUT_S = 30


def serve(control: socket.socket, parent_pipe_fd: int) -> None:
    gc.freeze()  # otherwise each worker's first collection would copy every page of the heap
    control.send(encode_message(Forked(os.getpid())))
    while True:
        data, descriptors, _, _ = socket.recv_fds(control, 8192, 3)
        match decode_message(data) if data else None:
            case Fork(scratch_directory):
                pid = os.fork()
                if pid == 0:
                    control.close()
                    os.close(parent_pipe_fd)
                    _run_worker(scratch_directory, *descriptors)
                # The worker does this too. Both calls are needed for the group to exist before it is
                # signaled.
                os.setpgid(pid, pid)
                for descriptor in descriptors:
                    os.close(descriptor)
                control.send(encode_message(Forked(pid)))
            case Reap(pid):
                control.send(encode_message(Reaped(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))))
            case _:
                return


def _run_worker(scratch_directory: str, channel_fd: int, output_fd: int, parent_pipe_fd: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        parent_monitor.kill_on_parent_exit(parent_pipe_fd)
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        os.set_inheritable(channel_fd, False)
        os.chdir(scratch_directory)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        sys.argv, sys.dont_write_bytecode = sys.argv[:1], True
        with Path(STACK_FILE).open("w") as stack_file:
            faulthandler.enable(stack_file, all_threads=False)
            faulthandler.register(signal.SIGRTMIN, stack_file, all_threads=False)
            channel = EngineChannel(socket.socket(fileno=channel_fd))
            # A process forked by user code would keep the channel open and hide this worker's exit.
            os.register_at_fork(after_in_child=channel.close)
            request = channel.receive()
            if isinstance(request, RunJob):
                _serve_requests(request, channel)
            else:
                channel.send(detect_environment())
            channel.receive()  # the engine kills this process when that cannot disturb a measurement
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve_requests(request: RunJob, channel: EngineChannel) -> None:
    context = WorkerContext()
    while True:
        channel.send(run_job(request, channel, context))
        channel.send(cleared := CleanupFinished(context.clean_up(may_use_gpu=not channel.has_exclusive_gpu)))
        if cleared.contamination_reason:
            return
        while not isinstance(message := channel.receive(), RunJob):
            torch.cuda.empty_cache()
            if message == EnterIdle(keep_alive=True) and request.device.is_gpu:
                cupti.prepare()  # while the worker is idle
            # SIGALRM terminates the process.
            signal.alarm(0 if message == EnterIdle(keep_alive=True) else IDLE_TIMEOUT_S)
        signal.alarm(0)
        torch.cuda.empty_cache()
        channel.has_exclusive_gpu = False
        request = message
