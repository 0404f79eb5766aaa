"""How soon each hanging corpus program is reported on a GPU, and how soon cuda-gdb lists the threads of one.

python benchmarks/verdict.py [--no-gdb]
"""

import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import tomllib

import cudadbg
from cudadbg._watchdog import endings

CORPUS = Path(__file__).parents[1] / "tests" / "corpus"
GDB_PATIENCE_S = 40


def measure(name, case):
    """Seconds from the launch to the finished diagnosis, and in the diagnosis; and the live threads."""
    record_hang, times = endings.record_hang, []

    def timed(record, watcher, hang):
        began = time.monotonic()
        record_hang(record, watcher, hang)
        launched = min(
            began - record.elapsed, max(work.started or 0 for work in hang.host.pending if work.launch) or began
        )
        times.extend((time.monotonic() - launched, time.monotonic() - began))

    endings.record_hang = timed
    try:
        record = cudadbg.run(CORPUS / f"{name}.cu", backend="gpu", timeout=10, check=False)._record
    finally:
        endings.record_hang = record_hang
    assert record.verdict == "hung" and record.cause.kind in (case["cause"], *case.get("also_ok", [])), name
    return *times, sum(group.count for group in record.threads if group.state not in ("exited", "not-started"))


def gdb_seconds(name):
    """From an interrupt, sent once the kernel has hung, to the end of `info cuda threads`."""
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/{name}"
        subprocess.run(["nvcc", "-arch=native", "-lineinfo", CORPUS / f"{name}.cu", "-o", program], check=True)
        commands = ["run", "info cuda threads", "echo LISTED\\n", "kill"]
        arguments = ["cuda-gdb", "-batch", *(word for each in commands for word in ("-ex", each)), program]
        with psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as gdb:

            def kill():
                for process in [*gdb.children(recursive=True), gdb]:
                    process.kill()

            interrupted, rows, taken = [], 0, None
            interrupt = threading.Timer(
                4, lambda: (interrupted.append(time.monotonic()), gdb.send_signal(signal.SIGINT))
            )
            deadline = threading.Timer(GDB_PATIENCE_S, kill)
            interrupt.start(), deadline.start()
            for line in gdb.stdout:
                rows += bool(re.match(r"[* ]\s*\(\d+,\d+,\d+\)", line))
                if line.startswith("LISTED") and interrupted:
                    taken = time.monotonic() - interrupted[0]
            interrupt.cancel(), deadline.cancel()
    return f"{taken:.2f} s for {rows:,} rows" if taken and rows else "no list"


def main():
    cases = {
        name: case
        for name, case in tomllib.loads((CORPUS / "cases.toml").read_text()).items()
        if case["verdict"] == "hung"
    }
    print(f"{'':16}{'verdict, s':>12}{'diagnosis, s':>14}{'live threads':>14}{'in cuda-gdb':>13}")
    verdicts = []
    for name, case in cases.items():
        verdict, diagnosis, live = measure(name, case)
        counted = sum(map(int, re.findall(r"(\d+) at ", case.get("gdb", ""))))
        print(f"{name:16}{verdict:12.2f}{diagnosis:14.3f}{live:14,}{counted:13,}", flush=True)
        verdicts.append(verdict)
    print(f"median {statistics.median(verdicts):.2f} s, slowest {max(verdicts):.2f} s")
    for name in [] if "--no-gdb" in sys.argv else ["token_pass", "phase_gate"]:
        print(f"cuda-gdb on {name}: {gdb_seconds(name)}", flush=True)


if __name__ == "__main__":
    main()
