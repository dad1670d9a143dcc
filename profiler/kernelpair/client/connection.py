"""A connection to a remote engine. Its threads do all blocking I/O and put the replies in an inbox."""

import hashlib
import json
import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kernelpair.client import bootstrap
from kernelpair.client.engine_archive import build_engine_archive
from kernelpair.client.transports.connectors import Connector
from kernelpair.client.transports.pipes import Disconnect
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.protocol import client_messages
from kernelpair.protocol.client_messages import Heartbeat, Reply, Request
from kernelpair.protocol.framing import read_lines

MIN_PYTHON_VERSION = (3, 11)
MAX_BANNER_LINE_COUNT = 1000

Inbox = queue.SimpleQueue[tuple["Connection", Reply | Disconnect]]


class Connection:
    def __init__(self, host: ExecutionHost, connector: Connector, inbox: Inbox) -> None:
        self._host, self._connector, self._inbox = host, connector, inbox
        self._outbox: queue.SimpleQueue[Iterable[Request] | None] = queue.SimpleQueue()
        self._transport = connector.connect()
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._reader.start()

    def send(self, request: Request) -> None:
        self._outbox.put([request])

    def send_stream(self, requests: Iterable[Request]) -> None:
        """Queue `requests`, which the writer thread iterates lazily."""
        self._outbox.put(requests)

    def close(self) -> None:
        self._transport.shutdown()
        self._reader.join(1)

    def _read_replies(self) -> None:
        disconnect, lines = None, read_lines(self._transport.read)
        try:
            if (disconnect := self._start_daemon(lines)) is None:
                threading.Thread(target=self._write_requests, daemon=True).start()
                for line in lines:
                    self._inbox.put((self, client_messages.decode_reply(line)))
        except OSError:
            pass
        except Exception:  # parsing untrusted bytes can raise any exception
            disconnect = Disconnect(
                f"Invalid response from {self._host}: a message cannot be decoded.", is_permanent=True
            )
        self._outbox.put(None)
        exit_disconnect = self._transport.close()
        self._inbox.put((self, disconnect or exit_disconnect))

    def _start_daemon(self, lines: Iterator[bytes]) -> Disconnect | None:
        script, archive, host = Path(bootstrap.__file__).read_bytes(), build_engine_archive(), self._host
        options = {
            "digest": hashlib.sha256(archive).hexdigest()[:24],
            "size": len(archive),
            "python": MIN_PYTHON_VERSION,
        }
        options |= {
            "mirrors": self._connector.needs_file_transfer,
            "linger_s": self._connector.idle_timeout_s,
        }
        self._transport.write(b"%d\n%s%s\n" % (len(script), script, json.dumps(options).encode()))
        for _, line in zip(range(MAX_BANNER_LINE_COUNT), lines, strict=False):
            match line.decode(errors="replace").split(maxsplit=2):
                case [bootstrap.MARKER, "old", version]:
                    text = f"The Python of {host} is {version.strip()}, but 3.11 or newer is required"
                    return Disconnect(f"{text}. Select another with --python.", is_permanent=True)
                case [bootstrap.MARKER, "lacks", package_names]:
                    text = f"The Python of {host} has no {package_names.strip()}"
                    return Disconnect(
                        f"{text}. Run `pip install torch triton` there, or select another with --python.",
                        True,
                    )
                case [bootstrap.MARKER, "send" | "cached" as status]:
                    self._transport.write(archive if status == "send" else b"")
                    return None
        raise BrokenPipeError

    def _write_requests(self) -> None:
        with suppress(OSError):  # the reader thread reports the cause
            while True:
                try:
                    requests = self._outbox.get(timeout=client_messages.HEARTBEAT_INTERVAL_S)
                except queue.Empty:
                    requests = [Heartbeat()]
                if requests is None:
                    return
                for request in requests:
                    self._transport.write(client_messages.encode_request(request))
