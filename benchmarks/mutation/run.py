"""Measures how many faults planted in sound kernels kernelpair rejects, beside KernelBench's evaluation.

    python benchmarks/mutation/run.py --device cuda --json labels.json
    python benchmarks/mutation/run.py --device cpu --labels labels.json

The stages are the oracle (see oracle.py), the peer and the checker. The peer needs a GPU, and KernelBench's
`src` directory (commit 423217d9) on PYTHONPATH. Only mutants that the oracle shows to differ are evaluated.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from evaluators import evaluate_with_checker, evaluate_with_peer
from processes import TaskFailure, run_tasks
from report import print_report
from sampling import iterate_until_quota, shuffle_mutants
from subjects import CRASHED, DIFFERS, SOUND, Subject, load_sound_pairs
from targets import report_missed_targets

TASK_TIMEOUTS_S = {"cuda": 30, "cpu": 120}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--device", choices=("cuda", "cpu"), default="cuda")
    add("--seed", type=int, default=0, help="seed of the mutants and their order")
    add("--count", type=int, default=540, help="differing mutants, rounded up to fill each kind and dtype")
    add("--match", default="", metavar="REGEX", help="use only the mutants whose name matches")
    add("--skip", nargs="+", choices=("peer", "checker"), default=[], help="stages to skip")
    add("--labels", type=Path, metavar="FILE", help="take the mutants and their labels from a --json file")
    add("--json", type=Path, metavar="FILE", help="write all results, after each stage")
    add("--sources", type=Path, metavar="DIRECTORY", help="keep the files that kernelpair is given")
    add("--jobs", type=int, default=min(16, len(os.sched_getaffinity(0))), help="oracle and peer processes")
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        arguments.skip.append("peer")
    if "peer" not in arguments.skip and not importlib.util.find_spec("kernelbench"):
        parser.error("KernelBench's `src` directory is not on PYTHONPATH: add it, or pass --skip peer")
    return arguments


def run_in_workers(function, subjects, arguments):
    """On the CPU each subject gets a new process, because an out-of-bounds store can corrupt the heap."""
    device = arguments.device
    return run_tasks(function, subjects, arguments.jobs, TASK_TIMEOUTS_S[device], device == "cuda")


def select_subjects(pairs, mutants, pattern):
    mutants = [mutant for mutant in mutants if re.search(pattern, mutant.name)]
    base_names = {mutant.base_name for mutant in mutants}
    return [pair for pair in pairs if not pattern or pair.name in base_names], mutants


def run_oracle(arguments, directory):
    """Return the sound pairs and the sampled mutants, all labelled."""
    import oracle  # imports torch and Triton once for all forked workers

    def assign_labels(function, subjects):
        task = partial(function, directory=directory, device=arguments.device)
        for subject, result in run_in_workers(task, subjects, arguments):
            is_failure = isinstance(result, TaskFailure)
            subject.label, subject.evidence = (CRASHED, result.reason) if is_failure else result

    pairs = load_sound_pairs()
    pairs, mutants = select_subjects(pairs, shuffle_mutants(pairs, arguments.seed), arguments.match)
    assign_labels(oracle.calibrate_pair, pairs)
    calibrated_names = {pair.name for pair in pairs if pair.label == SOUND}
    mutants = [mutant for mutant in mutants if mutant.base_name in calibrated_names]
    assign_labels(oracle.label_mutant, iterate_until_quota(mutants, arguments.count))
    # Parallel workers exceed a quota. A second pass drops the excess, so the sample is independent of timing.
    return pairs, list(iterate_until_quota(mutants, arguments.count))


def load_labels(arguments):
    """Return the sound pairs and mutants in `arguments.labels`, with all results but kernelpair's."""
    records, cleared = json.loads(arguments.labels.read_text()), {"checker_verdict": "", "checker_reason": ""}
    pairs, mutants = (
        [Subject(**record | cleared) for record in records[key]] for key in ("pairs", "mutants")
    )
    pairs, mutants = select_subjects(pairs, mutants, arguments.match)
    return pairs, list(iterate_until_quota(mutants, arguments.count))


def run_peer(subjects, arguments, directory):
    import torch  # noqa: F401  (imported once for all forked workers)

    task = partial(evaluate_with_peer, directory=directory)
    for subject, result in run_in_workers(task, subjects, arguments):
        is_failure = isinstance(result, TaskFailure)
        subject.peer_verdict, subject.peer_reason = ("crashed", result.reason) if is_failure else result


def main(arguments, scratch_directory):
    os.environ["KERNELPAIR_HOME"] = str(scratch_directory / "home")
    os.environ.setdefault("TRITON_CACHE_DIR", str(scratch_directory / "triton"))

    @contextlib.contextmanager
    def run_stage(name):
        start_time = time.perf_counter()
        (scratch_directory / name).mkdir()
        yield scratch_directory / name
        print(f"Stage {name}: {time.perf_counter() - start_time:.0f} s")
        if arguments.json:
            records = {"pairs": pairs, "mutants": mutants}
            arguments.json.write_text(json.dumps(records, default=vars, indent=1))

    with run_stage("oracle") as directory:
        pairs, mutants = load_labels(arguments) if arguments.labels else run_oracle(arguments, directory)
    subjects = pairs + [mutant for mutant in mutants if mutant.label == DIFFERS]
    if "peer" not in arguments.skip:
        with run_stage("peer") as directory:
            run_peer(subjects, arguments, directory)
    if "checker" not in arguments.skip and subjects:  # last, because forking is unsafe once it starts threads
        with run_stage("checker") as directory:
            directory = arguments.sources or directory
            directory.mkdir(parents=True, exist_ok=True)
            evaluate_with_checker(subjects, directory, arguments.device)
    print_report(pairs, mutants)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(parse_arguments(), Path(scratch))
    sys.exit(report_missed_targets())
