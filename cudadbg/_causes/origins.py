"""The lines of host code that set what a wait depends on: the word itself, arguments, data and the launch's shape."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from cudadbg._analysis.memory import SHARED_TAG, written_by
from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Lead, Line, Origin
from cudadbg._causes.influences import Influences, Passed, influences_on
from cudadbg._causes.leads import Leads
from cudadbg._causes.past import Past
from cudadbg._ptx.names import variable_name
from cudadbg._report.model import Frame
from cudadbg._state.arguments import Region
from cudadbg._state.stall import Stall
from cudadbg._symbols import layout, types
from cudadbg._symbols.host_source import HostSource, Name, Statement, host_source, names_in
from cudadbg._symbols.kernels import Kernel
from cudadbg._target.history import HostCall

_MOST_STEPS = 6
_MOST_INPUTS = 4
_MOST_LAUNCHES = 3
_BY_ARRAY = r"\bcudaLaunch(?:Cooperative)?Kernel\s*\("
_BY_CONFIG = r"\bcudaLaunchKernelEx\s*\("
_TRANSFER = r"\bcudaMem(?:cpy|set)(?:ToSymbol)?(?:Async)?\s*\("
_VARIABLE = re.compile(r"[\w.]+")


class _Place(NamedTuple):
    source: HostSource
    statement: Statement
    at: Line


class _Launch(NamedTuple):
    kernel: Kernel
    place: _Place
    shape: Sequence[str]  # expressions
    arguments: Sequence[str]


class Origins:
    def __init__(self, stall: Stall, past: Past) -> None:
        self._stall, self._past, self._catalogue = stall, past, stall.kernel.catalogue

    def of_shape(self) -> Iterator[Lead]:
        residents = self._stall.residents
        blocks, threads = phrases.counted(residents.grid_size, "block"), phrases.counted(residents.block_size, "thread")
        if self._call and (at := self._past.place_of(self._call)[1]):
            yield facts.Launched(at, residents.grid_size, residents.block_size)
        if launch := self._launch:
            for name, size, text in zip(("grid", "block"), (blocks, threads), launch.shape, strict=False):
                yield from self._trace(launch.place, text, Origin(launch.place.at, name, "answer", name, size))  # type: ignore[arg-type]

    def of_inputs(self, influences: Influences, use: facts.Use, *, besides: int | None = None) -> Iterator[Lead]:
        """For the arguments that are numbers, and the memory that is read, other than the word at one address."""
        stall, read = self._stall, dict[tuple[Region, int | None, int], None]()
        own = None if besides is None else stall.arguments.region_at(besides)
        yield from self._of_arguments(self._launch, influences.parameters, use) if self._launch else ()
        for access, point in influences.reads:
            bits, known = stall.evaluator.address(access, point)
            address = int(bits[0, 0]) if bits.size == 1 and known.all() else None
            for region in filter(None, stall.arguments.regions(access)):
                if region != own or address not in (None, besides):
                    read[region, address, access.size or 4] = None
        for each in islice(read, _MOST_INPUTS):
            yield from self._of_data(*each, use)

    def of_word(self, address: int, size: int, name: str) -> Iterator[Lead]:
        """Where the host makes the value that it copies or stores there."""
        buffer, member = self._stall.arguments.memory.holding(address), _member(name)
        if not buffer or address & SHARED_TAG:
            return
        calls = self._transfers(buffer.symbol or buffer.address)
        last = next((each for each in calls[::-1] if each.covers(address, size)), None)
        if last and (place := self._place(last, _TRANSFER)):
            index = None if member else (address - last.address) // size
            like = Origin(place.at, "word", "test", name)
            yield from self._trace(place, place.statement.arguments(_TRANSFER)[1], like, member, index)
        for call in calls[calls.index(last) + 1 if last else 0 :][::-1]:
            if (call.address == buffer.address) and (place := self._place(call, _TRANSFER)):
                yield facts.ShortFill(place.at, self._past.place_of(call)[0])
                yield from self._of_size(place, call)
        yield from self._host_stores(address, "word", "test", name)
        if buffer.symbol and not last:
            yield from self.of_constants(self._stall.kernel.frames(self._stall.kernel.entry)[-1:], buffer.symbol)

    def of_constants(self, frames: Sequence[Frame], symbol: str | None = None) -> Iterator[Lead]:
        """The macros and constants that these lines name, or else the initialiser of a device variable."""
        for frame in dict.fromkeys(each for each in frames if each.user):
            at = phrases.line_of(self._catalogue, [frame])
            source = self._source(frame.file)
            for statement in source.statements_on(frame.line):
                for name in [Name(variable_name(symbol))] if symbol else names_in(statement.text):
                    for each in source.assignments(name, statement):
                        is_variable = bool(re.search(r"__(?:device|managed|constant)__", each.statement.text))
                        is_set = each.value[0] != "(" and not each.statement.heads and is_variable == bool(symbol)
                        line = self._line(at, each.line)
                        yield from [Origin(line, "word" if symbol else "constant", "test", each.target)] * is_set

    def of_other_kernels(self, region: Region) -> Iterator[Lead]:
        """Those that were launched earlier on the same buffer: their writes to it, and what decides those."""
        buffer = self._stall.arguments.memory.symbols.get(region) if isinstance(region, str) else None
        pointer = self._pointer_to(region) if isinstance(region, int) else None
        calls = [each for each in self._past.calls_before(self._stall, "launch") if each.kernel != self._symbol]
        for call in calls[::-1][:_MOST_LAUNCHES]:
            if not (launch := self._launch_of(call)):
                continue
            kernel, parameters = launch.kernel, launch.kernel.entry.code.function.params
            names = {each.name for each, text in zip(parameters, launch.arguments, strict=False) if text == pointer}
            names |= {buffer.symbol or ""} if buffer else set()
            writes = [
                point
                for point in kernel.points
                for access in written_by(point.code, point.instruction)
                for root in kernel.plan.program.roots(kernel.info.symbol, access.code, access.address.base)
                if root.name in names
            ]
            if writes:
                frames = [each for each in kernel.frames(writes[-1]) if each.user]
                yield facts.OtherKernel(
                    phrases.line_of(self._catalogue, frames[:1] or kernel.frames(writes[-1])), kernel.name
                )
                yield facts.OtherKernel(launch.place.at, kernel.name, is_launch=True)
                yield from Leads(self._stall, self._past, ()).of_other_kernel(frames)
                yield from self._of_arguments(launch, influences_on(writes, whether_run=True).parameters, "answer")

    def _of_arguments(self, launch: _Launch, used: Sequence[Passed], use: facts.Use) -> Iterator[Lead]:
        described, is_own = launch.kernel.symbols.parameters(launch.kernel.info), launch.kernel is self._stall.kernel
        if len(described) != len(launch.arguments):
            return
        for position, offset, size in dict.fromkeys(used):
            parameter, text = described[position], launch.arguments[position]
            part = parameter.declared and next(layout.parts_at(parameter.declared, offset), None)
            if not part or types.pointee(part.type) is not None:
                continue
            data = list(self._stall.arguments.values.values())[position][offset : offset + size] if is_own else b""
            name = parameter.name + part.path if is_own else f"{parameter.name}{part.path} of {launch.kernel.name}"
            like = Origin(launch.place.at, "argument", use, name, _number(data, layout.scalar_of(part.type)))
            is_named = bool(_VARIABLE.fullmatch(text) and names_in(text))
            yield from [] if is_named else [like]
            yield from self._trace(launch.place, text, replace(like, depth=int(not is_named)), _member(part.path))

    def _of_data(self, region: Region, address: int | None, size: int, use: facts.Use) -> Iterator[Lead]:
        arguments = self._stall.arguments
        pointers = [each.name for each, value in arguments.pointers() if arguments.memory.region(value) == region]
        name = variable_name(region) if isinstance(region, str) else next(iter(pointers), None)
        name = arguments.name_of(address, size) if address and name else name
        yield from self._stores(region, address, name) if name else ()
        if name and isinstance(region, int):
            yield from self._host_stores(address or region, "data", use, name)
        calls = [each for each in self._transfers(region) if not address or each.covers(address, size)]
        if not name or not (calls := calls or self._transfers(region)):
            return
        if place := self._place(call := calls[-1], _TRANSFER):
            like, text = Origin(place.at, "data", use, name), place.statement.arguments(_TRANSFER)[1]
            buffer = arguments.memory.holding(call.address)
            is_short = bool(buffer and call.size < buffer.size)
            yield facts.Filled(place.at, use, name, self._past.place_of(call)[0], call.size if is_short else None)
            yield from self._trace(place, text, like, _member(name))

    def _host_stores(self, address: int, of: Literal["word", "data"], use: facts.Use, name: str) -> Iterator[Lead]:
        """To mapped or managed memory, through the pointer that the launch was given."""
        buffer, launch = self._stall.arguments.memory.holding(address), self._launch
        if buffer and buffer.kind in ("host", "managed") and launch and (pointer := self._pointer_to(address)):
            like = Origin(launch.place.at, of, use, name)
            yield from self._trace(launch.place, pointer, like, _member(name), through=True)

    def _stores(self, region: Region, address: int | None, name: str) -> Iterator[Lead]:
        """The kernel's own."""
        stall, lines = self._stall, {}
        for point in stall.kernel.points:
            for access in written_by(point.code, point.instruction):
                if region in stall.arguments.regions(access) and (frame := stall.kernel.user_frame(point)):
                    bits, known = stall.evaluator.address(access, point)
                    if address is None or (~known | (bits == np.uint64(address))).any():
                        lines[frame] = phrases.line_of(self._catalogue, [frame])
        yield from (facts.Definition(each, "stored", name) for each in islice(lines.values(), _MOST_INPUTS))

    def _of_size(self, place: _Place, call: HostCall) -> Iterator[Lead]:
        like = Origin(place.at, "size", "test", self._past.place_of(call)[0], phrases.counted(call.size, "byte"))
        for text in place.statement.arguments(_TRANSFER)[2:3]:
            yield from self._trace(place, text, like)

    def _trace(
        self,
        place: _Place,
        expression: str,
        like: Origin,
        member: str | None = None,
        index: int | None = None,
        *,
        through: bool = False,
    ) -> Iterator[Origin]:
        """Back through the assignments behind an expression. With `through`, those to what it points at."""

        def steps() -> Iterator[Origin]:
            names = [Name(each.variable, each.member or member) for each in names_in(expression)]
            pending, seen = deque((name, place.statement, like.depth) for name in names), set()
            while pending:
                name, use, depth = pending.popleft()
                is_first = use is place.statement
                for each in place.source.assignments(name, use, later_too=through and is_first):
                    is_other = (
                        is_first and index is not None and each.subscript.isdigit() and not _is_offset(expression)
                    )
                    if each in seen or (is_other and int(each.subscript) != index):
                        continue
                    if through and is_first and not re.search(r"[*[]|->", each.target):
                        continue
                    seen.add(each)
                    # A constant of the whole file goes into much else, which would go wrong with it.
                    far = depth + (not each.statement.heads) * _MOST_STEPS
                    found = replace(like, at=self._line(place.at, each.line), target=each.target, depth=far)
                    yield replace(found, is_loop=each.statement.is_loop)
                    loops = [head for head in each.statement.heads if head.is_loop and head not in use.heads]
                    for head in loops[-1:]:
                        yield replace(found, at=self._line(place.at, head.line), depth=depth + 1, is_loop=True)
                    pending += ((inner, each.statement, depth + 1) for inner in names_in(each.value))

        return iter(sorted(islice(steps(), _MOST_STEPS), key=lambda each: each.depth))

    @property
    def _symbol(self) -> str:
        return self._stall.kernel.info.symbol

    @cached_property
    def _call(self) -> HostCall | None:
        calls = [each for each in self._past.calls if each.kind == "launch" and each.kernel == self._symbol]
        own = [each for each in calls if each.order == self._past.order_of(self._stall)]
        return own[0] if own else calls[0] if len(calls) == 1 else None

    @cached_property
    def _launch(self) -> _Launch | None:
        return self._launch_of(self._call) if self._call else None

    def _launch_of(self, call: HostCall) -> _Launch | None:
        kernel, place = self._catalogue.by_symbol(call.kernel or ""), self._place(call, f"<<<|{_BY_ARRAY}|{_BY_CONFIG}")
        if not kernel or not kernel.is_understood or not place:
            return None
        statement = place.statement
        if given := statement.arguments(_BY_CONFIG):
            return _Launch(kernel, place, (), given[2:])
        if len(given := statement.arguments(_BY_ARRAY)) < 4:
            return _Launch(kernel, place, statement.arguments("<<<")[:2], statement.arguments(r">>>\s*\("))
        arrays = (each for name in names_in(given[3]) for each in place.source.assignments(name, statement))
        addresses = next((each.statement.arguments(r"\{") for each in arrays), [])
        return _Launch(kernel, place, given[1:3], [each.rpartition("&")[2] for each in addresses])

    def _pointer_to(self, address: int) -> str | None:
        """The host's expression for the argument that points nearest below it."""
        memory, texts = self._stall.arguments.memory, self._launch.arguments if self._launch else ()
        values = (int.from_bytes(each, "little") for each in self._stall.arguments.values.values())
        pairs = [(value, text) for value, text in zip(values, texts, strict=False) if value <= address]
        return max((each for each in pairs if memory.region(each[0]) == memory.region(address)), default=(0, None))[1]

    def _transfers(self, region: Region) -> list[HostCall]:
        """The fills and copies into it before this launch."""
        memory, calls = self._stall.arguments.memory, self._past.calls_before(self._stall, "fill", "copy")
        return [each for each in calls if memory.region(each.address) == region]

    def _place(self, call: HostCall, pattern: str) -> _Place | None:
        if not (at := self._past.place_of(call)[1]):
            return None
        source = self._source(at.frames[0].file)
        here = (each for each in source.statements_on(at.frames[0].line) if re.search(pattern, each.text))
        found = list(here)
        is_whole = len(found) == 1 and (pattern != _TRANSFER or len(found[0].arguments(pattern)) > 2)
        return _Place(source, found[0], at) if is_whole else None

    def _source(self, file: str) -> HostSource:
        return host_source(self._catalogue.text_of(file))

    def _line(self, beside: Line, number: int) -> Line:
        return phrases.line_of(self._catalogue, [Frame(beside.frames[0].file, number)])


def _member(name: str) -> str | None:
    found = re.search(r"(?:\.|->)(\w+)(?:\[\d+\])*$", name)
    return found[1] if found else None


def _is_offset(pointer: str) -> bool:
    return bool(re.search(r"[-+[]", pointer))


def _number(data: bytes, scalar: str | None) -> str | None:
    if not scalar or not re.fullmatch(r"(?:u?int|float)\d+", scalar) or np.dtype(scalar).itemsize != len(data):
        return None
    return str(np.frombuffer(data, scalar)[0])
