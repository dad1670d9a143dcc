"""The directories that hold kernelpair's caches and preferences."""

import os
from pathlib import Path


def get_user_data_directory() -> Path:
    """Return the user's XDG data directory, which all applications share."""
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser().absolute()


def get_home_directory() -> Path:
    return (
        Path(os.environ.get("KERNELPAIR_HOME") or get_user_data_directory() / "kernelpair")
        .expanduser()
        .absolute()
    )


def get_cache_directory() -> Path:
    """Return the directory for files that can be regenerated."""
    return get_home_directory() / "cache"
