"""Property tests: every well-typed message and result survives a serialization round trip."""

from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kernelpair.model.result import Result
from kernelpair.protocol import client_messages
from kernelpair.protocol.worker_messages import Message, decode_message, encode_message
from kernelpair.store.schema import compact_codec, fast_decoder, full_codec

# A file name that is not valid UTF-8 contains a lone surrogate.
TEXT = st.text('a\n\r\0"\\µ\u2028\U0001f680\udcff', max_size=4)
FEW_EXAMPLES = settings(max_examples=12, suppress_health_check=list(HealthCheck))


@cache
def create_strategy(annotation):
    """Return a strategy for `annotation`. Unlike `from_type`, it also fills the fields that have defaults."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if is_dataclass(annotation):
        hints = get_type_hints(annotation)
        strategies = {
            field.name: st.deferred(lambda field=field: create_strategy(hints[field.name]))
            for field in fields(annotation)
        }
        return st.builds(annotation, **strategies)
    if origin in (Union, UnionType):
        return st.one_of(*map(create_strategy, arguments[::-1]))
    if origin is dict:
        return st.dictionaries(*map(create_strategy, arguments), max_size=2)
    if origin is tuple and arguments[-1] is not Ellipsis:
        return st.tuples(*map(create_strategy, arguments))
    if origin in (tuple, list):
        return st.lists(create_strategy(arguments[0]), max_size=2).map(origin)
    return {str: TEXT, float: st.floats(allow_nan=False, allow_infinity=False)}.get(
        annotation, st.from_type(annotation)
    )


CODECS = [
    pytest.param(message_type, encode, decode, id=message_type.__name__)
    for union, encode, decode in (
        (Message, encode_message, decode_message),
        (client_messages.Request, client_messages.encode_request, client_messages.decode_request),
        (client_messages.Reply, client_messages.encode_reply, client_messages.decode_reply),
    )
    for message_type in get_args(union)
]


@pytest.mark.parametrize(("message_type", "encode", "decode"), CODECS)
@FEW_EXAMPLES
@given(data=st.data())
def test_message_round_trips_as_one_line(message_type, encode, decode, data):
    message = data.draw(create_strategy(message_type))
    line = encode(message)
    assert line.splitlines(keepends=True) == [line] and line.endswith(b"\n")
    assert decode(line) == message


@FEW_EXAMPLES
@given(create_strategy(Result))
def test_stored_result_round_trips(result):
    for decoder in (compact_codec, fast_decoder):
        assert decoder.loads(full_codec.dumps(result), Result) == result


@FEW_EXAMPLES
@given(create_strategy(client_messages.Reply), st.data())
def test_truncated_line_is_rejected(reply, data):
    line = client_messages.encode_reply(reply).rstrip()
    with pytest.raises(ValueError):
        client_messages.decode_reply(line[: data.draw(st.integers(0, len(line) - 1))])
