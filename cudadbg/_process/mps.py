"""Has NVIDIA's Multi-Process Service stop a process's kernels, so that it can be killed.

A client that dies with a kernel running can hang or corrupt the server's other clients. The supervisor imports this
by itself, so it imports nothing of cudadbg.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable

_CONTROL = "nvidia-cuda-mps-control"
_SERVER = "nvidia-cuda-mps-server"
_PATIENCE_S = 10.0  # for all commands together: the daemon may never answer


def is_running() -> bool:
    return os.path.exists(os.path.join(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control"))


def terminate_clients(is_ours: Callable[[int], bool]) -> None:
    """Ends the GPU work of each client whose pid `is_ours`. A failure is told on stderr, since the kill must go on."""
    deadline = time.monotonic() + _PATIENCE_S

    def ask(command: str) -> list[int]:
        left = deadline - time.monotonic()
        done = subprocess.run([_CONTROL], input=f"{command}\n".encode(), capture_output=True, timeout=left)
        return [int(line) for line in done.stdout.splitlines() if line.strip().isdigit()]

    try:
        answers = [
            ask(f"terminate_client {server} {client}")
            for server in filter(_shares_our_pids, ask("get_server_list"))
            for client in dict.fromkeys(ask(f"get_client_list {server}"))
            if is_ours(client)
        ]
        trouble = None if all(answer == [0] for answer in answers) else "refused"
    except subprocess.TimeoutExpired:
        trouble = f"did not answer in {_PATIENCE_S:g} s"
    except OSError as error:
        trouble = f"cannot be run ({error.strerror})"
    if trouble:
        with contextlib.suppress(OSError):
            print(
                f"cudadbg: {_CONTROL} {trouble}, so the program was killed without the MPS server's consent. "
                "If a kernel was running, restart the server.",
                file=sys.stderr,
                flush=True,
            )


def _shares_our_pids(server: int) -> bool:
    """A server outside this container numbers processes in its own way, and one of our pids could be a stranger's."""
    try:
        with open(f"/proc/{server}/comm", "rb") as name:
            return name.read().rstrip() == _SERVER.encode()[:15]
    except OSError:
        return False
