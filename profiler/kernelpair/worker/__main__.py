"""Starts the fork server: `python -P -m kernelpair.worker CONTROL_FD PARENT_PIPE_FD`."""

import socket
import sys

from kernelpair.worker import parent_monitor

if __name__ == "__main__":
    control_fd, parent_pipe_fd = map(int, sys.argv[1:])
    parent_monitor.kill_on_parent_exit(parent_pipe_fd)  # before the imports, which take seconds

    from kernelpair.worker.adapters.preload import preload

    preload()

    from kernelpair.worker.server import serve

    serve(socket.socket(fileno=control_fd), parent_pipe_fd)
