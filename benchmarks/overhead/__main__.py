"""Kernel time under cudadbg over the plain build, on a GPU, with `nvcc -G` and synccheck beside it.

usage: python benchmarks/overhead [--only-cudadbg]
"""

import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = 3


def build(source: Path, folder: str, *flags: str) -> str:
    program = f"{folder}/{source.stem}{flags[0]}"
    subprocess.run(["nvcc", "-arch=native", "-std=c++17", *flags, source, "-o", program], check=True)
    return program


def milliseconds(command: list[str]) -> dict[str, float]:
    rows = map(str.split, subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines())
    return {row[0]: float(row[1]) for row in rows if len(row) == 2 and row[1].replace(".", "").isdigit()}


def compare(source: Path, folder: str, *, with_others: bool) -> None:
    with ThreadPoolExecutor() as pool:
        plain, debug = pool.map(lambda flags: build(source, folder, *flags), [("-O2", "-lineinfo"), ("-G",)])
    probed = [sys.executable, "-m", "cudadbg", "run", str(source), "--backend", "gpu"]
    rounds = [(milliseconds([plain]), milliseconds(probed)) for _ in range(ROUNDS)]
    base, ours = (
        {name: statistics.median(each[side][name] for each in rounds) for name in rounds[0][0]} for side in (0, 1)
    )
    columns = {"cudadbg": ours}
    if with_others:  # once is enough for ratios this large
        columns["nvcc -G"] = milliseconds([debug])
        columns["synccheck"] = milliseconds(["compute-sanitizer", "--tool", "synccheck", plain])
    print(f"{source.name:16}{'plain ms':>10}", *(f"{name:>10}" for name in columns))
    for name, plain_ms in base.items():
        print(f"{name:16}{plain_ms:10.4f}", *(f"{times[name] / plain_ms:10.2f}" for times in columns.values()))
    ratios = [[times[name] / base[name] for name in base if name != "launch"] for times in columns.values()]
    print(f"{'geometric mean':26}", *(f"{statistics.geometric_mean(each):10.3f}" for each in ratios), end="\n\n")


with tempfile.TemporaryDirectory() as scratch:
    for program in ("main.cu", "own.cu"):
        compare(HERE / program, scratch, with_others="--only-cudadbg" not in sys.argv)
