"""A real Ray head and a second node, both on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
HEAD, NODE = "127.0.0.2", "127.0.0.3"  # Ray would swap 127.0.0.1 for the machine's outside address.


@contextmanager
def ray_cluster(cores):
    """Yield its address, and the variables that a client needs.

    The head has no cores, so every job runs on the other node.
    """
    variables = {**QUIET, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with socket.create_server((HEAD, 0)) as probe:
        port = probe.getsockname()[1]
    address = f"{HEAD}:{port}"
    start = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
    start += ["--object-store-memory=200000000"]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        # Without this file in its home, the head asks cloud metadata services where it is running,
        # even with usage reporting off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        head = ["--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false"]
        roles = {
            HEAD: [*head, f"--temp-dir={folder}"],
            NODE: ["--address", address, f"--num-cpus={cores}"],
        }
        for host, role in roles.items():
            log = Path(folder, f"{host}.log")
            node = subprocess.Popen(
                [*start, *role, f"--node-ip-address={host}"],
                cwd=folder,
                env={**os.environ, **variables, "HOME": folder, "PYTHONUNBUFFERED": "1"},
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
            )
            stack.callback(node.wait)
            stack.callback(node.terminate)
            while "Ray runtime started" not in log.read_text():
                assert node.poll() is None, log.read_text()
                time.sleep(0.1)
        yield address, variables
