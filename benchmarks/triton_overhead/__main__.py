"""Times Triton kernels under plain Python and under cudadbg: `python benchmarks/triton_overhead`.

It needs a GPU and PyTorch, and fails if a kernel is too slow, has no probes, or gives other bits.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = 1.10
SCRIPT = Path(__file__).with_name("kernels.py")


def results(*command):
    return json.loads(subprocess.run([sys.executable, *command], stdout=subprocess.PIPE, check=True).stdout)


def main():
    plain = results(SCRIPT)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        probed = results("-m", "cudadbg", "run", SCRIPT, "--json", file.name)
        report = json.loads(Path(file.name).read_text())
    launches = {launch["kernel"]: launch for launch in report["launches"]}
    print(f"{report['device']}\n{'kernel':12}{'plain ms':>10}{'probed ms':>11}{'ratio':>7}{'registers':>12}  result")
    passed = True
    for name, before in plain.items():
        after, launch = probed[name], launches[name]
        ratio, same = after["ms"] / before["ms"], after["digest"] == before["digest"]
        registers = f"{launch['plain_registers']}, {launch['registers']}"
        result = "NO PROBES" if not launch["probed"] else "identical" if same else "DIFFERENT"
        print(f"{name:12}{before['ms']:10.3f}{after['ms']:11.3f}{ratio:7.3f}{registers:>12}  {result}")
        passed &= ratio <= TARGET and result == "identical"
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
