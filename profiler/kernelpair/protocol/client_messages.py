"""The messages between a client and a remote engine, one line of JSON each."""

from dataclasses import dataclass

from kernelpair.model.device import Environment
from kernelpair.model.events import Finished, Started, Updated
from kernelpair.model.pair import Pair
from kernelpair.model.settings import Settings
from kernelpair.protocol.framing import MessageCodec

HEARTBEAT_INTERVAL_S, HEARTBEAT_TIMEOUT_S = 3, 30
"""The remote engine exits after the timeout with no message, since a dropped connection may never close."""


@dataclass(frozen=True)
class BeginRound:
    """Starts a round, which is a sequence of `SubmitJob` messages followed by `EndOfJobs`.

    The round's events index its jobs from 0, and `RoundEnded` follows the last event.
    """

    settings: Settings


@dataclass(frozen=True)
class SubmitJob:
    pair: Pair
    files: dict[str, str]
    """The digest of each file that the pair needs, by path."""


@dataclass(frozen=True)
class EndOfJobs:
    pass


@dataclass(frozen=True)
class FileChunk:
    """A chunk of the file that a `FileRequest` asked for. Empty `data` marks the end of the file."""

    digest: str
    data: bytes


@dataclass(frozen=True)
class Pause:
    is_paused: bool


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class SetStandby:
    settings: Settings | None
    """The settings for which workers are kept warm. None releases the workers."""


@dataclass(frozen=True)
class Heartbeat:
    pass


@dataclass(frozen=True)
class JobAccepted:
    """The engine has accepted a `SubmitJob`, so the client may send another."""


@dataclass(frozen=True)
class FileRequest:
    digest: str


@dataclass(frozen=True)
class RoundEnded:
    pass


@dataclass(frozen=True)
class ErrorReply:
    text: str
    is_input_error: bool = False


Request = BeginRound | SubmitJob | EndOfJobs | FileChunk | Pause | Stop | SetStandby | Heartbeat
Reply = Environment | JobAccepted | FileRequest | Started | Updated | Finished | RoundEnded | ErrorReply

_request_codec = MessageCodec[Request](Request, requires_finite_floats=True)
_reply_codec = MessageCodec[Reply](Reply, requires_finite_floats=True)
encode_request, decode_request = _request_codec.encode, _request_codec.decode
encode_reply, decode_reply = _reply_codec.encode, _reply_codec.decode
