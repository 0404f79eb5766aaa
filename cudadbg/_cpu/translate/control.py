"""Calls, jump tables, sleeping and traps."""

from __future__ import annotations

from array import array

from cudadbg._cpu.layout.frames import ALLOCA, ALLOCA_BYTES, argument_offsets
from cudadbg._cpu.machine.memory import copy_local, fail, serve
from cudadbg._cpu.machine.records import LOCAL_CELL, Ending, Machine, Service, Space, Trouble
from cudadbg._cpu.machine.warps import find_cases, find_entries
from cudadbg._cpu.translate.emitter import Emitter, Unsupported, resumes, translates
from cudadbg._cpu.translate.ir import Value
from cudadbg._cpu.translate.memory import load, store
from cudadbg._ptx import effects
from cudadbg._ptx.marks import STATEMENT
from cudadbg._ptx.model import Group, Operand, Sym, Variable

_SERVICES = {"vprintf": Service.PRINTF, "malloc": Service.MALLOC, "free": Service.FREE, "__assertfail": Service.ASSERT}


def _call_parts(e: Emitter) -> tuple[list[Variable], Operand, list[Variable]]:
    """Its results, its target and its arguments."""
    at = int(isinstance(e.operands[0], Group))
    arguments = [each for each in e.operands[at + 1 : at + 2] if isinstance(each, Group)]
    return (
        _variables(e, e.items(0) if at else ()),
        e.operands[at],
        _variables(e, arguments[0].items if arguments else ()),
    )


def _variables(e: Emitter, operands: tuple[Operand, ...]) -> list[Variable]:
    if not all(isinstance(each, Sym) for each in operands):
        raise Unsupported("a call that passes registers")
    return [e.frame.function.variables[each.name] for each in operands if isinstance(each, Sym)]


def _own(e: Emitter, variable: Variable) -> Value:
    return e.local + e.frame.locals[variable.name]


@translates("call", "uni")
def call(e: Emitter) -> None:
    name = effects.callee(e.instruction)
    results, target, arguments = _call_parts(e)
    if e.instruction is not e.piece.last:
        _call_service(e, name or "", results, arguments)
        return
    assert e.piece.ending == Ending.CALL
    for variable, offset in list(argument_offsets([*results, *arguments]))[len(results) :]:
        e.call(copy_local, e.local + (e.frame.local_bytes + offset), _own(e, variable), variable.size)
    e.store_lanes(e.registers + e.frame.register_bytes, e.constant(e.program.number(e.frame, e.piece.next)))
    e.mode = e.site
    e.cost += 40
    if name:
        entry = e.program.first_segment[e.program.library.functions[name]]
        e.place(Machine, "a").store(e.constant(entry, "i64").spread())
    else:
        e.by_lane(find_entries, 0, e.get(target, "b64"))


@resumes("call")
def returned(e: Emitter) -> None:
    for variable, offset in argument_offsets(_call_parts(e)[0]):
        e.call(copy_local, _own(e, variable), e.local + (e.frame.local_bytes + offset), variable.size)


def _call_service(e: Emitter, name: str, results: list[Variable], arguments: list[Variable]) -> None:
    if name not in _SERVICES:
        raise Unsupported(f"a call to {name}" + " (dynamic parallelism)" * name.startswith("__cudaCDP"))
    values = [load(e, Space.LOCAL, _own(e, variable), variable.size)[0] for variable in arguments]
    result = e.by_lane(serve, _SERVICES[name], *values)
    for variable in results:
        store(e, Space.LOCAL, _own(e, variable), [result.resize(8 * variable.size)])


def open_frame(e: Emitter) -> None:
    """Runs before a function's first instruction."""
    if ALLOCA in e.frame.locals:
        store(e, Space.LOCAL, e.local + e.frame.locals[ALLOCA], [e.constant(0, "i64")])


@translates("alloca stacksave stackrestore")
def use_stack(e: Emitter) -> None:
    counter = e.local + e.frame.locals[ALLOCA]
    start = counter + LOCAL_CELL
    if e.op == "stackrestore":
        store(e, Space.LOCAL, counter, [e.get(0).resize(64) - start])
        return
    top = start + load(e, Space.LOCAL, counter, 8)[0]
    if e.op == "stacksave":
        e.put(top)
        return
    alignment = e.get(2).resize(64).maximum(8) if len(e.operands) > 2 else e.constant(8, "i64")
    top = top + alignment - 1 & -alignment
    used = top + e.get(1).resize(64).minimum(ALLOCA_BYTES + 1) - start
    store(e, Space.LOCAL, counter, [used])
    e.put(top)
    too_much = used.test("ugt", ALLOCA_BYTES)
    e.guard = too_much & e.guard if e.guard else too_much
    raise Unsupported(f"alloca of more than {ALLOCA_BYTES:,} bytes in one call")


@translates("brx", "idx uni")
def switch(e: Emitter) -> None:
    cases = array("I", [e.program.number(e.frame, case) for case in e.piece.cases])
    e.place(Machine, "a").store(e.get(0, "u32").resize(64).spread())
    e.call(find_cases, e.code.data(cases.tobytes()), len(cases))


@translates("nanosleep")
def sleep(e: Emitter) -> None:
    e.result = e.first_lane(e.get(0))


@translates("trap brkpt")
def trap(e: Emitter) -> None:
    e.call(fail, Trouble.TRAP)


@translates(STATEMENT)
def statement(e: Emitter) -> None:
    """It only begins a segment."""


@translates("pmevent setmaxnreg griddepcontrol", "mask inc dec sync aligned wait launch_dependents")
def no_effect(e: Emitter) -> None:
    """There is no profiler and no register file, and a launch never starts before the one that it depends on ends."""
