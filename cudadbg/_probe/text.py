"""Spells operands and the few sequences that every probe needs.

Probes use only registers named `%cdbg_...`: `r`, `d` and `p` are 32-bit, 64-bit and predicate scratch.
"""

from __future__ import annotations

from cudadbg._analysis.dataflow import Code
from cudadbg._analysis.memory import SHARED_TAG, Access
from cudadbg._probe import table
from cudadbg._ptx.model import TYPE_BYTES, Imm, Operand, PtxError, Reg, Special, Sym

SCRATCH = ".reg .b32 %cdbg_r<20>, %cdbg_slot; .reg .b64 %cdbg_d<4>; .reg .pred %cdbg_p<4>; .reg .b16 %cdbg_h;"
# Write-through reaches the watchdog while the kernel runs. Volatile would too, but makes ptxas add a yield.
STORE = "st.global.wt"
LOAD = "ld.global.cg"


def spell(operand: Operand | None) -> str:
    match operand:
        case Reg():
            return "!" * operand.negated + operand.name.partition("@")[0]
        case Sym() | Special():
            return operand.name.partition("@")[0]
        case Imm():
            return str(operand.value)
    raise PtxError("an operand of an unexpected kind")


def guarded(guard: Reg | None) -> str:
    return f"@{spell(guard)} " if guard else ""


def opposite(guard: Reg | None) -> Reg | None:
    return guard and guard._replace(negated=not guard.negated)


def bits_of(code: Code, operand: Operand | None) -> int:
    """A literal or a symbol fits any width."""
    return 8 * TYPE_BYTES[code.function.registers[operand.name]] if isinstance(operand, Reg) else 0


def copy(code: Code, target: str, width: int, operand: Operand | None) -> str:
    """Puts an operand's bits in a register of 32 or 64 bits."""
    source, bits = spell(operand), bits_of(code, operand) or width
    if isinstance(operand, Imm):
        return f"mov.b{width} {target}, {operand.value % 2**width};"
    if isinstance(operand, Reg) and code.function.registers[operand.name] == "pred":
        return f"selp.b{width} {target}, 1, 0, {source};"
    if bits == width:
        return f"mov.b{width} {target}, {source};"
    if bits == 8:
        return f"cvt.u{width}.u8 {target}, {source};"
    staging = {16: "%cdbg_h", 32: "%cdbg_r19", 64: "%cdbg_d3"}[bits]
    return f"mov.b{bits} {staging}, {source}; cvt.u{width}.u{bits} {target}, {staging};"


def tagged_address(access: Access, target: str) -> str:
    """Puts the accessed address in a 64-bit register, with SHARED_TAG if it is in shared memory."""
    address = access.address
    if isinstance(address.base, Sym) and access.space is None:
        return f"mov.b64 {target}, 0;"
    lines = copy(access.code, target, 64, address.base or Imm(0))
    offset = address.offset + (SHARED_TAG if access.space == "shared" else 0)
    lines += f" add.s64 {target}, {target}, {offset};" if offset else ""
    if access.space is None:
        lines += f"""
            isspacep.shared %cdbg_p3, {target};
            @%cdbg_p3 cvta.to.shared.u64 {target}, {target};
            @%cdbg_p3 or.b64 {target}, {target}, {SHARED_TAG};"""
    return lines


def find_slot() -> str:
    return f"""
        mov.u32 %cdbg_r0, %smid; mov.u32 %cdbg_r1, %nwarpid; mov.u32 %cdbg_r2, %warpid;
        mad.lo.u32 %cdbg_r0, %cdbg_r0, %cdbg_r1, %cdbg_r2;
        min.u32 %cdbg_r0, %cdbg_r0, {table.WARP_SLOTS - 1};
        mov.u32 %cdbg_r1, %laneid;
        mad.lo.u32 %cdbg_slot, %cdbg_r0, 32, %cdbg_r1;"""


def record_address(size: int, index: str = "%cdbg_slot", target: str = "%cdbg_d0") -> str:
    """Add the array's offset to this when using it."""
    return f"ld.const.u64 {target}, [{table.SYMBOL}]; mad.wide.u32 {target}, {index}, {size}, {target};"


def store_site(number: int, guard: str = "") -> str:
    return f"""{record_address(table.SITE.itemsize)}
        mov.b16 %cdbg_h, {number}; {guard}{STORE}.b16 [%cdbg_d0+{table.SITES_AT}], %cdbg_h;"""


def packed(target: str, special: str, axes: str, shift: int) -> str:
    """Joins the axes of a special register, the first one lowest."""
    lines = [f"mov.u32 {target}, {special}.{axes[-1]};"]
    for axis in axes[-2::-1]:
        lines.append(f"mov.u32 %cdbg_r19, {special}.{axis}; mad.lo.u32 {target}, {target}, {1 << shift}, %cdbg_r19;")
    return " ".join(lines)


def block_name() -> str:
    """The first three words of a warp's record, in r4 to r6."""
    return f"""
        mov.u64 %cdbg_d3, %gridid; cvt.u32.u64 %cdbg_r4, %cdbg_d3;
        mov.u32 %cdbg_r5, %ctaid.x; {packed("%cdbg_r6", "%ctaid", "yz", 16)}"""


def linear(target: str, position: str, extent: str) -> str:
    lines = [f"mov.u32 {target}, {position}.z;"]
    for axis in "yx":
        lines.append(f"mov.u32 %cdbg_r18, {extent}.{axis}; mov.u32 %cdbg_r19, {position}.{axis};")
        lines.append(f"mad.lo.u32 {target}, {target}, %cdbg_r18, %cdbg_r19;")
    return " ".join(lines)


class Edits:
    """Changes to a text, applied at the end. Those at one offset keep their order within a priority."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._changes: list[tuple[int, int, int, int, str]] = []

    def between(self, start: int, end: int) -> str:
        return self._text[start:end]

    def insert(self, at: int, lines: str, priority: int = 0) -> None:
        self.replace(at, at, lines, priority)

    def replace(self, start: int, end: int, lines: str, priority: int = 9) -> None:
        statements = "".join(f"\t{line.strip()}\n" for line in lines.splitlines() if line.strip())
        self._changes.append((start, priority, len(self._changes), end, "\n" + statements))

    def apply(self) -> str:
        parts, done = [], 0
        for start, _, _, end, lines in sorted(self._changes):
            parts += [self._text[done:start], lines]
            done = max(done, end)
        return "".join([*parts, self._text[done:]])
