"""Asynchronous copies, which here are complete at once, and mbarriers."""

from __future__ import annotations

from cudadbg._cpu.machine import mbarriers
from cudadbg._cpu.machine.memory import copy_async, copy_bulk
from cudadbg._cpu.machine.records import Space
from cudadbg._cpu.translate import events
from cudadbg._cpu.translate.emitter import ORDERS, SCOPES, Emitter, Unsupported, translates
from cudadbg._cpu.translate.ir import Value
from cudadbg._cpu.translate.memory import (
    CACHING,
    SPACES,
    UPDATES,
    address_in,
    load,
    space_of,
    store,
    store_plainly,
    update_mode,
    update_plainly,
)
from cudadbg._ptx.model import TYPE_BYTES, Address, Imm, Reg

_COMPLETES = "mbarrier::complete_tx::bytes"
_ACCESS = f"{SPACES} {ORDERS} {SCOPES} {CACHING} v2 v4 v8 async {_COMPLETES}"


def _change(e: Emitter, space: Space, address: Value, arrivals: Value | int, size: Value | int, mode: int = 0) -> Value:
    """Returns the state before it."""
    word = e.constant(0)
    counts = (word.like(each).resize(64, signed=True) for each in (arrivals, size))
    return e.by_lane(mbarriers.change_mbarrier, mode | space, address, *counts)


@translates("st", _ACCESS)
def store_instruction(e: Emitter) -> None:
    store_plainly(e)
    _complete_bytes(e)


@translates("red", f"{_ACCESS} {UPDATES} noftz")
def reduce_instruction(e: Emitter) -> None:
    update_plainly(e)
    _complete_bytes(e)


def _complete_bytes(e: Emitter) -> None:
    if _COMPLETES in e.mods:
        _change(e, space_of(e), address_in(e, space_of(e), 2), 0, -TYPE_BYTES[e.type] * len(e.items(1)))


@translates(
    "mbarrier",
    f"{SPACES} {ORDERS} {SCOPES} init inval arrive arrive_drop noComplete expect_tx complete_tx test_wait try_wait "
    "parity pending_count",
)
def mbarrier(e: Emitter) -> None:
    action, space = e.mods[0], space_of(e)
    if action == "pending_count":
        e.put(((0 - (e.get(1) >> mbarriers.PENDING_AT)) & mbarriers.COUNT).resize(32))
        return
    place = 0 if isinstance(e.operands[0], Address) else 1
    address = address_in(e, space, place)
    if action.endswith("_wait"):
        (state,) = load(e, space, address, 8)
        awaited = e.get(2, "b32").resize(64) & 1 if "parity" in e.mods else e.get(2) >> mbarriers.PHASE_AT
        e.put((state >> mbarriers.PHASE_AT).test("ne", awaited))
        return
    number = e.get(place + 1, "b32") if len(e.operands) > place + 1 else e.constant(1)
    if action == "init":
        negated = (0 - number.resize(64)) & mbarriers.COUNT
        store(e, space, address, [negated << mbarriers.PENDING_AT | negated << mbarriers.EXPECTED_AT])
    elif action == "inval":
        pass  # as on Hopper, the word keeps its state; the probes read it this way
    elif action in ("expect_tx", "complete_tx"):
        _change(e, space, address, 0, number if action == "expect_tx" else -number)
    else:
        arrivals, size = (e.constant(1), number) if "expect_tx" in e.mods else (number, e.constant(0))
        state = _change(e, space, address, arrivals, size, mbarriers.DROP * (action == "arrive_drop"))
        if place:
            e.put(state)


@translates(
    "cp",
    f"{SPACES} {CACHING} {UPDATES} {_COMPLETES} async bulk reduce commit_group wait_group wait_all read bulk_group "
    "mbarrier arrive noinc prefetch L2 multicast::cluster noftz",
)
def copy(e: Emitter) -> None:
    if "bulk" not in e.mods:
        events.copies_grouped(e)
    if e.modifier("commit_group wait_group wait_all prefetch"):
        return
    events.announce(e)
    if "mbarrier" in e.mods:
        # Without `noinc` the count is raised now and lowered when the copies are complete, which is also now.
        _change(e, space_of(e), address_in(e, space_of(e), 0), int("noinc" in e.mods), 0)
    elif "bulk" in e.mods:
        _copy_bulk(e)
    else:
        _copy_piece(e)


def _copy_piece(e: Emitter) -> None:
    size, *more = e.operands[2 : len(e.operands) - ("L2::cache_hint" in e.mods)]
    if not isinstance(size, Imm):
        raise Unsupported
    if more and isinstance(more[0], Reg) and e.frame.bits[more[0].name] == 1:
        present = e.get(more[0], "pred").choose(0, size.value)
    else:
        present = e.get(more[0] if more else size, "b32")
    e.by_lane(copy_async, size.value, e.address(0, 32), e.address(1), present)


def _copy_bulk(e: Emitter) -> None:
    to, source = (Space.GLOBAL if mod == "global" else Space.SHARED for mod in e.mods if mod in SPACES.split())
    mode = to << 4 | source | (update_mode(e) | TYPE_BYTES[e.type] << 8 if "reduce" in e.mods else 0)
    target, size = address_in(e, to, 0), e.get(2, "b32")
    if "multicast::cluster" in e.mods:
        operands = (target, address_in(e, source, 1), size, e.address(3, 32), e.get(4, "b16"))
        e.by_lane(mbarriers.copy_to_blocks, mode, *operands)
        return
    e.by_lane(copy_bulk, mode, target, address_in(e, source, 1), size)
    if _COMPLETES in e.mods:
        _change(e, Space.SHARED, e.address(3, 32), 0, -size)
