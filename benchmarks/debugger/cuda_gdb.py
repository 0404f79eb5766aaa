"""Whether the debugger, on the CPU, gives the values that cuda-gdb gives on a GPU.

python benchmarks/debugger/cuda_gdb.py [FILE ...]

Both stop the first thread at its first visit to each line, and print every number that is in scope.
"""

import contextlib
import io
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from agreement import FOLDER, places

import cudadbg

FIRST = "blockIdx.x == 0 && blockIdx.y == 0 && threadIdx.x == 0 && threadIdx.y == 0"
PATIENCE_S = 60


def ours(path):
    """For each line, in the order of the visits, each question with its answer."""
    told = {}
    with cudadbg.debug(path) as debugger, contextlib.redirect_stdout(io.StringIO()):
        shown = places(path.read_text())
        lines = {debugger.execute(f"tbreak {line} if {FIRST}").split()[2]: line for line in shown}
        answer = debugger.execute("run")
        while hit := re.search(r"^Temporary breakpoint (\d+),", answer, re.M):
            line = lines[hit[1]]
            questions = [
                f"print (double){name}" if "float" in kind else f"print/x {name}"
                for name, kind in shown[line]
                # To cuda-gdb a half is a struct, and addresses differ.
                if not kind.endswith("float16") and "*" not in debugger.execute(f"whatis {name}")
            ]
            told[line] = {each: debugger.execute(each).partition(" = ")[2] for each in questions}
            answer = debugger.execute("continue")
    return dict(list(told.items())[1:])  # cuda-gdb may begin at the first


def theirs(path, told):
    commands = ["set cuda break_on_launch application", "run"]  # a condition needs a kernel to be read in
    for line, questions in told.items():
        commands += [f"tbreak {path.name}:{line} if {FIRST}", "continue"]
        commands += [f"echo \\n@{line}\\n", "frame"]
        commands += [each for question in questions for each in (f"echo \\n#{question}#", question)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", "-arch=native", "-g", "-G", path, "-o", f"{folder}/a"], check=True)
        words = ["cuda-gdb", "-batch", *(word for each in commands for word in ("-ex", each)), f"{folder}/a"]
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE_S)
    stops = (each.split("\n", 1) for each in done.stdout.split("\n@")[1:])
    seen = {
        int(line): dict(re.findall(r"(?m)^#(.*?)#\$\d+ = (.*)", text))
        for line, text in stops
        if re.search(rf"\.cu:{line}\b", text.partition("\n#print")[0])
    }
    if not any(seen.values()):
        sys.exit(f"cuda-gdb gave no values:\n{done.stdout[:3000]}")
    return seen


def is_same(one, other):
    if one.startswith("0x") or "nan" in one:
        return one == other
    return math.isclose(float(one), float(other), rel_tol=1e-6)  # the two print different numbers of digits


def main():
    counts = Counter()
    for path in map(Path, sys.argv[1:] or sorted(FOLDER.glob("programs/*.cu"))):
        told = ours(path)
        seen = theirs(path, told)
        for line, answers in told.items():
            for question, answer in answers.items():
                other = seen.get(line, {}).get(question, "<no answer>")
                outcome = "unknown" if "<" in answer + other else "same" if is_same(answer, other) else "different"
                counts[outcome] += 1
                if outcome == "different":
                    print(f"{path.name}:{line}: {question} is {answer}, and in cuda-gdb {other}")
        print(f"after {path.name}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
