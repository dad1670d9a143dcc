"""The `kernelpair launcher` command."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import click

from kernelpair.cli.terminal import escape_unprintable
from kernelpair.icons import DESKTOP_ENTRY, LOGO
from kernelpair.model.errors import SetupError
from kernelpair.model.paths import get_user_data_directory
from kernelpair.store.atomic import create_directory, open_atomic


@click.command()
@click.option("--remove", is_flag=True, help="Remove the launcher entry.")
def launcher(remove: bool) -> None:
    """Add kernelpair to the desktop launcher and "Open with"."""
    if sys.platform != "linux":
        raise SetupError("The desktop launcher is supported only on Linux.")
    entry = DESKTOP_ENTRY.read_text()
    command = f"Exec={_quote_path(sys.executable)} -P -m kernelpair.cli "
    applications_directory = get_user_data_directory() / "applications"
    files = {
        applications_directory / DESKTOP_ENTRY.name: entry.replace("Exec=kernelpair ", command),
        get_user_data_directory() / "icons/hicolor/scalable/apps" / LOGO.name: LOGO.read_text(),
    }
    mime_types = re.findall(r"\w+/[\w.-]+(?=;)", entry)
    defaults = {
        mime_type: _get_default_application(mime_type)
        or ("" if "parquet" in mime_type else _get_default_application("text/plain"))
        for mime_type in mime_types
    }
    for path, text in files.items():
        if remove:
            path.unlink(missing_ok=True)
        else:
            create_directory(path.parent)
            with open_atomic(path) as file:
                file.write(text)
        click.echo(escape_unprintable(f"{'Removed' if remove else 'Wrote'} {path}"))
    _run_if_installed("update-desktop-database", applications_directory)
    # If the user never chose a default application, kernelpair is now the default. Restore the old one.
    for mime_type, previous_default in defaults.items():
        if (
            previous_default not in ("", DESKTOP_ENTRY.name)
            and _get_default_application(mime_type) == DESKTOP_ENTRY.name
        ):
            _run_if_installed("xdg-mime", "default", previous_default, mime_type)


def _quote_path(path: str) -> str:
    """Quote `path` according to the Desktop Entry Specification, which unescapes twice."""
    escaped = re.sub(r'(["`$\\])', r"\\\1", path).replace("\\", "\\\\").replace("\n", "\\n")
    return f'"{escaped}"'.replace("%", "%%")


def _get_default_application(mime_type: str) -> str:
    return _run_if_installed("xdg-mime", "query", "default", mime_type)


def _run_if_installed(program: str, *arguments: str | Path) -> str:
    """Return the stdout of `program`, or "" if it is not installed and therefore unused by the desktop."""
    if not shutil.which(program):
        return ""
    return subprocess.run([program, *arguments], capture_output=True, text=True).stdout.strip()
