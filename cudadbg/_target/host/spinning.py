"""Finds the memory that a host thread polls, from a few hundred single steps of x86-64 code."""

from __future__ import annotations

import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from cudadbg._target.worker import Allocation

_REGISTERS = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp".split()  # noqa: SIM905
_OPERAND = re.compile(r"(BYTE|WORD|DWORD|QWORD) PTR \[([^\]]+)\](,?)")
_BYTES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8}
_ONLY_READS = ("cmp", "test", "bt")
_MOST_WORDS = 4
_FEWEST_PASSES = 3
_NEAR = 256  # bytes of code that one listing covers


def polled_words(binary: str, steps: NDArray[Any], allocations: Sequence[Allocation]) -> tuple[tuple[int, int], ...]:
    """The address and size of each word of mapped memory that it reads again and again, if it writes none."""
    mapped = [each for each in allocations if each.kind in ("host", "managed")]
    code = _listing(binary, sorted(set(steps["counter"].tolist()) - {0})) if mapped else {}
    reads = Counter[tuple[int, int]]()
    for counter, registers in zip(steps["counter"].tolist(), steps["registers"].tolist(), strict=True):
        text = code.get(counter, "")
        if not (found := _OPERAND.search(text)) or text.startswith(("nop", "prefetch")):
            continue
        address = _evaluate(found[2], dict(zip(_REGISTERS, registers, strict=True)))
        if address and any(0 <= address - each.address < each.size for each in mapped):
            if found[3] and not text.startswith(_ONLY_READS):
                return ()
            reads[address, _BYTES[found[1]]] += 1
    return tuple(reads) if len(reads) <= _MOST_WORDS and min(reads.values(), default=0) >= _FEWEST_PASSES else ()


def _listing(binary: str, counters: list[int]) -> dict[int, str]:
    code: dict[int, str] = {}
    for counter in counters:
        if counter not in code:
            span = [f"--start-address={counter}", f"--stop-address={counter + _NEAR}"]
            command = ["objdump", "--disassemble", "-Mintel", "--no-show-raw-insn", *span, binary]
            listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
            code |= {int(at, 16): text for at, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.M)[:-1]}
    return code


def _evaluate(expression: str, registers: dict[str, int]) -> int | None:
    total = 0
    for sign, term, scale in re.findall(r"([+-]?)(\w+)(?:\*(\d))?", expression):
        if term not in registers and not term.startswith("0x"):
            return None
        total += (registers[term] if term in registers else int(term, 16)) * int(scale or 1) * int(f"{sign}1")
    return total % 2**64
