"""Runs pairs through a real sshd, in an environment without kernelpair."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from kernelpair.client import remote_engine
from kernelpair.client.client import Client
from kernelpair.formats.discover import discover
from kernelpair.model.errors import InputError, SetupError
from kernelpair.model.events import Finished
from kernelpair.model.execution_host import resolve_host
from kernelpair.model.settings import Settings
from kernelpair.model.setup import Setup
from kernelpair.store import history
from kernelpair.store.run import begin_run, reopen_run
from kernelpair.workflows.run import RunContext
from kernelpair.workflows.watch import Watch
from remote_hosts import create_venv, run_ssh_server
from support import (
    DATA,
    ELEMENTWISE,
    IMPORTS,
    find_failures,
    format_pair_source,
    get_error_line,
    get_verdict,
    is_running,
    run_entries,
    run_paths,
    wait_until,
    write_dataset,
    write_files,
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sshd")
    with run_ssh_server(directory) as bin_directory, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{bin_directory}:{os.environ['PATH']}")
        yield directory


@pytest.fixture(scope="module")
def ssh_host(server, minimal_python):
    assert subprocess.run([minimal_python, "-c", "import kernelpair"], capture_output=True).returncode
    return resolve_host(minimal_python, "proxied")


@pytest.fixture(scope="module")
def client(ssh_host):
    with Client() as instance:
        yield instance


def list_remote_pids(server):
    def is_remote_process(process):
        try:
            return f"KERNELPAIR_HOME={server}/home".encode() in (process / "environ").read_bytes().split(
                b"\0"
            )
        except OSError:
            return False

    return [
        int(process.name)
        for process in Path("/proc").glob("[0-9]*")
        if is_remote_process(process) and is_running(process.name)
    ]


def kill_ssh_client(server):
    os.kill(int((server / "clients").read_text().split()[-1]), signal.SIGKILL)


def test_remote_verdicts_and_compiler_output_match_local_run(client, engine, ssh_host):
    entries = discover([DATA / "kernelbook/rows.parquet"]).entries[2:6]
    remote_results, local_results = (
        run_entries(client, entries, device="cpu", execution_host=ssh_host),
        run_entries(engine, entries, device="cpu"),
    )
    assert "correct" in map(get_verdict, remote_results)
    for remote, local in zip(remote_results, local_results, strict=True):
        assert (remote.pair, remote.outcome, remote.probes) == (local.pair, local.outcome, local.probes)
        assert [kernel.registers_per_thread for kernel in remote.kernels] == [
            kernel.registers_per_thread for kernel in local.kernels
        ]


def test_only_referenced_files_are_transferred(client, ssh_host, server, tmp_path):
    helper_source = f"""
import pathlib
HERE = pathlib.Path(__file__).parent
assert (HERE / "factor.txt").read_text() == "2" and not str(HERE).startswith({str(tmp_path)!r})
print(sorted(each.name for each in HERE.parent.rglob("*.*")), ".env" and "")
"""
    files = {
        "project/pairs/k.py": "from mine.doubling import launch\nimport beside\n" + format_pair_source(""),
        "project/pairs/beside.py": helper_source,
        "project/pairs/factor.txt": "2",
        "project/pairs/.env": "secret",
        "project/pairs/notes.txt": "private",
        "project/mine/__init__.py": "",
        "project/mine/doubling.py": IMPORTS + ELEMENTWISE.format(expression="2 * x"),
        "project/pyproject.toml": "",
    }
    path, *_ = write_files(tmp_path, files)
    tensor = tmp_path / "input.pt"
    save_source = (
        f"import torch; torch.save(torch.rand(2**19)[:300], {str(tensor)!r})"  # spans several chunks
    )
    subprocess.run([sys.executable, "-c", save_source], check=True)
    (result,) = run_paths(client, [path], setup=Setup(inputs=(str(tensor),)), execution_host=ssh_host)
    assert not find_failures([result])
    assert result.log.strip() == "['__init__.py', 'beside.py', 'doubling.py', 'factor.txt', 'k.py']"
    assert result.kernels[0].location.path == str(tmp_path / "project/mine/doubling.py")
    cached_inodes = {file: file.stat().st_ino for file in (server / "home/cache/files").iterdir()}
    run_paths(client, [path], setup=Setup(inputs=(str(tensor),)), execution_host=ssh_host)
    assert {file: file.stat().st_ino for file in (server / "home/cache/files").iterdir()} == cached_inodes


def test_error_reports_local_file_and_line(client, ssh_host, tmp_path):
    (result,) = run_paths(
        client,
        write_files(tmp_path, {"a 'b' $c é.py": format_pair_source(forward="1 / 0")}),
        execution_host=ssh_host,
    )
    assert (get_verdict(result), get_error_line(result)) == ("error", "1 / 0")
    assert f'File "{tmp_path}/a' in result.outcome.traceback


def test_missing_device_is_rejected_without_disconnecting(client, ssh_host, server, tmp_path):
    paths, client_pids = (
        write_files(tmp_path, {"k.py": format_pair_source()}),
        (server / "clients").read_text(),
    )
    with pytest.raises(InputError, match=r"on proxied: There is no device cuda:7"):
        run_paths(client, paths, "cuda:7", execution_host=ssh_host)
    assert not find_failures(run_paths(client, paths, execution_host=ssh_host))
    assert (server / "clients").read_text() == client_pids


def test_watch_resends_modified_helper(client, ssh_host, tmp_path):
    texts = {
        "k.py": f"from factor import F\n{format_pair_source('', 'return F * x')}",
        "factor.py": "F = 2\n",
    }
    path, helper = write_files(tmp_path, texts)
    entries, verdicts = discover([path]).entries, []

    def record_verdicts(run, events):
        verdicts.extend(get_verdict(event.result) for event in events if isinstance(event, Finished))

    rounds = Watch(lambda: entries, lambda: Settings("cpu", execution_host=ssh_host)).run(
        RunContext(client, record_verdicts)
    )
    next(rounds)
    helper.write_text("F = 3\n")
    next(rounds)
    client.release_workers()
    assert verdicts == ["correct", "incorrect"]


def test_dropped_connection_is_reopened_and_leaves_no_process(client, ssh_host, server, tmp_path):
    entries, initial_pids, finish_counts = (
        discover([write_dataset(tmp_path / "rows.jsonl", 40)]).entries,
        [],
        Counter(),
    )
    with begin_run(entries, Settings("cpu", execution_host=ssh_host)) as run:
        for event in run.record(client.run(run.iter_pending_pairs(), run.settings)):
            if isinstance(event, Finished):
                finish_counts[event.job] += 1
                if finish_counts.total() == 5:
                    initial_pids = list_remote_pids(server)
                    kill_ssh_client(server)
    assert finish_counts == Counter(range(40))
    assert [get_verdict(result) == "incorrect" for result in run.iter_results()] == [
        row % 7 == 1 for row in range(40)
    ]
    assert len(initial_pids) >= 3
    assert not any(map(is_running, initial_pids))
    assert list_remote_pids(server)


def test_unreachable_host_keeps_results_and_run_resumes(client, ssh_host, server, tmp_path, monkeypatch):
    entries = discover([write_dataset(tmp_path / "rows.jsonl", 40)]).entries
    monkeypatch.setattr(remote_engine, "RECONNECT_DELAYS_S", ())
    with (
        begin_run(entries, Settings("cpu", execution_host=ssh_host)) as run,
        pytest.raises(SetupError, match="proxied"),
    ):
        for event in run.record(client.run(run.iter_pending_pairs(), run.settings)):
            if isinstance(event, Finished) and len(run.stored) == 3:
                kill_ssh_client(server)
    saved_results = history.get_stored_results(run.id)
    assert 3 <= len(saved_results) < 40
    wait_until(lambda: not list_remote_pids(server) and not list((server / "tmp").glob("kernelpair-*")), 20)
    with reopen_run(run.id, entries) as resumed_run:
        list(resumed_run.record(client.run(resumed_run.iter_pending_pairs(), resumed_run.settings)))
    assert (len(resumed_run.stored), saved_results.items() <= resumed_run.stored.items()) == (40, True)


@pytest.mark.parametrize(
    ("host", "python", "expected_message"),
    [
        ("untrusted", "", "key is not known yet. Run `ssh untrusted` once"),
        ("unauthorized", "", "refused the login.*ssh-copy-id"),
        ("gateway", "/no/such; touch pwned", "cannot run /no/such; touch pwned. Select its Python"),
        ("gateway", "empty", "has no torch or triton. Run `pip install"),
    ],
)
def test_connection_error_includes_remedy(server, tmp_path, host, python, expected_message):
    python = create_venv(tmp_path / "empty") if python == "empty" else python
    with Client() as client, pytest.raises(SetupError, match=expected_message):
        client.get_environment(resolve_host(python, host))


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "a b", "a;b", "$(a)", "a\nb", "`a`"])
def test_unsafe_host_name_is_rejected(host):
    with pytest.raises(InputError, match="not a valid host name"):
        resolve_host(host=host)
