import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from kernelpair.formats.discover import discover
from kernelpair.model.events import Finished
from kernelpair.model.settings import Settings
from support import (
    format_hanging_pair,
    format_pair_source,
    get_verdict,
    is_running,
    read_pids,
    run_sources,
    wait_until,
    write_files,
)


def test_stop_kills_worker_and_children_and_engine_stays_usable(engine, tmp_path):
    paths = write_files(tmp_path, {"spins.py": format_hanging_pair(tmp_path / "pids")})
    pairs, stop = [entry.read() for entry in discover(paths).entries], threading.Event()
    with ThreadPoolExecutor() as pool:
        events = pool.submit(list, engine.run(pairs, Settings("cpu", timeout_s=500), stop))
        worker, child, _ = read_pids(tmp_path / "pids")
        stop.set()
        assert not any(isinstance(event, Finished) for event in events.result(timeout=30))
    wait_until(lambda: not is_running(worker) and not is_running(child), 10)
    assert get_verdict(run_sources(engine, tmp_path, {"next": format_pair_source()})["next"]) == "correct"


def test_sigkill_of_application_leaves_no_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (path,) = write_files(tmp_path, {"spins.py": format_hanging_pair(tmp_path / "pids")})
    with subprocess.Popen(
        [sys.executable, "-m", "kernelpair.cli", "run", "--device=cpu", path]
    ) as application:
        try:
            pids = read_pids(tmp_path / "pids")
            assert all(map(is_running, pids))
        finally:
            application.kill()
    wait_until(lambda: not any(map(is_running, pids)), 10)
