"""Writes the files in `f04b50f/`. Run it there, with that commit's app, profiler, resources and tests on PYTHONPATH.

Files are named through /proc/self/cwd, so the stored absolute paths are valid in any copy of the directory.
"""

import gzip
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

from kernelpair.api import runs, write_report
from kernelpair.examples import RECORDING
from kernelpair.formats.discover import discover
from kernelpair.formats.found import entry_of
from kernelpair.model.events import Finished
from kernelpair.model.place import Place
from kernelpair.model.result import Result
from kernelpair.model.setup import Setup
from kernelpair.store import answers, history
from kernelpair.store.report import read_report
from kernelpair.store.run import begun
from support import kernel_text, module_text, pair_text, wait_until

ROOT = Path("/proc/self/cwd")
MODIFIED_AT_S = 1_700_000_000
COMMAND = [sys.executable, "-m", "kernelpair.cli"]
counter = itertools.count(2)


def create_value(annotation, ancestors=()):
    """Return a value of type `annotation` in which every field is set, and no two numbers or strings are equal."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if is_dataclass(annotation):
        hints, ancestors = get_type_hints(annotation), (*ancestors, annotation)
        return annotation(**{each.name: create_value(hints[each.name], ancestors) for each in fields(annotation)})
    if origin in (Union, UnionType):
        return None if ancestors.count(parts[0]) > 1 else create_value(parts[0], ancestors)
    if origin is dict:
        return {create_value(parts[0], ancestors): create_value(parts[1], ancestors)}
    if origin is tuple:
        return tuple(create_value(part, ancestors) for part in parts if part is not Ellipsis)
    if issubclass(annotation, Enum):
        return list(annotation)[-1]
    number = next(counter)
    return {bool: True, int: number, float: number + 0.5, str: f"text{number}"}[annotation]


def run_command(*arguments):
    subprocess.run([*COMMAND, *map(str, arguments)], check=False)


def store_results(results):
    with begun([entry_of(result.pair) for result in results], results[0].settings) as run:
        list(run.record(Finished(index, result) for index, result in enumerate(results)))


def main(home):
    os.environ["KERNELPAIR_HOME"] = home
    blocks = "import os, time\nwhile os.environ.get('BLOCK_LAST_ROWS'):\n    time.sleep(1)\n"
    kernels = [kernel_text("", f"return {each}") for each in ("x + x", "x * x", "2 * x", "x + x", "x", "x * 2")]
    rows = [
        {"uuid": index, "python_code": module_text(), "triton_code": (blocks if index > 2 else "") + kernel}
        for index, kernel in enumerate(kernels)
    ]
    sources = {
        "pair.py": pair_text(),
        "wrong.py": pair_text("2 * tl.abs(x)"),
        "rows.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
    }
    for name, text in sources.items():
        Path(name).write_text(text)
        os.utime(name, (MODIFIED_AT_S, MODIFIED_AT_S))

    pair, on_cpu = ROOT / "pair.py", ("--device", "cpu")
    run_command("run", pair, *on_cpu)
    run_command("history", pair, "--pin", 1)
    run_command("sweep", pair, *on_cpu)
    run_command("tune", pair, *on_cpu, "--try", "BLOCK=128,512", "--try", "num_warps=4")
    for name, options in (("plain", ()), ("api", ("--dtype", "float16"))):
        run_command("run", ROOT / "wrong.py", *on_cpu, *options, "--no-inspect")
        run_command("export", runs()[0].id, "--scripts", f"{home}/{name}")
        shutil.copy(next(Path(home, name).iterdir()), f"reproducer_{name}.py")
    batch = subprocess.Popen([*COMMAND, "run", ROOT / "rows.jsonl", *on_cpu], env=os.environ | {"BLOCK_LAST_ROWS": "1"})
    wait_until(lambda: runs()[0].progress == "3 of 6")
    batch.send_signal(signal.SIGINT)
    batch.wait()

    store_results(read_report(RECORDING)[:2])
    store_results([create_value(Result)])
    write_report([result for run in runs()[::-1] for result in history.results_of(run.id)], f"{home}/report.json")
    answers.remember_setup(replace(discover([pair]).entries[0], setup=Setup(dtype="float16", rtol="0.01")))
    answers.remember_columns(ROOT / "rows.jsonl", ("python_code", "triton_code"))
    answers.remember_place(Place("python3", "gpu-box"))
    shutil.copy(f"{home}/answers.json", "answers.json")
    for name in ("history.sqlite", "report.json"):
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(home, name).read_bytes(), mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(directory)
