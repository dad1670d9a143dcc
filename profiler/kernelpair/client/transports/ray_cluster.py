"""The connector for a Ray cluster. Ray schedules one actor per GPU, which relays the pipes of one engine."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from kernelpair.client.transports.pipes import (
    LOADER_SOURCE,
    SHUTDOWN_TIMEOUT_S,
    Disconnect,
    Transport,
    format_exit_reason,
)
from kernelpair.model.errors import SetupError
from kernelpair.model.execution_host import ExecutionHost
from kernelpair.protocol.framing import READ_BYTES

CONNECT_TIMEOUT_S = 10


class RayConnector:
    needs_file_transfer = True
    idle_timeout_s: float | None = 60
    """An idle engine exits after this time, which frees its GPU for other users."""

    def __init__(self, host: ExecutionHost) -> None:
        self._host = host
        self._transports: list[_ActorTransport] = []
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._owns_ray_session = not ray.is_initialized()
        if self._owns_ray_session:
            try:
                _check_reachable(host.ray)
                ray.init(host.ray, log_to_driver=False, logging_level="ERROR")
            except (OSError, RuntimeError, ValueError) as error:
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise SetupError(f"Cannot join {host}: {cause}. Check that `ray status` works.") from error

    def get_engine_capacity(self) -> int:
        nodes = self._list_nodes()
        return sum(int(node["Resources"].get("GPU", 0)) for node in nodes) or len(nodes)

    def connect(self) -> Transport:
        """Start an actor on a GPU. A cluster without GPUs gets one per node, which uses the interpreter."""
        nodes = self._list_nodes()
        self._transports = [transport for transport in self._transports if transport.is_open]
        if any(node["Resources"].get("GPU") for node in nodes):
            node_id, options = "", dict[str, Any](num_gpus=1)
        else:
            used_node_ids = [transport.node_id for transport in self._transports]
            node_id = min((node["NodeID"] for node in nodes), key=used_node_ids.count)
            options = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, soft=False)}
        actor = ray.remote(_create_actor_class()).options(num_cpus=0, max_concurrency=3, **options)
        self._transports.append(_ActorTransport(actor.remote(self._host.python), node_id))
        return self._transports[-1]

    def close(self) -> None:
        if self._owns_ray_session:
            ray.shutdown()

    def _list_nodes(self) -> list[dict[str, Any]]:
        try:
            nodes = [node for node in ray.nodes() if node["Alive"]]
        except RayError as error:
            raise SetupError(
                f"The head node of {self._host} is not responding. The run can be resumed."
            ) from error
        return [node for node in nodes if node["Resources"].keys() & {"CPU", "GPU"}] or nodes


class _ActorTransport:
    def __init__(self, actor: Any, node_id: str) -> None:
        self.node_id, self.is_open = node_id, True
        self._actor = actor

    def write(self, data: bytes) -> None:
        self._call_actor("write", data)

    def read(self) -> bytes:
        with suppress(OSError):
            return bytes(self._call_actor("read"))
        return b""

    def shutdown(self) -> None:
        self.close()

    def close(self) -> Disconnect:
        was_open, self.is_open, cause = self.is_open, False, "its node was lost"
        if was_open and ray.is_initialized():
            with suppress(OSError):
                cause = format_exit_reason(*self._call_actor("terminate", timeout=SHUTDOWN_TIMEOUT_S + 1))
            ray.kill(self._actor)
        return Disconnect(f"An engine on the cluster exited: {cause}.")

    def _call_actor(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        if not ray.is_initialized():  # calling Ray now would start a local cluster
            raise BrokenPipeError
        try:
            return ray.get(getattr(self._actor, method).remote(*arguments), timeout=timeout)
        except RayError as error:
            raise BrokenPipeError from error


def _check_reachable(address: str) -> None:
    """Raise `OSError` if `address` is unreachable, since `ray.init` would retry for many minutes."""
    if address != "auto":
        parts = urlsplit(f"//{address.removeprefix('ray://')}")
        socket.create_connection((parts.hostname, parts.port or 0), CONNECT_TIMEOUT_S).close()


def _create_actor_class() -> type:
    """Define the actor class locally, so that Ray pickles it by value: the nodes do not have kernelpair."""

    class KernelpairEngine:
        def __init__(self, python: str) -> None:
            self.stderr_file: Any = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the actor exits)
            self.pin_cpu_cores()
            # If Python cannot start, sh writes the reason to stderr.
            command = ["sh", "-c", 'exec "$0" -c "$1"', python or sys.executable, LOADER_SOURCE]
            self.engine: Any = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.stderr_file
            )

        def pin_cpu_cores(self) -> None:
            """Use only this GPU's share of the cores, so that compiling cannot slow other engines."""
            node_id = ray.get_runtime_context().get_node_id()
            gpu_count = int(
                next(node for node in ray.nodes() if node["NodeID"] == node_id)["Resources"].get("GPU", 0)
            )
            cores, gpu_id = sorted(os.sched_getaffinity(0)), str(next(iter(ray.get_gpu_ids()), ""))
            if gpu_id.isdecimal() and 1 < gpu_count <= len(cores):
                cores_per_gpu = len(cores) // gpu_count
                os.sched_setaffinity(0, cores[int(gpu_id) % gpu_count * cores_per_gpu :][:cores_per_gpu])

        def write(self, data: bytes) -> None:
            self.engine.stdin.write(data)
            self.engine.stdin.flush()

        def read(self) -> bytes:
            return bytes(self.engine.stdout.read1(READ_BYTES))

        def terminate(self) -> tuple[int, str]:
            self.engine.terminate()
            exit_code = self.engine.wait(SHUTDOWN_TIMEOUT_S)
            self.stderr_file.seek(0)
            return exit_code, self.stderr_file.read()[-8000:].decode(errors="replace")

    return KernelpairEngine
