"""Disassembles machine code with nvdisasm, and tells from a thread's place in it what the thread is doing."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from typing import NamedTuple

from cudadbg._build.toolkit import all_toolkits
from cudadbg._target.dumps import Doing

_WIDTH = 16  # bytes an instruction, from sm_70 on
_LONGEST_LOOP = 64 * _WIDTH
_LONGEST_RUN_ON = 12 * _WIDTH
_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;")
_GUARD = r"(?:@!?U?P\w+ )?"
_BARRIER = re.compile(rf"{_GUARD}(?:BAR\.(?:SYNC|RED)|UCGABAR_WAIT)")
_ARITHMETIC = re.compile(
    rf"{_GUARD}U?(?:[IF](?:ADD|MAD|MUL|FMA|SETP|MNMX)|MOV|SHF|LOP|LEA|SEL|PRMT|VIADD|LDC|CCTL|S2U?R)"
)
_BRANCH = re.compile(rf"{_GUARD}BRA(?:\.\w+)* (?:!?U?P\w+, )?0x([0-9a-f]+)")
_MBARRIER_WAIT = re.compile(rf"{_GUARD}SYNCS\.PHASECHK")
_POLL = re.compile(rf"{_GUARD}(?:LD[GS]?\.\S*STRONG|ATOM[GS]?\.\S* (?:P\w, )?R\d)")
_GLOBAL_ADDRESS = re.compile(r"(?:LDG?|ATOMG?)\.E(\S*) .*?\[R(\d+)(?:\.64)?(?:\+(-?0x[0-9a-f]+))?\]")
_SIZES = {"8": 1, "16": 2, "64": 8, "128": 16}


class Reading(NamedTuple):
    doing: Doing
    offset: int  # of the barrier or the poll, where that is not the thread's next instruction
    exact: bool = True
    # For a poll of a fixed word of global memory: the first of two registers, a displacement, and the size.
    word: tuple[int, int, int] | None = None


def find_nvdisasm() -> str | None:
    return shutil.which("nvdisasm") or next(
        filter(None, (shutil.which(each.tool("nvdisasm")) for each in all_toolkits())), None
    )


def disassemble(code: bytes, capability: int) -> dict[int, str]:
    """By offset. Empty without nvdisasm."""
    if not (tool := find_nvdisasm()):
        return {}
    with tempfile.NamedTemporaryFile() as file:
        file.write(code)
        file.flush()
        arch = f"SM{capability}{'a' * (capability == 90)}"
        text = subprocess.run([tool, "--binary", arch, file.name], capture_output=True, text=True).stdout
    return {int(offset, 16): " ".join(words.split()) for offset, words in _LINE.findall(text)}


def read_place(code: dict[int, str], offset: int) -> Reading:
    """`offset` is that of the thread's next instruction."""
    here = code.get(offset, "")
    if "WARPSYNC" in here:  # a warp gathers before each barrier
        barrier = _barrier_next(code, range(offset + _WIDTH, offset + 4 * _WIDTH, _WIDTH))
        return Reading("at-warp-sync", offset) if barrier is None else Reading("at-barrier", barrier)
    if _BARRIER.match(here):
        return Reading("at-barrier", offset)
    if "BSYNC" in here:
        return Reading("parked", offset)
    if loop := _loop_around(code, offset):
        if wait := next((at for at in loop if _MBARRIER_WAIT.match(code[at])), None):
            return Reading("at-mbarrier", wait)
        polls = [at for at in loop if _POLL.match(code[at])]
        if polls and not any(_BARRIER.match(code[at]) for at in loop):
            return Reading("polling", polls[0], word=_word(code, loop, polls[0]) if len(polls) == 1 else None)
    # A warp runs on past a barrier until it needs memory or branches, so one that was just let go looks the same.
    barrier = _barrier_next(code, range(offset - _WIDTH, offset - _LONGEST_RUN_ON, -_WIDTH))
    return Reading("running", offset) if barrier is None else Reading("at-barrier", barrier, exact=False)


def _barrier_next(code: dict[int, str], offsets: range) -> int | None:
    """The first of these that is not arithmetic, if it is a barrier."""
    first = next((at for at in offsets if not _ARITHMETIC.match(code.get(at, ""))), -1)
    return first if _BARRIER.match(code.get(first, "")) else None


def _loop_around(code: dict[int, str], offset: int) -> range | None:
    ends = range(offset, offset + _LONGEST_LOOP, _WIDTH)
    branches = ((int(found[1], 16), at) for at in ends if (found := _BRANCH.match(code.get(at, ""))))
    loops = [range(start, end + _WIDTH, _WIDTH) for start, end in branches if end - _LONGEST_LOOP < start <= offset]
    return min(loops, key=len, default=None)


def _word(code: dict[int, str], loop: range, poll: int) -> tuple[int, int, int] | None:
    """None if the loop so much as names the address's registers elsewhere, since it might change them."""
    if not (found := _GLOBAL_ADDRESS.search(code[poll])):
        return None
    register = int(found[2])
    rest = " ".join(code[at].replace(f"[R{register}", "[") for at in loop)
    if re.search(rf"\bR(?:{register}|{register + 1})\b", rest):
        return None
    bits = re.search(r"\.[US]?(8|16|64|128)\b", found[1])
    return register, int(found[3] or "0", 16), _SIZES[bits[1]] if bits else 4
