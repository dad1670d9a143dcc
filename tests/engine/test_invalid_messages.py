"""An invalid message from a worker ends that job, and the rest of the batch runs."""

import pytest

from kernelpair.protocol import framing
from kernelpair.protocol.framing import ProtocolError
from kernelpair.protocol.worker_messages import decode_message
from support import format_pair_source, get_verdict, run_sources

SEND = """
import gc
from kernelpair.worker.engine_channel import EngineChannel
gc.unfreeze()  # gc.get_objects omits frozen objects
next(each for each in gc.get_objects() if type(each) is EngineChannel)._socket.sendall({data})
"""
MALFORMED_LINES = {
    "text": b"not json",
    "blank": b"",
    "binary": b"\xff\xfe\x00",
    "array": b"[]",
    "null": b"null",
    "nested": b"[" * 100_000,
    "no_type": b"{}",
    "unknown_type": b'{"type": "Unknown"}',
    "missing_field": b'{"type": "PhaseEntered"}',
    "unknown_phase": b'{"type": "PhaseEntered", "phase": 7}',
    "list_for_string": b'{"type": "Update", "note": [1]}',
    "string_for_bool": b'{"type": "Update", "uses_tf32": "no"}',
    "string_for_number": b'{"type": "ExtendTimeout", "seconds": "soon"}',
}
UNEXPECTED_LINES = {
    "engine_message": b'{"type": "Reap", "pid": 1}',
    "early_cleared": b'{"type": "CleanupFinished", "contamination_reason": ""}',
    "infinite_timeout": b'{"type": "ExtendTimeout", "seconds": Infinity}',
}
LINES = MALFORMED_LINES | UNEXPECTED_LINES


def create_sending_pair(expression):
    return format_pair_source() + SEND.format(data=expression)


@pytest.mark.parametrize("name", MALFORMED_LINES)
def test_decode_raises_protocol_error(name):
    with pytest.raises(ProtocolError):
        decode_message(MALFORMED_LINES[name])


def test_invalid_message_ends_only_its_job(engine, tmp_path):
    texts = {name: create_sending_pair(repr(line + b"\n")) for name, line in LINES.items()}
    results = run_sources(
        engine, tmp_path, {"first": format_pair_source(), **texts, "last": format_pair_source()}
    )
    assert [get_verdict(results.pop(name)) for name in ("first", "last")] == ["correct", "correct"]
    assert results.keys() == LINES.keys()
    for result in results.values():
        assert (get_verdict(result), result.outcome.blame) == ("crashed", "kernel")
        assert "invalid message" in result.outcome.reason


def test_unterminated_message_is_limited(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "MAX_MESSAGE_BYTES", 2**20)
    (result,) = run_sources(engine, tmp_path, {"long": create_sending_pair("b'x' * 2**23")}).values()
    assert "a message is longer than 1 MiB" in result.outcome.reason
