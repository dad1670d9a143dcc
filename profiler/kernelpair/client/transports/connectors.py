"""Connectors, which start an engine on each kind of execution host."""

import re
import shlex
import shutil
from importlib.util import find_spec
from typing import Protocol

from kernelpair.client.transports.pipes import (
    LOADER_SOURCE,
    Disconnect,
    PipeTransport,
    Transport,
    format_exit_reason,
)
from kernelpair.model.errors import SetupError
from kernelpair.model.execution_host import ExecutionHost

# These options override the user's ssh config. Its keys, host aliases and jump hosts still apply.
_SSH_OPTIONS = (
    *("BatchMode=yes", "StrictHostKeyChecking=yes"),
    *("ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no", "Tunnel=no"),
    *("RequestTTY=no", "RemoteCommand=none", "Compression=yes"),
    *("ConnectTimeout=20", "ServerAliveInterval=5", "ServerAliveCountMax=4"),
)


class Connector(Protocol):
    needs_file_transfer: bool
    """Whether the user's files must be sent."""
    idle_timeout_s: float | None

    def get_engine_capacity(self) -> int:
        """Return the number of engines that the host can run now."""

    def connect(self) -> Transport: ...

    def close(self) -> None: ...


class PythonConnector:
    needs_file_transfer = False
    idle_timeout_s: float | None = None

    def __init__(self, host: ExecutionHost) -> None:
        self._host = host

    def get_engine_capacity(self) -> int:
        return 1

    def connect(self) -> Transport:
        return PipeTransport([self._host.python, "-c", LOADER_SOURCE], self._describe_exit)

    def close(self) -> None:
        pass

    def _describe_exit(self, exit_code: int, stderr_text: str) -> Disconnect:
        return Disconnect(f"The engine in {self._host} exited: {format_exit_reason(exit_code, stderr_text)}.")


class SshConnector(PythonConnector):
    needs_file_transfer = True

    def connect(self) -> Transport:
        if not shutil.which("ssh"):
            raise SetupError(
                "This machine has no ssh. Install OpenSSH's client, such as Debian's openssh-client."
            )
        # Ssh runs a command in the home directory.
        python = re.sub(r"^~/", "./", self._host.python or "python3")
        command = f"exec {shlex.quote(python)} -c {shlex.quote(LOADER_SOURCE)}"
        return PipeTransport(
            ["ssh", *(f"-o{option}" for option in _SSH_OPTIONS), "--", self._host.host, command],
            self._describe_exit,
        )

    def _describe_exit(self, exit_code: int, stderr_text: str) -> Disconnect:
        host = self._host.host
        ssh_command = f"`ssh {host}`"
        if "IDENTIFICATION HAS CHANGED" in stderr_text:
            text = (
                f"{host}'s key has changed. Find out why before you trust it: {ssh_command} shows both keys."
            )
        elif "Host key verification failed" in stderr_text:
            text = (
                f"{host}'s key is not known yet. Run {ssh_command} once, check the fingerprint and accept it."
            )
        elif exit_code == 255 and re.search("Permission denied|Too many authentication", stderr_text):
            text = (
                f"{host} refused the login. Make {ssh_command} work with no prompt: "
                "use ssh-copy-id or ssh-add."
            )
        elif exit_code in (126, 127):
            text = f"{host} cannot run {self._host.python or 'python3'}. Select its Python with --python."
        elif exit_code == 255:
            return Disconnect(
                f"Cannot connect to {host}: {format_exit_reason(exit_code, stderr_text)}. "
                f"Check that {ssh_command} works."
            )
        else:
            return super()._describe_exit(exit_code, stderr_text)
        return Disconnect(text, is_permanent=True)


def create_connector(host: ExecutionHost) -> Connector:
    if not host.ray:
        return SshConnector(host) if host.host else PythonConnector(host)
    try:
        from kernelpair.client.transports.ray_cluster import RayConnector
    except ModuleNotFoundError as error:
        raise SetupError(
            "A cluster requires Ray, in the cluster's version: pip install 'kernelpair[ray]'"
        ) from error
    if host.ray.startswith("ray://") and not find_spec("grpc"):
        raise SetupError(
            f"{host.ray} requires Ray Client, in the cluster's version: pip install 'ray[client]'"
        )
    return RayConnector(host)
