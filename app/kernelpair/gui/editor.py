"""Opens a file at a line in the user's editor. The file name is never passed through a shell."""

import os
import shlex
import shutil
from pathlib import Path

from PySide6.QtCore import QProcess, QUrl
from PySide6.QtGui import QDesktopServices

from kernelpair.model.errors import InputError
from kernelpair.model.pair import Location

_GOTO_ARGS, _COLON_ARGS, _OPTION_ARGS = (
    ("--goto", "{file}:{line}"),
    ("{file}:{line}",),
    ("--line", "{line}", "{file}"),
)
_PLUS_ARGS = ("+{line}", "{file}")
_GUI_EDITOR_ARGS = {
    **dict.fromkeys(("code", "cursor", "codium", "code-insiders", "windsurf"), _GOTO_ARGS),
    **dict.fromkeys(("zed", "subl"), _COLON_ARGS),
    **dict.fromkeys(("pycharm", "idea", "kate"), _OPTION_ARGS),
    **dict.fromkeys(("gedit", "gvim", "emacsclient", "emacs"), _PLUS_ARGS),
}
_TERMINAL_EDITORS = ("vi", "vim", "nvim", "nano", "micro", "hx", "kak", "joe", "editor")
_TERMINAL_EMULATORS = ("x-terminal-emulator", "konsole", "alacritty", "xterm")


def open_in_editor(location: Location) -> None:
    if not (Path(location.path).is_absolute() and Path(location.path).is_file()):
        raise InputError("This source is not a file on disk. Use File > Save as Files to edit it.")
    if command := build_editor_command(location):
        is_started = shutil.which(command[0]) and QProcess.startDetached(command[0], command[1:])[0]
    else:
        is_started = location.path.endswith(".py") and QDesktopServices.openUrl(
            QUrl.fromLocalFile(location.path)
        )
    if not is_started:
        raise InputError(
            "Cannot start an editor. Set KERNELPAIR_EDITOR, for example to: code --goto {file}:{line}"
        )


def build_editor_command(location: Location) -> list[str]:
    """Return the argv that opens `location`, or an empty list if no editor is available.

    The first usable editor from the environment variables is preferred, then an installed GUI editor. A
    terminal editor is usable only if a terminal emulator is installed.
    """
    configured_commands = (os.environ.get(name, "") for name in ("KERNELPAIR_EDITOR", "VISUAL", "EDITOR"))
    for command in (*filter(None, configured_commands), *filter(shutil.which, _GUI_EDITOR_ARGS)):
        try:
            argv = shlex.split(command)
        except ValueError as error:
            raise InputError(f"Cannot parse the editor command {command!r}: {error}.") from error
        program = Path(argv[0]).name if argv else ""
        if "{file}" not in command:
            argv += _GUI_EDITOR_ARGS.get(program, _PLUS_ARGS)
        if program in _TERMINAL_EDITORS:
            if not (terminal := next(filter(shutil.which, _TERMINAL_EMULATORS), None)):
                continue
            argv = [terminal, "-e", *argv]
        if program:
            return [
                argument.replace("{line}", str(location.line)).replace("{file}", location.path)
                for argument in argv
            ]
    return []
