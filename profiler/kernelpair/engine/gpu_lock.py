"""A per-GPU lock between the kernelpair processes of a host: shared for checks, exclusive for timing."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from kernelpair.model.errors import SetupError

LOCK_DIRECTORY = Path("/tmp")  # not TMPDIR, which differs between users


class GpuLock:
    """A non-blocking readers-writer lock. The operating system releases it when its holder exits."""

    def __init__(self, uuid: str) -> None:
        # A waiting process holds the turnstile, so that a busy process cannot starve it.
        self._gpu_fd, self._turnstile_fd = (
            _open_lock_directory(f"kernelpair-{uuid}.{name}") for name in ("gpu", "turnstile")
        )
        self._held_mode = fcntl.LOCK_UN

    @property
    def is_shared(self) -> bool:
        return self._held_mode == fcntl.LOCK_SH

    def try_lock_shared(self) -> bool:
        """Return whether new work may start. On failure, a shared lock is kept for the work in progress."""
        if self._held_mode == fcntl.LOCK_EX:
            self.release()
        return self._try_lock(fcntl.LOCK_SH)

    def try_lock_exclusive(self) -> bool:
        """Return whether the exclusive lock is held. The caller must have nothing running on the GPU."""
        if self.is_shared:
            self.release()
        return self._held_mode == fcntl.LOCK_EX or self._try_lock(fcntl.LOCK_EX)

    def release(self) -> None:
        fcntl.flock(self._gpu_fd, fcntl.LOCK_UN)
        self._held_mode = fcntl.LOCK_UN

    def release_all(self) -> None:
        """Release the GPU lock and the turnstile, so that this process is no longer waiting."""
        self.release()
        fcntl.flock(self._turnstile_fd, fcntl.LOCK_UN)

    def close(self) -> None:
        os.close(self._gpu_fd)
        os.close(self._turnstile_fd)

    def _try_lock(self, mode: int) -> bool:
        try:
            fcntl.flock(self._turnstile_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(self._gpu_fd, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        fcntl.flock(self._turnstile_fd, fcntl.LOCK_UN)
        self._held_mode = mode
        return True


def _open_lock_directory(name: str) -> int:
    """Open a directory to lock, since Linux forbids opening another user's file in /tmp with O_CREAT."""
    path = LOCK_DIRECTORY / name
    try:
        with suppress(FileExistsError):
            path.mkdir()
            path.chmod(0o755)
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError as error:
        raise SetupError(f"Cannot open the GPU lock {path}: {error.strerror}.") from error
