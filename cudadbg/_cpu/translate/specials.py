"""Special registers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from cudadbg._cpu.machine.records import TICKS_A_NS, Block, Grid, Machine, Warp
from cudadbg._cpu.translate.emitter import SPECIALS, Emitter
from cudadbg._cpu.translate.ir import Value

_LANE_MASKS: dict[str, Callable[[int], int]] = {
    "eq": lambda lane: 1 << lane,
    "lt": lambda lane: (1 << lane) - 1,
    "le": lambda lane: (2 << lane) - 1,
    "gt": lambda lane: -2 << lane,
    "ge": lambda lane: -1 << lane,
}
_FIELDS = {
    "%warpid": (Warp, "slot"),
    "%nwarpid": (Machine, "warps_per_sm"),
    "%smid": (Block, "sm"),
    "%nsmid": (Machine, "sm_count"),
    "%gridid": (Grid, "id"),
    "%dynamic_smem_size": (Grid, "dynamic_shared"),
    "%is_explicit_cluster": (Grid, "explicit_cluster"),
    "%cluster_ctarank": (Block, "rank"),
    "%cluster_nctarank": (Grid, "cluster_blocks"),
    "%globaltimer": (Machine, "clock"),
    "%globaltimer_lo": (Machine, "clock"),
    "%envreg2": (Grid, "workspace"),
}
# Where the toolkit's headers keep their own data, in the shared memory that a block has reserved.
_RESERVED_SHARED = {"begin": 64, "end": 1024, "cap": 1024, "0": 64, "1": 256}


def _axis(axis: int) -> dict[str, Callable[[Emitter], Value]]:
    def block(e: Emitter) -> Value:
        return e.field(Block, "x", axis)

    def cluster_size(e: Emitter) -> Value:
        return e.field(Grid, "cluster_size", axis)

    return {
        "%tid": lambda e: (e.field(Warp, "thread_ids") + 32 * 4 * axis).load("i32", uniform=False),
        "%ntid": lambda e: e.field(Grid, "block_size", axis),
        "%ctaid": block,
        "%nctaid": lambda e: e.field(Grid, "size", axis),
        "%cluster_nctaid": cluster_size,
        "%cluster_ctaid": lambda e: block(e).binary("urem", cluster_size(e)),
        "%clusterid": lambda e: block(e).binary("udiv", cluster_size(e)),
        "%nclusterid": lambda e: e.field(Grid, "size", axis).binary("udiv", cluster_size(e)),
    }


def _ticks(e: Emitter) -> Value:
    """Later in a segment is later in time."""
    return (e.field(Machine, "clock") + e.cost) * TICKS_A_NS + e.piece.instructions.index(e.instruction)


def _lane_mask(rule: Callable[[int], int], e: Emitter) -> Value:
    return e.code.table(map(rule, range(32)))


def _number(number: int, e: Emitter) -> Value:
    return e.constant(number)


SPECIALS.update({f"{name}.{letter}": rule for axis, letter in enumerate("xyz") for name, rule in _axis(axis).items()})
SPECIALS.update({name: partial(Emitter.field, record=record, name=field) for name, (record, field) in _FIELDS.items()})
SPECIALS.update({f"%lanemask_{name}": partial(_lane_mask, rule) for name, rule in _LANE_MASKS.items()})
SPECIALS.update({f"%reserved_smem_offset_{name}": partial(_number, at) for name, at in _RESERVED_SHARED.items()})
SPECIALS.update(
    {
        "%laneid": lambda e: e.code.table(range(32)),
        "%clock": _ticks,
        "%clock64": _ticks,
        "%clock_hi": lambda e: _ticks(e) >> 32,
        "%globaltimer_hi": lambda e: e.field(Machine, "clock") >> 32,
        "%envreg1": lambda e: e.field(Grid, "workspace") >> 32,
        "%total_smem_size": lambda e: e.field(Grid, "dynamic_shared") + e.program.static_shared,
    }
)
