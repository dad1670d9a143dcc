"""Times each CLI command and API function that needs no GPU, on small and large inputs.

`python commands.py [measure_cli] [measure_api]`. The history is filled with results recorded on a GPU.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from targets import check_target, run_parts

from kernelpair import api
from kernelpair.examples import EXAMPLES_DIRECTORY

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import replay_recording, write_dataset

ROW_COUNTS, REVISION_COUNT = (20, 2000), 300
PAIR = EXAMPLES_DIRECTORY / "tiny_add.py"
MAX_LATENCY_S = 0.3


def measure_median_s(action, repeat_count=1):
    times_s = []
    for _ in range(repeat_count):
        start_s = time.perf_counter()
        action()
        times_s.append(time.perf_counter() - start_s)
    return median(times_s)


def fill_history(directory):
    """Populate the history and return the dataset paths. Runs 1 and 2 are those of the datasets."""
    datasets = [write_dataset(directory / f"{row_count}.jsonl", row_count) for row_count in ROW_COUNTS]
    with replay_recording():
        for path in (*datasets, *[PAIR] * REVISION_COUNT):
            api.profile_all(path)
    return datasets


def measure_cli(directory):
    def run_cli(*arguments):
        command = [sys.executable, "-m", "kernelpair.cli", *map(str, arguments)]
        assert subprocess.run(command, cwd=directory, stdout=subprocess.DEVNULL).returncode in (0, 1), (
            arguments
        )

    datasets = fill_history(directory)
    for command_line in (["--help"], ["list", PAIR], ["history"], ["history", PAIR]):
        time_s = measure_median_s(partial(run_cli, *command_line), 9)
        name = " ".join(map(str, command_line)).replace(str(PAIR), "FILE")
        print(f"{name:34}{time_s:8.2f} s{check_target(time_s <= MAX_LATENCY_S, name)}")
    for command_line in (["doctor"], ["run", PAIR], ["compare", PAIR, PAIR], ["sweep", PAIR], ["tune", PAIR]):
        print(f"{command_line[0]:34}{measure_median_s(partial(run_cli, *command_line)):8.2f} s")
    print(f"{'Row count':34}{ROW_COUNTS[0]:8,}  {ROW_COUNTS[1]:8,}")
    exports = ("csv", "kernels", "samples", "findings", "trace", "ranking")
    for command_line in (
        "list {dataset}",
        "history {run}",
        *(f"export {{run}} --{export} out" for export in exports),
        "export {run} --verified out.jsonl",
        "export {run} --json {run}.json",
        "export {run}.json --csv out",
        "compare {run} {run}",
    ):
        command_lines = (
            command_line.format(run=run, dataset=path).split() for run, path in enumerate(datasets, 1)
        )
        print(
            f"{command_line:34}"
            + "".join(
                f"{measure_median_s(partial(run_cli, *arguments)):8.2f} s" for arguments in command_lines
            )
        )


def measure_api(directory):
    fill_history(directory)
    for name, action in {
        "profile, first call": partial(api.profile, PAIR, inspect=False),
        "profile": partial(api.profile, PAIR, inspect=False),
        "profile, inspected": partial(api.profile, PAIR),
        "compare": partial(api.compare, PAIR, PAIR),
        "sweep": partial(api.sweep, PAIR),
        "tune": partial(api.tune, PAIR),
        "runs": api.runs,
        "revisions": partial(api.revisions, PAIR),
    }.items():
        print(f"{name:34}{measure_median_s(action):8.2f} s")
    print(f"{'Row count':34}{ROW_COUNTS[0]:8,}  {ROW_COUNTS[1]:8,}")
    results = {run: list(api.results_of(run)) for run in (1, 2)}
    for name, action in {
        "results_of": lambda run: list(api.results_of(run)),
        "overview": lambda run: api.overview(results[run]),
        "write_csv": lambda run: api.write_csv(results[run], directory / "out"),
        "write_report": lambda run: api.write_report(results[run], directory / f"{run}.json"),
        "read_report": lambda run: api.read_report(directory / f"{run}.json"),
    }.items():
        print(f"{name:34}" + "".join(f"{measure_median_s(partial(action, run)):8.2f} s" for run in results))


if __name__ == "__main__":
    run_parts(measure_cli, measure_api)
