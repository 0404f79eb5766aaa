"""The calls that tell a listener of an instruction, in code that is translated for one."""

from __future__ import annotations

from collections.abc import Callable

from cudadbg._cpu.dsl.language import offset_of
from cudadbg._cpu.machine.events import tell, tell_branch
from cudadbg._cpu.machine.memory import tell_access
from cudadbg._cpu.machine.records import COUNTED, SCOPE_SHIFT, Event, Happening, Machine, Order, Scope, Space
from cudadbg._cpu.translate.emitter import Emitter
from cudadbg._cpu.translate.ir import Operand, Value
from cudadbg._cpu.translate.routines import Access
from cudadbg._ptx.model import Instruction, Reg

_ORDERS = {each.name.lower(): each for each in Order} | {
    "volatile": Order.RELAXED,
    "mmio": Order.RELAXED,
    "cv": Order.RELAXED,
}
_SCOPES = {each.name.lower(): each for each in Scope} | {"gl": Scope.GPU, "volatile": Scope.SYS}


def semantics(instruction: Instruction) -> int:
    """Its order and scope, with PTX's defaults for those that it does not name."""
    op, mods = instruction.op, instruction.mods
    if op == "mbarrier":
        return Scope.MBARRIER << SCOPE_SHIFT | (Order.WEAK if mods[0] == "init" else Order.ACQUIRE)
    usual = Order.RELAXED if op in ("atom", "red") else Order.WEAK
    order = next((_ORDERS[each] for each in mods if each in _ORDERS), usual)
    scope = next((_SCOPES[each] for each in mods if each in _SCOPES), Scope.GPU)
    return scope << SCOPE_SHIFT | order


def announce(e: Emitter) -> None:
    """Before an instruction whose accesses native code makes, and tells of, lane by lane."""
    if e.tells:
        _field(e, "detail").store(e.constant(semantics(e.instruction), "i64"))


def accessed(e: Emitter, access: Access, address: Value, stored: Value | None = None) -> None:
    if e.tells and access.space not in (Space.LOCAL, Space.PARAM):
        if stored is not None:
            _field(e, "values").store(stored.resize(64).spread())
            _field(e, "item_bytes").store(e.constant(min(access.item_bytes, 8), "i64"))
        _field(e, "addresses").store(address.resize(64).spread())
        _call(e, tell_access, access.packed, semantics(e.instruction))


def branched(e: Emitter, branch: Instruction) -> None:
    if e.tells and branch.guard:
        e.site, e.guard = e.program.first_site[e.frame.function] + branch.index, None
        _call(e, tell_branch, e.get(Reg(branch.guard.name), "pred").to_mask())


def fenced(e: Emitter) -> None:
    if e.tells and e.op in ("membar", "fence") and not e.modifier("proxy mbarrier_init"):
        _call(e, tell, Happening.FENCE, semantics(e.instruction))


def arrived(e: Emitter, barrier: Operand, *, is_counted: bool) -> None:
    if e.tells:
        _call(e, tell, Happening.ARRIVE, e.constant(COUNTED * is_counted) | barrier)


def copies_grouped(e: Emitter) -> None:
    if e.tells and "commit_group" in e.mods:
        _call(e, tell, Happening.COMMIT, 0)
    elif e.tells and e.modifier("wait_group wait_all mbarrier"):
        _call(e, tell, Happening.AWAIT, e.get(0, "b32") if "wait_group" in e.mods else -1)


def _field(e: Emitter, name: str) -> Value:
    return e.place(Machine, "event") + offset_of(Event, name)


def _call(e: Emitter, function: Callable[..., object], *arguments: Operand) -> None:
    cost = e.cost
    e.call(function, *arguments)
    e.cost = cost
