"""The probes around syncs, calls and locks, and at a thread's exit."""

from __future__ import annotations

from cudadbg._analysis.dataflow import Code
from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._analysis.syncs import FULL_MASK
from cudadbg._probe import table
from cudadbg._probe.plan import Site, takes_lock
from cudadbg._probe.text import (
    STORE,
    Edits,
    copy,
    find_slot,
    guarded,
    linear,
    opposite,
    record_address,
    spell,
    store_site,
    tagged_address,
)
from cudadbg._ptx.model import Imm, Instruction

_OPERAND_AT = table.PROGRESS_AT + 12
AFTER = -5  # what follows an instruction goes before what precedes the next


def fixed_operand(site: Site) -> int | None:
    """A sync's mask, or its barrier's number and count, if the code alone tells."""
    assert site.sync
    operand, count = (
        site.code.constant(each, site.instruction) for each in (site.sync.operand, site.sync.count or Imm(0))
    )
    return None if operand is None or count is None else (operand | count << 8) & FULL_MASK


def mark_sync(edits: Edits, site: Site) -> None:
    code, instruction, sync = site.code, site.instruction, site.sync
    assert sync and site.last
    lines = [copy(code, "%cdbg_r3", 32, sync.operand)]
    if sync.count is not None:
        lines += [copy(code, "%cdbg_r4", 32, sync.count), "mad.lo.u32 %cdbg_r3, %cdbg_r4, 256, %cdbg_r3;"]
    guard = ""
    if sync.kind == "warp-sync":
        # Lanes that arrive together cannot block, and that is the common case.
        lines.append("activemask.b32 %cdbg_r4; and.b32 %cdbg_r4, %cdbg_r4, %cdbg_r3;")
        lines.append("setp.ne.u32 %cdbg_held, %cdbg_r4, %cdbg_r3;")
        if instruction.guard:
            lines.append(f"{guarded(opposite(instruction.guard))}setp.ne.u32 %cdbg_held, 0, 0;")
        guard = "@%cdbg_held "
    if fixed_operand(site) is None:
        lines += [record_address(table.PROGRESS.itemsize), f"{guard}{STORE}.b32 [%cdbg_d0+{_OPERAND_AT}], %cdbg_r3;"]
    edits.insert(instruction.start, "\n".join([*lines, store_site(site.number, guard or guarded(instruction.guard))]))
    edits.insert(site.last.end, store_site(site.number + 1, guard), AFTER)


def mark_call(edits: Edits, site: Site, depth: int, after: str = "") -> None:
    guard = guarded(site.instruction.guard)
    if site.kind == "library":
        before = store_site(site.number, guard)
    elif depth < table.CALL_DEPTH:
        before = f"""{record_address(table.CALLS.itemsize)}
            mov.b16 %cdbg_h, {site.number}; {guard}{STORE}.b16 [%cdbg_d0+{table.CALLS_AT + 2 * depth}], %cdbg_h;"""
    else:
        before = ""
    # Nothing may come between a call and the moves of its arguments and results, so go outside their braces.
    start, end = _call_extent(site.code, site.instruction)
    edits.insert(start, before)
    edits.insert(end, f"{store_site(site.number + 1, guard)}\n{after}", AFTER)


def _call_extent(code: Code, call: Instruction) -> tuple[int, int]:
    first = last = call.index
    block = code.graph.blocks[code.block(call)]

    def passes(index: int, op: str) -> bool:
        each = code.instructions[index]
        return each.op == op and each.space == "param" and each.scope == call.scope

    while first > block.start and passes(first - 1, "st"):
        first -= 1
    while last + 1 < block.end and passes(last + 1, "ld"):
        last += 1
    return code.instructions[first].start, code.instructions[last].end


def mark_recursion(site: Site) -> str:
    return f"""{store_site(site.number)}
        {record_address(table.PROGRESS.itemsize)}
        red.global.add.u64 [%cdbg_d0+{table.PROGRESS_AT}], 1;"""


def mark_lock(edits: Edits, site: Site) -> None:
    """Records who took the lock last. The key comes from its address, since the holder's slot may be reused."""
    code, instruction = site.code, site.instruction
    access = takes_lock(code, instruction)
    assert access and access.size
    width = 8 * access.size
    expected = "%cdbg_d2" if width == 64 else "%cdbg_r17"
    old = "%cdbg_d0" if width == 64 else "%cdbg_r16"
    edits.insert(
        instruction.start,
        f"{tagged_address(access, '%cdbg_d1')} {copy(code, expected, width, instruction.operands[2])}",
        1,
    )
    failed = "ne" if "cas" in instruction.mods else "eq"
    skipped = f"{guarded(opposite(instruction.guard))}" if instruction.guard else ""
    edits.insert(
        instruction.end,
        f"""
        mov.b{width} {old}, {spell(instruction.operands[0])};
        setp.{failed}.b{width} %cdbg_p0, {old}, {expected};
        {skipped and f"{skipped}setp.eq.u32 %cdbg_p0, 0, 0;"}
        {linear("%cdbg_r5", "%tid", "%ntid")} mad.lo.u32 %cdbg_r5, %cdbg_r5, 65536, {site.number};
        {linear("%cdbg_r6", "%ctaid", "%nctaid")}
        mov.u64 %cdbg_d3, %gridid; cvt.u32.u64 %cdbg_r7, %cdbg_d3;
        mov.b64 {{%cdbg_r4, %cdbg_r3}}, %cdbg_d1;
        setp.eq.u32 %cdbg_p1, %cdbg_r3, {SHARED_TAG >> 32};
        @%cdbg_p1 and.b32 %cdbg_r4, %cdbg_r4, {SHARED_OFFSET};
        @%cdbg_p1 add.u32 %cdbg_r3, %cdbg_r3, %cdbg_r6;
        mad.lo.u32 %cdbg_r4, %cdbg_r3, {table.MIX}, %cdbg_r4;
        mul.lo.u32 %cdbg_r3, %cdbg_r4, {table.MIX}; shr.u32 %cdbg_r3, %cdbg_r3, {32 - table.LOCK_BITS};
        {record_address(table.LOCK.itemsize, "%cdbg_r3")}
        @!%cdbg_p0 {STORE}.v4.b32 [%cdbg_d0+{table.LOCKS_AT}], {{%cdbg_r4, %cdbg_r5, %cdbg_r6, %cdbg_r7}};""",
        AFTER - 1,
    )


def lock_key(address: int, block: int) -> tuple[int, int]:
    """The key that `mark_lock` gives a lock, and the index of its record."""
    high, low = divmod(address, 2**32)
    if address & SHARED_TAG:
        high, low = high + block, low & SHARED_OFFSET
    key = (high * table.MIX + low) % 2**32
    return key, key * table.MIX % 2**32 >> 32 - table.LOCK_BITS


def mark_exits(edits: Edits, code: Code, slot_is_kept: bool) -> None:
    """Marks the branches that lead to a bare exit, not the exit itself.

    A probe there would be a place for the warp to rejoin, and lanes that used to exit would wait at it.
    """
    graph = code.graph
    ends = ("ret", "exit") if code.function.is_kernel else ("exit",)
    lookup = "" if slot_is_kept else find_slot()

    def is_bare(block: int) -> bool:
        body = [each for each in graph.instructions(block) if each.op != "nop"]
        if block == graph.exit or not body:
            return code.function.is_kernel if block == graph.exit else is_bare(block + 1)
        return len(body) == 1 and body[0].op in ends and not body[0].guard

    def mark(at: int, guard: Instruction | None, priority: int) -> None:
        edits.insert(at, lookup + store_site(table.EXITED, guarded(guard.guard if guard else None)), priority)

    for block in graph.order:
        if block == graph.exit:
            continue
        last = graph.last(block)
        if is_bare(block):
            if block == 0 or any(graph.last(each).op == "brx" for each in graph.predecessors(block)):
                mark(last.start, None, 2)
            continue
        if last.op in ends or (last.op == "bra" and is_bare(graph.successors(block)[0])):
            mark(last.start, last, 2)
        if (last.guard or last.op not in ("bra", "brx", "ret", "exit", "trap")) and is_bare(block + 1):
            mark(last.end, None, -1)
