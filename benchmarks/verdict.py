"""How soon each hanging corpus program is reported on a GPU, and how soon cuda-gdb lists the threads of one.

python benchmarks/verdict.py [--no-gdb]
"""

import math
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
import tomli

import cudadbg
from cudadbg._session import endings

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
PATHS = {path.stem: path for path in PROGRAMS.glob("*/*.cu")}
GDB_PATIENCE_S = 20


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
        record = cudadbg.run(PATHS[name], backend="gpu", timeout=10, check=False)._record
    finally:
        endings.record_hang = record_hang
    is_right = record.cause and record.cause.kind in (case["cause"], *case.get("also_ok", []))
    if record.verdict != "hung" or not is_right or record.cause.lines[0] not in case["lines"]:
        print(f"WRONG on {name}: {record.verdict}, {record.cause}")
    return *(times or [math.inf] * 2), sum(
        group.count for group in record.threads if group.state not in ("exited", "not-started")
    )


def gdb_seconds(name):
    """From an interrupt, sent once the kernel has hung, to the end of `info cuda threads`."""
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/{name}"
        subprocess.run(["nvcc", "-arch=native", "-lineinfo", PATHS[name], "-o", program], check=True)
        commands = ["set cuda kernel_events application", "run", "info cuda threads", "echo LISTED\\n", "kill"]
        arguments = ["cuda-gdb", "-batch", *(word for each in commands for word in ("-ex", each)), program]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        began, interrupted, rows, listed = time.monotonic(), [], 0, None
        with psutil.Popen(arguments, text=True, **streams) as gdb:

            def interrupt():
                if not interrupted:
                    interrupted.append(time.monotonic())
                    gdb.send_signal(signal.SIGINT)

            def kill():
                for process in [*gdb.children(recursive=True), gdb]:
                    process.kill()

            timers = [threading.Timer(GDB_PATIENCE_S / 3, interrupt), threading.Timer(GDB_PATIENCE_S, kill)]
            for timer in timers:
                timer.start()
            for line in gdb.stdout:
                rows += bool(re.match(r"[* ]\s*\(\d+,\d+,\d+\)", line))
                if "Launch of CUDA Kernel" in line:
                    time.sleep(0.3)
                    interrupt()
                if line.startswith("LISTED"):
                    listed = time.monotonic()
            for timer in timers:
                timer.cancel()
    if not (interrupted and listed and rows):
        return f"no whole list in {time.monotonic() - began:.0f} s"
    return (
        f"{rows:,} rows, {listed - interrupted[0]:.2f} s after the interrupt and {listed - began:.2f} s after the start"
    )


def main():
    cases = {
        name: case
        for path in sorted(PROGRAMS.glob("*/cases.toml"))
        for name, case in tomli.loads(path.read_text()).items()
        if case.get("measured")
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
