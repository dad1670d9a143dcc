"""Creates real execution hosts for tests: a minimal Python environment and an ssh server on loopback."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sysconfig
import venv
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def require(condition, requirement):
    """Skip the test unless `condition` is true. In CI, where everything is installed, fail it instead."""
    if not condition:
        (pytest.fail if os.environ.get("KERNELPAIR_TEST_REMOTES") else pytest.skip)(f"needs {requirement}")


def create_venv(directory, *package_names):
    """Create a venv with symlinks to `package_names` and their dependencies, and return its Python."""
    venv.create(directory, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(directory)}))
    pending, seen = list(package_names), set()
    while pending:
        with suppress(metadata.PackageNotFoundError):
            distribution = metadata.distribution(pending.pop())
            if distribution.name not in seen:
                seen.add(distribution.name)
                requirements = map(Requirement, distribution.requires or ())
                pending += (
                    requirement.name
                    for requirement in requirements
                    if not requirement.marker or requirement.marker.evaluate({"extra": ""})
                )
                for top_level in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
                    with suppress(FileExistsError):
                        (site_packages / top_level).symlink_to(distribution.locate_file(top_level))
    return directory / "bin/python"


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@contextmanager
def run_ssh_server(directory):
    """Run sshd and yield a directory for PATH, whose `ssh` wrapper is configured for only this server.

    The hosts are `gateway`, `proxied` (through `gateway`), `untrusted` (unknown host key) and `unauthorized`
    (login refused).
    """
    sshd, ssh = (shutil.which(name, path=SYSTEM_PATH) for name in ("sshd", "ssh"))
    require(sshd and ssh, "OpenSSH's server and client")
    for name in ("host", "user", "other"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    (directory / "tmp").mkdir()
    (directory / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host\nAuthorizedKeysFile {directory}/user.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"SetEnv KERNELPAIR_HOME={directory}/home TMPDIR={directory}/tmp HOME={directory}\n"
        'ForceCommand printf "A banner with no newline"; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (directory / "known_hosts").write_text(f"[127.0.0.1]:{port} {(directory / 'host.pub').read_text()}")
    (directory / "config").write_text(
        "Host proxied\n ProxyJump gateway\n"
        f"Host untrusted\n UserKnownHostsFile {directory}/none\n StrictHostKeyChecking no\n"
        f"Host unauthorized\n IdentityFile {directory}/other\n"
        f"Host * !unauthorized\n IdentityFile {directory}/user\n"
        f"Host *\n HostName 127.0.0.1\n Port {port}\n User {getpass.getuser()}\n IdentitiesOnly yes\n"
        f" IdentityAgent none\n UserKnownHostsFile {directory}/known_hosts\n GlobalKnownHostsFile /dev/null\n"
    )
    write_script(
        directory / "bin/ssh",
        f'echo $$ >> {directory}/clients\nexec {shlex.quote(ssh)} -F {directory}/config "$@"',
    )
    with subprocess.Popen(
        [sshd, "-D", "-e", "-f", directory / "sshd_config"], stderr=subprocess.PIPE
    ) as server:
        try:
            assert b"listening" in (line := server.stderr.readline()), line
            yield directory / "bin"
        finally:
            server.terminate()
