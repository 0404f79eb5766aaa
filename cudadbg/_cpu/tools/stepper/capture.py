"""Copies the variables of some threads for a report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from cudadbg._artifacts import SourceFile
from cudadbg._cpu.executor import Executor
from cudadbg._cpu.machine.records import LOCAL_WINDOW, SHARED_WINDOW
from cudadbg._cpu.tools.stepper.threads import Codes, Residents, Thread, View
from cudadbg._report.values import CallValues, Role, Stretch, ThreadValues, Value, Values
from cudadbg._symbols.operands import Operand
from cudadbg._symbols.saved import TypeTable, pointers_in, saved_value
from cudadbg._symbols.scopes import Memory, Variable
from cudadbg._target.debugging import Focus
from cudadbg._target.worker import Launch

_CALLS_AT_EACH_END = 8
_MOST_BYTES = 8 << 20
_MOST_OF_A_VARIABLE = 1 << 16
_MOST_IN_GLOBAL = 256  # bytes of a global variable, and behind a pointer


def capture(
    executor: Executor, sources: Mapping[str, SourceFile], launch: Launch, threads: Sequence[tuple[int, int, bool]]
) -> Values | None:
    shape = launch.kernel, launch.grid, launch.block
    alike = [each for each in executor.running if (each.launch.kernel, each.launch.grid, each.launch.block) == shape]
    if executor.machine.trouble:
        alike = [each for each in alike if each.grid.address == executor.machine.trouble_warp.grid.address]
    if len(alike) != 1:
        return None
    residents, taker = Residents(executor, Codes(sources), alike[0]), _Taker()
    for block, thread, is_root in threads:
        if residents.row_of(block, thread):
            taker.take(Thread(residents, Focus(alike[0].number, block, thread)), is_root)
    return taker.values


def variables_of(view: View) -> Iterator[tuple[str, Role, Operand]]:
    """The call's own, and the shared ones that are declared outside functions or as `extern`."""
    call = view.call
    for each in call.activation.variables:
        yield each.name, "argument" if each.is_parameter else _role(each, "local"), view.names.operand(each)
    for name, each in _globals(view) if call.activation.is_users else ():
        if _role(each, "global") == "shared":
            yield name, "shared", view.names.operand(each)


def _globals(view: View) -> Iterator[tuple[str, Variable]]:
    code, program = view.call.routine.code, view.call.kernel.program
    for variable, name in {each: name for name, each in reversed(code.globals.items())}.items():
        storage = variable.locations[0].storage
        is_used = isinstance(storage, Memory) and (storage.space != "shared" or storage.symbol in program.shared)
        if is_used and (not variable.declared or variable.declared.file in code.sources):
            yield name, variable


def _role(variable: Variable, otherwise: Role) -> Role:
    is_shared = any(isinstance(storage, Memory) and storage.space == "shared" for storage, _ in variable.locations)
    return "shared" if is_shared else otherwise


class _Taker:
    def __init__(self) -> None:
        self._table, self._room = TypeTable(), _MOST_BYTES
        self.values = Values(types=self._table.entries)
        self._taken: set[object] = set()

    def take(self, thread: Thread, is_root: bool) -> None:
        calls, view = [], thread.view(0)
        if not self.values.threads:
            named = (
                (name, view.names.operand(each)) for name, each in _globals(view) if _role(each, "global") == "global"
            )
            self.values.globals = [self._value(thread, view, name, "global", each) for name, each in named]
        self._keep(thread, view, SHARED_WINDOW + thread.warp.grid.shared_start, _MOST_BYTES)
        for level, call in enumerate(thread.calls):
            if min(level, len(thread.calls) - 1 - level) < _CALLS_AT_EACH_END:
                view = thread.view(level)
                variables = [self._value(thread, view, *each) for each in variables_of(view)]
                calls.append(CallValues(level, *call.activation[:3], variables))
        self.values.threads.append(ThreadValues(thread.focus.block, thread.focus.thread, calls, is_root))

    def _value(self, thread: Thread, view: View, name: str, role: Role, operand: Operand) -> Value:
        value = saved_value(name, role, operand, view, self._table)
        if value.address is not None and role != "shared":
            most = _MOST_OF_A_VARIABLE if value.address >> 56 else _MOST_IN_GLOBAL
            self._keep(thread, view, value.address, min(operand.type.size or 0, most))
        if not value.text.startswith("<"):
            for address in pointers_in(operand, view):
                self._keep(thread, view, address, _MOST_IN_GLOBAL)
        return value

    def _keep(self, thread: Thread, view: View, address: int, size: int) -> None:
        window = address >> 32 << 32
        block = thread.focus.block if window in (SHARED_WINDOW, LOCAL_WINDOW) else None
        owner = thread.focus.thread if window == LOCAL_WINDOW else None
        if (key := (address, size, block, owner)) not in self._taken and (
            data := view.readable(address, min(size, self._room))
        ):
            self._taken.add(key)
            self._room -= len(data)
            self.values.memory.append(Stretch(address, data, block, owner))
