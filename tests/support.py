"""Builds small pairs, and runs them in real workers."""

import csv
import gzip
import json
import os
import random
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from textwrap import dedent, indent
from unittest.mock import patch

from kernelpair.engine.engine import Engine
from kernelpair.examples import RECORDING
from kernelpair.formats.discover import discover
from kernelpair.model.events import Finished, Started, Updated
from kernelpair.model.result import Update
from kernelpair.model.settings import Settings
from kernelpair.store.report import read_report

DATA = Path(__file__).parent / "data"
TRAPS = DATA / "traps"

IMPORTS = "import torch\nimport triton\nimport triton.language as tl\nfrom torch import nn\n"
ELEMENTWISE = """
@triton.jit
def elementwise(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)
    tl.store(y_ptr + i, {expression}, mask=i < n)

def launch(x):
    y = torch.empty_like(x)
    elementwise[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
    return y
"""


def _format_class(name, forward, init):
    init_body, body = (indent(dedent(text).strip(), " " * 8) for text in (init or "pass", forward))
    return (
        f"\nclass {name}(nn.Module):\n    def __init__(self):\n        super().__init__()\n{init_body}\n\n"
        f"    def forward(self, x):\n{body}\n"
    )


def format_reference_source(forward="return 2 * x", init="", inputs="[torch.rand(4, 100)]", name="Model"):
    return f"{IMPORTS}{_format_class(name, forward, init)}\ndef get_inputs():\n    return {inputs}\n"


def format_kernel_source(expression="2 * x", forward="return launch(x)", init="", name="ModelNew"):
    """Return the source of a kernel module. If `expression` is empty, it defines no Triton kernel."""
    triton_source = ELEMENTWISE.format(expression=expression) if expression else ""
    return f"{IMPORTS}{triton_source}{_format_class(name, forward, init)}"


def format_pair_source(*args, **kwargs):
    """Return the source of a reference that doubles its input and of a kernel built from the arguments."""
    return format_reference_source() + format_kernel_source(*args, **kwargs)


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [directory / name for name in files]


def run_entries(engine, entries, **settings):
    events = engine.run((entry.read() for entry in entries), Settings(**settings))
    results = {event.job: event.result for event in events if isinstance(event, Finished)}
    return [results[job] for job in range(len(entries))]


def run_paths(engine, paths, device="cpu", reference=None, setup=None, **settings):
    return run_entries(
        engine, discover(paths, reference, setup).select_runnable().entries, device=device, **settings
    )


def run_sources(engine, directory, texts, device="cpu", **settings):
    """Run each value of `texts` as a file with both implementations, and return the results by key."""
    paths = write_files(directory, {f"{name}.py": text for name, text in texts.items()})
    return {Path(result.pair.file).stem: result for result in run_paths(engine, paths, device, **settings)}


def get_verdict(result):
    return result.outcome.verdict


def find_failures(results):
    return {
        (result.pair.name, result.pair.row): result.outcome.reason
        for result in results
        if get_verdict(result) != "correct"
    }


def get_error_line(result):
    """Return the source line at the location of the outcome."""
    location = result.outcome.location
    source = next(source for source in result.pair.sources if source.path == location.path)
    return source.text.split("\n")[location.line - 1].strip()


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_s} s"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def format_hanging_pair(pid_file):
    """Return the source of a pair that starts a child process and never returns.

    It writes the pids of the worker, the child and the fork server to `pid_file`.
    """
    return format_pair_source(
        forward=f"""
        import os, pathlib, subprocess
        child = subprocess.Popen(["sleep", "600"])
        pathlib.Path("draft").write_text(f"{{os.getpid()}} {{child.pid}} {{os.getppid()}}")
        os.system("cp draft {pid_file}.part && mv {pid_file}.part {pid_file}")
        while True: pass
        """
    )


def read_pids(pid_file):
    wait_until(lambda: os.access(pid_file, os.R_OK))
    return [int(pid) for pid in pid_file.read_text().split()]


def decompress_data_file(name, directory, subdirectory="recordings"):
    """Decompress a data file into `directory`. By default it is one that `benchmarks` recorded on a GPU."""
    (path := directory / name).write_bytes(gzip.decompress((DATA / subdirectory / f"{name}.gz").read_bytes()))
    return path


def write_dataset(path, row_count, incorrect_interval=7):
    """Write `row_count` fast pairs. A row is incorrect if its index modulo `incorrect_interval` is 1."""
    kernels = [format_kernel_source("", f"return {expression}") for expression in ("x + x", "x * x")]
    with path.open("w") as file:
        for row in range(row_count):
            cells = {
                "python_code": format_reference_source(),
                "triton_code": kernels[row % incorrect_interval == 1],
            }
            file.write(json.dumps({"uuid": row, "name": f"Layer{row}", **cells}) + "\n")
    return path


def scale_gpu_times(result, factor, sides=("kernel",)):
    """Return `result` with the GPU times of `sides` multiplied by `factor`."""

    def scale_variant(variant):
        return replace(
            variant, gpu=replace(variant.gpu, times_us=tuple(t * factor for t in variant.gpu.times_us))
        )

    variants = tuple(
        scale_variant(variant) if variant.side in sides else variant for variant in result.timing.sides
    )
    return replace(result, timing=replace(result.timing, sides=variants))


@contextmanager
def replay_recording(omit_details=False):
    """Patch `Engine.run` to immediately yield results recorded on a GPU, with randomly scaled times."""
    recorded_results, rng = read_report(RECORDING), random.Random(0)
    if omit_details:
        recorded_results = [
            replace(result, kernels=(), samples=(), timing=None, memory=(), failure=None)
            for result in recorded_results
        ]

    def run(engine, pairs, settings, stop=None, pause=None):
        for job, pair in enumerate(pairs):
            if stop and stop.is_set():
                return
            result = replace(rng.choice(recorded_results), pair=pair, settings=settings)
            if result.timing:
                factor = rng.lognormvariate(0, 0.8)
                for variant in result.timing.sides:
                    result = scale_gpu_times(result, factor * rng.lognormvariate(0, 0.4), [variant.side])
            yield Started(job, replace(result, outcome=None, phases=()))
            yield from (Updated(job, Update(phase=phase)) for phase in result.phases)
            yield Finished(job, result)

    with patch.object(Engine, "run", run):
        yield
