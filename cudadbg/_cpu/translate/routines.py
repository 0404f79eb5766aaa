"""The checked loads and stores that compiled code calls, one for each kind of access.

They are apart from the kernels because they need branches, and are compiled only once. Addresses come in `Machine.a`,
and the data is in `Machine.staging`, a row for each item of a vector.
"""

from __future__ import annotations

from dataclasses import dataclass

from cudadbg._cpu.dsl.compiler import PREFIX
from cudadbg._cpu.dsl.language import offset_of
from cudadbg._cpu.machine.memory import SPARE_SHIFT, WRITE, claim_lanes, locate_lanes
from cudadbg._cpu.machine.records import (
    HINTS,
    LOCAL_CELL,
    LOCAL_WINDOW,
    SHARED_WINDOW,
    STAGING_ROW,
    Block,
    Machine,
    Region,
    Space,
    Warp,
)
from cudadbg._cpu.translate.ir import Code, Value

_CACHE_LINE = 64
_AHEAD = 512


@dataclass(frozen=True)
class Access:
    space: Space
    writes: bool
    item_bytes: int
    count: int
    spare: int = 0  # bytes at its end that need not exist

    @property
    def size(self) -> int:
        return self.item_bytes * self.count

    @property
    def packed(self) -> int:
        return self.spare << SPARE_SHIFT | self.size << 8 | WRITE * self.writes | self.space

    @property
    def address_bits(self) -> int:
        return 32 if self.space in (Space.SHARED, Space.LOCAL) else 64

    @property
    def name(self) -> str:
        kind = "store" if self.writes else "load"
        return f"{PREFIX}{kind}.{self.space.name}.{self.item_bytes}x{self.count}.{self.spare}"

    def source(self) -> str:
        return _Routine(self).text()


class _Routine:
    def __init__(self, access: Access) -> None:
        self.access, self.item = access, f"i{8 * access.item_bytes}"
        self.code = code = Code()
        self.warp, self.site, wanted = (Value(code, name, "i64", True) for name in ("%warp", "%site", "%mask"))
        self.machine = _field(self.warp, Warp, "machine")
        self.listed, self.staging = (self.machine + offset_of(Machine, name) for name in ("a", "staging"))
        self.mask = (wanted & _field(self.warp, Warp, "enabled")).resize(32)
        self.leave_if(self.mask.test("eq", 0), "done")
        self.first = self.mask.apply("cttz", flag=True).resize(64)
        self.addresses = self.listed.load(f"i{access.address_bits}", uniform=False)
        self.leader = (self.listed + self.first * (access.address_bits // 8)).load(self.addresses.type)
        self.misaligned = (self.addresses & access.size - 1).test("ne", 0)

    def text(self) -> str:
        code, space = self.code, self.access.space
        if space == Space.GENERIC:
            self.leave_if((self.leader >> 32).test("eq", LOCAL_WINDOW >> 32), "local")
        if space != Space.LOCAL:
            self.in_region()
        if space in (Space.GENERIC, Space.LOCAL):
            code.lines += ["br label %local", "local:"]
            self.in_local_memory()
        code.lines += ["br label %slow", "slow:"]
        self.listed.store(self.addresses.resize(64))
        arguments = [self.warp, self.mask.resize(64), self.site, self.warp.like(self.access.packed)]
        code.call(PREFIX + locate_lanes.__name__, arguments)
        self.leave_if(_field(self.warp, Warp, "enabled").test("eq", 0), "done")
        self.lane_by_lane("i64", self.warp.like(0))
        body = "\n".join([*code.lines, "br label %done", "done:", "ret void"])
        header = f"define void @{self.access.name}(i64 %warp, i64 %mask, i64 %site) nounwind"
        return "\n".join([*code.declarations.values(), header, "{", body, "}"])

    def leave_if(self, condition: Value, label: str) -> str:
        onward = f"on{len(self.code.lines)}"
        self.code.lines += [f"br {condition}, label %{label}, label %{onward}", f"{onward}:"]
        self.code.forget_spread()
        return onward

    def any_lane(self, condition: Value) -> Value:
        return (condition.to_mask() & self.mask).test("ne", 0)

    def finish(self, label: str) -> None:
        self.code.lines += ["br label %done", f"{label}:"]
        self.code.forget_spread()

    def region(self) -> Value:
        block, space = _field(self.warp, Warp, "block"), self.access.space
        if space == Space.SHARED:
            return block + offset_of(Block, "shared")
        if space == Space.PARAM:
            return _field(self.machine, Machine, "regions")  # the empty one
        hint = (self.machine + offset_of(Machine, "hints") + (self.site & HINTS - 1) * 8).load("i64")
        if space == Space.GLOBAL:
            return hint
        return (
            (self.leader >> 32).test("eq", SHARED_WINDOW >> 32).choose(block + offset_of(Block, "generic_shared"), hint)
        )

    def in_region(self) -> None:
        access, addresses, region = self.access, self.addresses, self.region()
        start, size, delta = (_field(region, Region, name) for name in ("start", "size", "delta"))
        limit = (size - (access.size - access.spare - 1)).maximum(0, signed=True).resize(addresses.bits)
        outside = (addresses - start.resize(addresses.bits)).test("uge", limit)
        self.leave_if(self.any_lane(outside | self.misaligned), "slow")
        if access.space in (Space.GLOBAL, Space.GENERIC):
            self.leave_if(~is_watched(self.machine, region, access), "claimed")
            arguments = [self.warp, self.mask.resize(64), region, region.like(access.packed)]
            self.leave_if(self.code.call(PREFIX + claim_lanes.__name__, arguments, "i64").test("eq", 0), "done")
            self.code.lines += ["br label %claimed", "claimed:"]
        if access.count == 1:
            lane_zero = self.leader - (self.first * access.size).resize(addresses.bits)
            steps = self.code.table(range(0, 32 * access.size, access.size), addresses.type)
            self.leave_if(self.any_lane((addresses - steps).test("ne", lane_zero)), "apart")
            self.side_by_side(self.leader.resize(64) - self.first * access.size + delta)
            self.finish("apart")
        if not access.writes:
            self.leave_if(self.any_lane(addresses.test("ne", self.leader)), "scattered")
            for index in range(access.count):
                item = (self.leader.resize(64) + delta + index * access.item_bytes).load(self.item)
                (self.staging + index * STAGING_ROW).store(item.spread())
            self.finish("scattered")
        self.lane_by_lane(addresses.type, delta)

    def in_local_memory(self) -> None:
        if self.access.size > LOCAL_CELL:
            return
        offsets = self.addresses - LOCAL_WINDOW if self.access.space == Space.GENERIC else self.addresses
        limit = (_field(self.warp, Warp, "local_top") - (self.access.size - 1)).maximum(0, signed=True)
        self.leave_if(self.any_lane(offsets.test("uge", limit.resize(offsets.bits)) | self.misaligned), "slow")
        offsets = offsets.resize(32)
        lane_cells = self.code.table(range(0, 32 * LOCAL_CELL, LOCAL_CELL))
        self.listed.store((offsets & -LOCAL_CELL) * 32 + lane_cells + (offsets & LOCAL_CELL - 1))
        self.lane_by_lane("i32", _field(self.warp, Warp, "local"))

    def side_by_side(self, at: Value) -> None:
        code, lanes = self.code, self.mask.to_predicate()
        pointer, alignment = at.cast("inttoptr", "ptr"), code.constant(1, "i32")
        data = self.staging.load(self.item, uniform=False)
        if self.access.space != Space.SHARED:
            prefetch(at, self.access)
        if self.access.writes:
            code.call(f"llvm.masked.store.v32{self.item}.p0", [data, pointer, alignment, lanes])
        else:
            arguments = [pointer, alignment, lanes, data.like(0).spread()]
            self.staging.store(code.call(f"llvm.masked.load.v32{self.item}.p0", arguments, self.item, False))

    def lane_by_lane(self, address_type: str, delta: Value) -> None:
        code, access, name = self.code, self.access, f"lanes{len(self.code.lines)}"
        code.lines += [f"br label %{name}.in", f"{name}.in:", f"br label %{name}", f"{name}:"]
        left = code.emit(f"phi i32 [{self.mask.text}, %{name}.in], [%{name}.rest, %{name}]", "i32", True)
        lane = left.apply("cttz", flag=True).resize(64)
        at = (self.listed + lane * (int(address_type[1:]) // 8)).load(address_type).resize(64) + delta
        for index in range(access.count):
            memory, staged = (
                at + index * access.item_bytes,
                self.staging + index * STAGING_ROW + lane * access.item_bytes,
            )
            to, source = (memory, staged) if access.writes else (staged, memory)
            to.store(source.load(self.item))
        code.lines.append(f"%{name}.rest = and {left}, {(left - 1).text}")
        more = Value(code, f"%{name}.rest", "i32", True).test("ne", 0)
        code.lines += [f"br {more}, label %{name}, label %done", f"{name}.after:"]
        code.forget_spread()


def is_watched(machine: Value, region: Value, access: Access) -> Value:
    """Whether it has to be claimed, since other cores are at work."""
    if access.writes:
        return _field(machine, Machine, "core").test("ne", 0)
    return _field(region, Region, "written").test("eq", _field(machine, Machine, "watched"))


def prefetch(at: Value, access: Access) -> None:
    """For a later warp: the processor does not see the pattern through all that runs in between."""
    how = [at.code.constant(each, "i32") for each in (0, 3, 1)]  # to read, to keep, and as data
    for ahead in range(_AHEAD, _AHEAD + 32 * access.size, _CACHE_LINE) if access.count == 1 else ():
        at.code.call("llvm.prefetch.p0", [(at + ahead).cast("inttoptr", "ptr"), *how])


def _field(record: Value, kind: type, name: str) -> Value:
    return (record + offset_of(kind, name)).load("i64")
