"""Whether the debugger's values are those that printf gives at the same place.

python benchmarks/debugger/agreement.py [FILE ...]

Before each statement it puts a printf of every number that is in scope: variables, their members, and the ends of
arrays. Two threads then stop there a few times, and each value that the debugger claims to know is compared.
"""

import contextlib
import io
import re
import struct
import sys
from collections import Counter
from pathlib import Path

import cudadbg
from cudadbg._frontend.debugger import current
from cudadbg._symbols import layout, types
from cudadbg._symbols.operands import kind_of

FOLDER = Path(__file__).parent
OTHERS = sorted(FOLDER.parent.glob("mutation/programs/*.cu"))
PROGRAMS = [*sorted(FOLDER.glob("programs/*.cu")), *OTHERS[::2], *OTHERS[1::10]]
THREADS = "blockIdx.x + blockIdx.y + threadIdx.y == 0 && threadIdx.x < 2"
VISITS = 3
MOST_VALUES = 28  # printf takes 32 arguments


def numbers_in(name, type_):
    """Expressions, with the kind of each."""
    found = types.bare(type_)
    if isinstance(found, types.Pointer) and found.is_reference:
        yield from numbers_in(name, found.target)
    elif isinstance(found, types.Array):
        for index in {0, (found.count or 1) - 1}:
            yield from numbers_in(f"{name}[{index}]", found.element)
    elif not isinstance(found, types.Struct) or "float" in (kind_of(found) or ""):
        yield from [(name, kind_of(found))] if kind_of(found) else []
    elif "::" not in found.name:  # a library's or a lambda's members are private
        for part in layout.parts(found):
            yield from numbers_in(name + part.path, part.type) if part.path and "._" not in part.path else ()


def places(text):
    """By line, the numbers that are in scope where a statement begins it."""
    lines, found = text.split("\n"), {}
    for routine in current.commands().session.target.routines():
        for (_, _, line), index in routine.first_statements.items():
            before = next(each for each in (re.sub("//.*", "", each).strip() for each in lines[line - 2 :: -1]) if each)
            if before[-1] not in ";{}" or re.match(
                r"\s*(?:else|case|default|}|__|template|auto \w+ = \[)", lines[line - 1]
            ):
                continue
            variables = {}
            for each in routine.activations(index)[0].variables:
                if each.declared and each.declared.line < line:
                    variables.setdefault(each.name, each.type)
            found.setdefault(line, []).append([number for each in variables.items() for number in numbers_in(*each)])
    # Each instance of a template may have other types.
    return {line: each[0][:MOST_VALUES] for line, each in found.items() if each[0] and each.count(each[0]) == len(each)}


def with_printfs(text, shown):
    lines = text.split("\n")
    for line, numbers in shown.items():
        formats = " ".join("%.17g" if "float" in kind else "%llx" for _, kind in numbers)
        values = ", ".join(
            f"(double){'(float)' * kind.endswith('16')}{name}" if "float" in kind else f"(long long){name}"
            for name, kind in numbers
        )
        lines[line - 1] = f'if ({THREADS}) printf("@{line} %d {formats}\\n", threadIdx.x, {values}); {lines[line - 1]}'
    return "#include <cstdio>\n" + "\n".join(lines)


def is_same(kind, told, printed):
    if "float" not in kind:
        bits = int(re.sub(r"\D", "", kind) or 8)
        return int(told, 16) == int(printed, 16) % 2**bits
    return struct.pack("d", float(told)) == struct.pack("d", float(printed)) or ("nan" in told and "nan" in printed)


def compare(path):
    """The variables that agreed, the number of values that did, those not known, and those that differed."""
    text = path.read_text()
    cudadbg.debug(text)
    shown, told, visits = places(text), {}, Counter()
    with cudadbg.debug(with_printfs(text, shown), time_limit=60) as debugger, contextlib.redirect_stdout(io.StringIO()):
        numbers = {}
        for line, thread in ((line, thread) for line in shown for thread in range(2)):
            answer = debugger.execute(f"break {line + 1} if {THREADS} && threadIdx.x == {thread}")
            numbers[answer.split()[1]] = line, thread
        answer = debugger.execute("run")
        while hit := re.search(r"^Breakpoint (\d+),", answer, re.M):
            line, thread = place = numbers[hit[1]]
            questions = (
                f"print (double){name}" if "float" in kind else f"print/x {name}" for name, kind in shown[line]
            )
            told[line, thread, visits[place]] = [debugger.execute(each).partition(" = ")[2] for each in questions]
            visits[place] += 1
            # A stop is of a whole warp, so the other thread's visit may go with this one.
            other = next(number for number, each in numbers.items() if each == (line, 1 - thread))
            debugger.execute(f"disable {other}" + f" {hit[1]}" * (visits[place] == VISITS))
            answer = debugger.execute("continue")
    assert "exited" in answer, answer
    printed, visits = {}, Counter()
    for line, thread, values in re.findall(r"@(\d+) (\d) (.*)", cudadbg.last().stdout):
        printed[int(line), int(thread), visits[line, thread]] = values.split()
        visits[line, thread] += 1
    agreed, values, unknown, wrong = set(), 0, [], []
    for place, answers in told.items():
        for (name, kind), answer, truth in zip(shown[place[0]], answers, printed[place], strict=True):
            if answer.startswith("<"):
                unknown.append(f"{name} on line {place[0]} {answer}")
            elif is_same(kind, answer, truth):
                agreed.add(re.match(r"\w+", name)[0])
                values += 1
            else:
                wrong.append(f"{name} on line {place[0]} is {truth}, not {answer}")
    return agreed, values, unknown, wrong


if __name__ == "__main__":
    totals = Counter()
    for path in [Path(each) for each in sys.argv[1:]] or PROGRAMS:
        agreed, values, unknown, wrong = compare(path)
        counts = Counter(programs=1, variables=len(agreed), values=values, unknown=len(unknown), wrong=len(wrong))
        totals.update(counts)
        print(
            path.stem,
            dict(counts),
            *dict.fromkeys(unknown + wrong),
            sep="\n  " if unknown or wrong else " ",
            flush=True,
        )
    print("in all", dict(totals))
    sys.exit(bool(totals["wrong"]))
