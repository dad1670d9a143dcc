"""Checks whether a window can open, because Qt aborts the process instead of raising an error."""

import ctypes
import os
import sys

QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
}
"""Maps each system library that Qt needs to its Debian and Ubuntu package."""


def find_missing_packages() -> list[str]:
    missing = []
    for library, package in QT_LIBRARIES.items() if sys.platform == "linux" else ():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def find_desktop_problem() -> str | None:
    if sys.platform != "linux" or os.environ.get("QT_QPA_PLATFORM", "xcb") not in ("xcb", ""):
        return None
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display for the window. Use `kernelpair run PATH...` in the terminal."
    if packages := find_missing_packages():
        return f"Qt needs system libraries. On Debian or Ubuntu: sudo apt-get install {' '.join(packages)}"
    return None
