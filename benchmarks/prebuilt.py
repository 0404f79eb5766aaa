"""Runs the corpus as executables that plain `nvcc -lineinfo` built, and compares with the answers. It needs a GPU.

python benchmarks/prebuilt.py [--no-instrument] [--expecting hung] [--folder BUILT] [NAME ...]
"""

import argparse
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomli

from cudadbg._build.toolkit import find_toolkit
from cudadbg._frontend.runs import run_files
from cudadbg._gpu.card import find_card
from cudadbg._options import Options

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
PATHS = {path.stem: path for path in PROGRAMS.glob("*/*.cu")}


def build(name, folder):
    if not (folder / name).exists():
        nvcc = [find_toolkit().tool("nvcc"), "-lineinfo", f"-arch={find_card().arch}"]
        subprocess.run([*nvcc, PATHS[name], "-o", folder / name], check=True)


def judge(program, case, instrument):
    is_hang, began = case["verdict"] == "hung", time.monotonic()
    timeout = (10 if instrument else 0.3) if is_hang else None
    options = Options(stdin="", args=tuple(case.get("args", ())), instrument=instrument, timeout=timeout)
    record = run_files([program], options, lambda *_: None, lambda _: None)
    cause, lines = record.cause, {each.line for each in record.threads}
    if case["verdict"] == "finished":
        is_right = (record.verdict, record.stdout) == ("finished", case["stdout"])
    elif is_hang and not instrument:
        is_right = record.level == "dump" and bool(lines & set(case["lines"]))
    else:
        kinds = (case["cause"], *case.get("also_ok", ()))
        is_right = bool(cause and cause.kind in kinds and set(cause.lines[:1]) & set(case["lines"]))
    seen = f"{cause.kind} {cause.lines}" if cause else sorted(filter(None, lines)) or ""
    remark = "right" if is_right else f"WRONG {record.notes}"
    print(f"{program.name:24} {time.monotonic() - began:4.1f} s {record.verdict} {seen} {remark}", flush=True)
    return is_right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--no-instrument", dest="instrument", action="store_false")
    parser.add_argument("--expecting", choices=["finished", "hung", "fault"])
    parser.add_argument("--folder", type=Path, help="where to keep the executables")
    options = parser.parse_args()
    cases = {
        name: case
        for path in sorted(PROGRAMS.glob("*/cases.toml"))
        for name, case in tomli.loads(path.read_text()).items()
        if case.get("measured") and not case.get("managed")
        if options.expecting in (None, case["verdict"]) and name in (options.names or [name])
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: build(name, folder), cases))
        right = sum(judge(folder / name, case, options.instrument) for name, case in cases.items())
    print(f"{right} of {len(cases)} right")


if __name__ == "__main__":
    main()
