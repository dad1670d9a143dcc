"""Tests the validation of responses, with a script that replays fixed lines in place of a remote host."""

import json
import sys
from dataclasses import replace

import pytest

from kernelpair.api import read_report
from kernelpair.client.client import Client
from kernelpair.examples import RECORDING
from kernelpair.formats.entries import create_entry
from kernelpair.model.device import Environment
from kernelpair.model.errors import SetupError
from kernelpair.model.events import Finished
from kernelpair.model.execution_host import resolve_host
from kernelpair.model.pair import Source
from kernelpair.model.timing import Series
from kernelpair.protocol.client_messages import FileRequest, RoundEnded, encode_reply
from remote_hosts import write_script
from support import run_entries

RESULT = next(result for result in read_report(RECORDING) if result.timing)
REPLAY_SCRIPT = """
import sys
print("kernelpair-bootstrap cached", flush=True)
first, *rest = open(sys.argv[1]).readlines()
print(first, end="", flush=True)
for line in sys.stdin:
    if '"type": "EndOfJobs"' in line:
        print(*rest, sep="", end="", flush=True)
"""


def run_with_replies(directory, monkeypatch, *replies):
    lines = [
        reply if isinstance(reply, bytes) else encode_reply(reply)
        for reply in (Environment(RESULT.versions, ()), *replies)
    ]
    (directory / "lines").write_bytes(b"".join(lines) + encode_reply(RoundEnded()))
    (directory / "replay.py").write_text(REPLAY_SCRIPT)
    write_script(directory / "ssh", f"exec {sys.executable} {directory}/replay.py {directory}/lines")
    monkeypatch.setenv("PATH", str(directory))
    with Client() as client:
        return run_entries(client, [create_entry(RESULT.pair)], execution_host=resolve_host(host="mock-host"))


def create_event_with_pair(**changes):
    return Finished(0, replace(RESULT, pair=replace(RESULT.pair, **changes)))


def create_event_without_samples():
    sides = tuple(replace(variant, gpu=Series(())) for variant in RESULT.timing.sides)
    return Finished(0, replace(RESULT, timing=replace(RESULT.timing, sides=sides)))


def test_result_is_preserved_except_that_sent_pair_is_restored(tmp_path, monkeypatch):
    helpers = {"os": Source("/home/me/os.py", "theirs()")}
    (result,) = run_with_replies(
        tmp_path, monkeypatch, create_event_with_pair(file="/elsewhere", name="other", helpers=helpers)
    )
    assert (result.pair, result.timing, result.kernels) == (RESULT.pair, RESULT.timing, RESULT.kernels)


@pytest.mark.parametrize(
    "replies",
    [
        [b"not json\n"],
        [b'{"type": "Finished", "job": 0, "result": 7}\n'],
        [encode_reply(Finished(0, replace(RESULT, duration_s=12345.5))).replace(b"12345.5", b"1e999")],
        [json.dumps({"type": "Unknown"}).encode() + b"\n"],
        [Finished(1, RESULT)],
        [Finished(0, RESULT)] * 2,
        [Finished(0, replace(RESULT, outcome=None))],
        [create_event_without_samples()],
        [FileRequest("0" * 64)],
        [],
    ],
    ids=[
        "text",
        "type",
        "infinite",
        "unknown",
        "job",
        "twice",
        "unfinished",
        "empty",
        "file",
        "none",
    ],
)
def test_invalid_response_is_rejected(tmp_path, monkeypatch, replies):
    with pytest.raises(SetupError, match="Invalid response from mock-host"):
        run_with_replies(tmp_path, monkeypatch, *replies)
