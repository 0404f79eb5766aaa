"""Times Triton kernels under plain Python and under cudadbg: `python benchmarks/triton_overhead`.

It needs a GPU and PyTorch, and fails if a kernel is too slow, has no probes, or gives other bits.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = 1.10
ROUNDS = 15
SCRIPT = Path(__file__).with_name("kernels.py")


def start(*command):
    return subprocess.Popen([sys.executable, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def answer(process):
    return json.loads(process.stdout.readline() or sys.exit("The kernels' script failed."))


def milliseconds(process, name):
    print(name, file=process.stdin, flush=True)
    return answer(process)


def medians(processes, name):
    """The processes take turns, so that a change in the card's clock or temperature meets both."""
    rounds = [[milliseconds(process, name) for process in processes] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main():
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        with start(SCRIPT) as plain, start("-m", "cudadbg", "run", SCRIPT, "--json", file.name) as probed:
            digests, probed_digests = answer(plain), answer(probed)
            times = {name: medians([plain, probed], name) for name in digests}
            probed.communicate()
        report = json.loads(Path(file.name).read_text())
    launches = {launch["kernel"]: launch for launch in report["launches"]}
    print(f"{report['device']}\n{'kernel':12}{'plain ms':>10}{'probed ms':>11}{'ratio':>7}{'registers':>12}  result")
    passed = True
    for name, (before, after) in times.items():
        launch, same = launches[name], digests[name] == probed_digests[name]
        registers = f"{launch['plain_registers']}, {launch['registers']}"
        result = "NO PROBES" if not launch["probed"] else "identical" if same else "DIFFERENT"
        print(f"{name:12}{before:10.3f}{after:11.3f}{after / before:7.3f}{registers:>12}  {result}")
        passed &= after / before <= TARGET and result == "identical"
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
