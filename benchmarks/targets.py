"""Tracks the targets that a benchmark misses."""

import os
import sys
import tempfile
from pathlib import Path

misses = []
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed kernelpair has its bytecode


def check_target(is_met, target_name):
    """Record `target_name` as missed unless `is_met`. Return the marker to print after the measurement."""
    if not is_met:
        misses.append(target_name)
    return "" if is_met else "  MISSED"


def report_missed_targets():
    """Print the missed targets and return the exit status."""
    print(f"Missed: {', '.join(misses)}" if misses else "All targets met.")
    return bool(misses)


def select_parts(*parts):
    """Return the `parts` that the command line names, or else all. Exit if it names an unknown one."""
    parts_by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - parts_by_name.keys():
        sys.exit(f"Unknown part {min(unknown)}: choose from {', '.join(parts_by_name)}.")
    return [parts_by_name[name] for name in sys.argv[1:]] or parts


def run_parts(*parts):
    """Run the `parts` named on the command line, or else all, each with an empty KERNELPAIR_HOME."""
    sys.stdout.reconfigure(line_buffering=True)
    for part in select_parts(*parts):
        with tempfile.TemporaryDirectory() as temporary_directory:
            os.environ["KERNELPAIR_HOME"] = temporary_directory
            part(Path(temporary_directory))
    sys.exit(report_missed_targets())
