"""Kills a process group when the application exits."""

import fcntl
import os
import select
import signal


def kill_on_parent_exit(descriptor: int) -> None:
    """Make the OS kill this process group when the other end of the pipe `descriptor` closes.

    Only the application holds that end, so this works even if it receives SIGKILL or this process hangs. A
    parent-death signal would track the thread that started this process, and would not reach its children.
    """
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)
    poller = select.poll()
    poller.register(descriptor)
    if poller.poll(0):  # the pipe closed before the signal was configured
        os._exit(1)
