"""Gives each pair's C++ extensions a separate build directory."""

import fcntl
import hashlib
import os
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import cpp_extension

from kernelpair.model.device import Device
from kernelpair.model.pair import Pair
from kernelpair.model.paths import get_cache_directory


@contextmanager
def intercept_builds(before_build: Callable[[], None]) -> Iterator[None]:
    """Call `before_build` before each build of a C++ extension, however the pair's code reaches it."""

    def wrap(build: Callable[..., Any]) -> Callable[..., Any]:
        def prepare_and_build(*args: Any, **kwargs: Any) -> Any:
            before_build()
            if "verbose" in kwargs:  # a verbose build prints its errors, and raises without them
                kwargs["verbose"] = False
            return build(*args, **kwargs)

        return prepare_and_build

    with patch.multiple(
        cpp_extension, load=wrap(cpp_extension.load), load_inline=wrap(cpp_extension.load_inline)
    ):
        yield


def select_build_directory(pair: Pair, device: Device, *, is_watched: bool) -> None:
    """Lock a build directory for `pair` and set `TORCH_EXTENSIONS_DIR` to it.

    Generated pairs reuse extension names, so torch's default of one directory per name would mix builds.
    """
    # ninja is installed with kernelpair, in a virtual environment that may not be activated.
    os.environ["PATH"] = os.pathsep.join((os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")))
    # A watched pair keeps its directory across edits, so ninja rebuilds only what has changed.
    texts = [source.path if is_watched else source.text for source in pair.all_sources]
    key = hashlib.sha256(repr((texts, torch.__version__, device.model.architecture)).encode()).hexdigest()
    # The lock is held until this process exits. An identical pair in the same run uses the next directory.
    for attempt in range(1000):
        directory = get_cache_directory() / "extensions" / f"{key[:24]}-{attempt}"
        directory.mkdir(parents=True, exist_ok=True)
        try:
            fcntl.flock(os.open(directory, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        # An interrupted build leaves its lock file, on which torch would wait indefinitely.
        for stale_lock in directory.glob("*/lock"):
            stale_lock.unlink()
        os.environ["TORCH_EXTENSIONS_DIR"] = str(directory)
        return
