"""Runs KernelBench's evaluation on KernelBook rows. Its `src` directory must be on PYTHONPATH.

`python peer.py FILE...` evaluates each file in this process, and prints the durations in seconds as JSON.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path
from unittest.mock import MagicMock

# Shims for torch 2.5's Inductor output, followed by a row in KernelBench's format.
PAIR_TEMPLATE = """import sys, types, torch._inductor.runtime.triton_heuristics as _heuristics
def _grid(*sizes):
    sizes = [*reversed(sizes), None, None]
    blocks = ["XBLOCK", "YBLOCK", "ZBLOCK"]
    return lambda meta: tuple(1 if n is None else -(-n // meta.get(b, 1)) for n, b in zip(sizes, blocks))
_heuristics.grid = _grid
class _Config(dict):
    __getattr__ = dict.__getitem__
sys.modules["_paritybench_helpers"] = types.SimpleNamespace(_mock_config=_Config)
{triton_code}
_New, _reference = {entry_point}New, {{"__name__": "reference"}}
exec({python_code!r}, _reference)
_args, _kwargs = _reference["get_init_inputs"]()
get_inputs = _reference["get_inputs"]
def get_init_inputs(): return []
def Model(): return _reference["{entry_point}"](*_args, **_kwargs)
def ModelNew(): return _New(*_args, **_kwargs)
"""


def write_pair_files(dataset, directory):
    import pyarrow.parquet

    rows = pyarrow.parquet.read_table(dataset).to_pylist()
    files = [Path(directory, f"row{row['uuid']}.py") for row in rows]
    for file, row in zip(files, rows, strict=True):
        file.write_text(PAIR_TEMPLATE.format(**row))
    return files


def evaluate_in_one_process(files, cache=None):
    """Return each pair's duration in seconds and whether it passed. The default `cache` is empty."""
    with tempfile.TemporaryDirectory() as empty_cache:
        command, environment = (
            [sys.executable, __file__, *files],
            os.environ | {"TRITON_CACHE_DIR": str(cache or empty_cache)},
        )
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def time_in_new_process_s(file, cache=None):
    start_s = time.perf_counter()
    evaluate_in_one_process([file], cache)
    return time.perf_counter() - start_s


def evaluate_file(path):
    import kernelbench.eval  # noqa: F401  (imported before the timer starts)

    start_s, passed = time.perf_counter(), False
    with contextlib.suppress(Exception):
        passed = run_evaluation(path, num_perf_trials=100, measure_performance=True).correctness
    return time.perf_counter() - start_s, passed


def run_evaluation(path, **options):
    """Return KernelBench's result for the one-file pair at `path`, with the 5 trials that its scripts use."""
    from kernelbench.eval import eval_kernel_against_ref

    # It executes the reference as a string, which @triton.jit refuses.
    reference = f"import runpy; globals().update(runpy.run_path({str(path)!r}))"
    with contextlib.redirect_stdout(io.StringIO()):
        return eval_kernel_against_ref(
            reference, Path(path).read_text(), backend="triton", num_correct_trials=5, **options
        )


def stub_dependencies():
    """Replace the packages that KernelBench imports and its evaluation does not use."""

    class BaseModel:  # its result class only needs attributes
        def __init__(self, **fields):
            vars(self).update({"runtime_stats": {}, "metadata": {}, "correctness": False} | fields)

    sys.modules["pydantic"] = types.SimpleNamespace(BaseModel=BaseModel)
    sys.modules |= {name: MagicMock() for name in ("dotenv", "openai", "litellm")}


if __name__ == "__main__":
    stub_dependencies()
    print(f"\n{json.dumps(list(map(evaluate_file, sys.argv[1:])))}")
