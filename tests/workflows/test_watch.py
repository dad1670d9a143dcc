import threading
import time

import pytest

from kernelpair.analysis import instruction_stats
from kernelpair.api import watch
from kernelpair.workflows import file_watcher
from kernelpair.workflows.file_watcher import FileWatcher
from support import (
    ELEMENTWISE,
    IMPORTS,
    format_hanging_pair,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    is_running,
    read_pids,
    wait_until,
    write_files,
)

PRINT_PID = "print(__import__('os').getpid())\n"


def poll_after_delay(watcher, delay_s=0.1):
    saved_paths = watcher.poll()
    time.sleep(delay_s)
    return saved_paths | watcher.poll()


def test_save_by_rename_is_reported_once_and_unchanged_text_is_ignored(tmp_path):
    path, temporary_path = write_files(tmp_path, {"k.py": "a = 1\n", "temporary": "a = 2\n"})
    watcher = FileWatcher([str(path)])
    path.write_bytes(b"a = 1\r\n")
    assert not poll_after_delay(watcher)
    path.rename(tmp_path / "k.py~")
    assert not poll_after_delay(watcher)
    temporary_path.rename(path)
    assert (poll_after_delay(watcher), poll_after_delay(watcher)) == ({str(path)}, set())


def test_partially_written_file_is_reported_only_after_timeout(tmp_path, monkeypatch):
    (path,) = write_files(tmp_path, {"k.py": "a = 1\n"})
    watcher = FileWatcher([str(path)])
    monkeypatch.setattr(file_watcher, "PARTIAL_SAVE_TIMEOUT_S", 60)
    for text in ("", "def f(", "def f():"):
        path.write_text(text)
        assert not poll_after_delay(watcher)
    monkeypatch.setattr(file_watcher, "PARTIAL_SAVE_TIMEOUT_S", 0.1)
    assert poll_after_delay(watcher)


@pytest.fixture(scope="module")
def watched_pair(device, tmp_path_factory):
    """A watched pair that imports its kernel: both paths, the result iterator and the first result."""
    texts = {
        "pair.py": "from parts.doubling import "
        f"launch\n{PRINT_PID}{format_reference_source()}{format_kernel_source('')}",
        "parts/doubling.py": IMPORTS + ELEMENTWISE.format(expression="2 * x"),
    }
    pair, helper = write_files(tmp_path_factory.mktemp("watched"), texts)
    results = watch(pair, device=device)
    yield pair, helper, results, next(results)
    results.close()


def test_moved_kernel_reuses_build_and_worker_with_updated_line_numbers(watched_pair):
    _, helper, results, first = watched_pair
    helper.write_text("# One\n# Two\n" + helper.read_text())
    moved = next(results)
    before, after = (
        next(kernel for kernel in result.kernels if kernel.listings) for result in (first, moved)
    )
    assert (moved.verdict, moved.log, after.build_hash) == ("correct", first.log, before.build_hash)
    assert after.location.line == before.location.line + 2
    assert instruction_stats.count_instructions(after) == {
        line + 2: count for line, count in instruction_stats.count_instructions(before).items()
    }


def test_saving_imported_file_reruns_pair(watched_pair):
    _, helper, results, _ = watched_pair
    correct_text = helper.read_text()
    helper.write_text(correct_text.replace("2 * x", "3 * x"))
    assert next(results).verdict == "incorrect"
    helper.write_text(correct_text + "def broken(")
    assert "Syntax error" in next(results).reason
    helper.write_text(correct_text)
    assert next(results).verdict == "correct"


def test_save_cancels_active_run(watched_pair, tmp_path):
    pair, _, results, _ = watched_pair
    pair.write_text(format_hanging_pair(tmp_path / "pids"))
    repair_thread = threading.Thread(
        target=lambda: read_pids(tmp_path / "pids") and pair.write_text(format_pair_source())
    )
    repair_thread.start()
    assert next(results).verdict == "correct"
    repair_thread.join()
    wait_until(lambda: not is_running(read_pids(tmp_path / "pids")[0]), 10)


def test_file_imported_from_another_directory_is_watched(watched_pair, tmp_path):
    pair, _, results, _ = watched_pair
    (library,) = write_files(tmp_path, {"external_library.py": "FACTOR = 2\n"})
    imports = f"import sys\nsys.path.insert(0, {str(tmp_path)!r})\nimport external_library\n"
    pair.write_text(imports + format_pair_source("", "return external_library.FACTOR * x"))
    assert next(results).verdict == "correct"
    library.write_text("FACTOR = 30\n")
    assert next(results).verdict == "incorrect"
