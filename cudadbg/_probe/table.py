"""Layout of the progress table: one record per hardware lane, so its size does not depend on the grid.

A device allocates SIZE zeroed bytes of global memory and stores their address in each module's `.const` variable
whose name is SYMBOL, before the module's first launch. Modules with no probes lack that variable.
A warp's slot is `%smid * %nwarpid + %warpid`, and a lane's is `32 * slot + %laneid`.
"""

import numpy as np

SYMBOL = "__cudadbg_table"
WARP_SLOTS = 9728  # 151 SMs of 64 warps, or 202 of 48; the last is spare
LANE_SLOTS = 32 * WARP_SLOTS
LOCK_BITS = 14
LOCK_SLOTS = 1 << LOCK_BITS
LAUNCH_SLOTS = 256
PARAMETER_BYTES = 432
SHARED_VARIABLES = 16
CALL_DEPTH = 4

# Site numbers that are the same in every module.
EXITED = 0
ENTERED = 1
FIRST_SITE = 2
MAX_SITE = 0xFFFF

MIX = 0x9E3779B1  # the multiplier of every hash

MOVED = 0xFFFF0000  # the anchor of a thread that finds another warp's name in its slot

# The watchdog writes this.
CONTROL = np.dtype([("epoch", "u4"), ("patience", "u4"), ("autopsy", "u4"), ("unused", "u4")])
WARP = np.dtype(
    [
        ("launch", "u4"),  # the low word of %gridid
        ("block_x", "u4"),
        ("block_yz", "u4"),  # y | z << 16
        ("thread", "u4"),  # of lane 0: x | y << 11 | z << 22
        ("kernel", "u4"),  # KernelInfo.key; 0 in a slot that was never used
        ("grid_x", "u4"),
        ("grid_yz", "u4"),
        ("shape", "u4"),  # of the block, packed like `thread`
    ]
)
SITE = np.dtype("u2")
# `owner` is (launch * MIX + block_yz) * MIX + block_x. `operand` is a warp mask, or a barrier's number | count << 8.
PROGRESS = np.dtype([("passes", "u8"), ("owner", "u4"), ("operand", "u4")])
CALLS = np.dtype(("u2", CALL_DEPTH))
# Brent's cycle search over the state of the outermost loop that the thread has passed through in this epoch.
EVIDENCE = np.dtype(
    [
        ("epoch", "u4"),
        ("anchor", "u4"),  # that loop's rank << 16 | site
        ("resets", "u4"),  # how often the search began again in this epoch
        ("repeats", "u4"),  # of `state`, at a regular interval, since the last reset
        ("state", "u4"),
        ("since", "u4"),  # passes since `state` was last seen
        ("window", "u4"),  # the passes to wait for it: the period, once it repeats
        ("wrote", "u4"),  # a bit for each optional write that has run
    ]
)
POLL = np.dtype([("address", "u8"), ("value", "u8"), ("awaited", "u8"), ("which", "u4"), ("epoch", "u4")])
LOCK = np.dtype([("key", "u4"), ("site_thread", "u4"), ("block", "u4"), ("launch", "u4")])
LAUNCH = np.dtype(
    [
        ("launch", "u4"),
        ("kernel", "u4"),
        ("dynamic_shared", "u4"),
        ("cluster", "u4"),  # packed like a block's shape; 0 before sm_90
        ("shared_offsets", "u4", SHARED_VARIABLES),
        ("parameters", "u1", PARAMETER_BYTES),
    ]
)

CONTROL_AT = 0
WARPS_AT = 256
SITES_AT = WARPS_AT + WARP_SLOTS * WARP.itemsize
LAUNCHES_AT = SITES_AT + LANE_SLOTS * SITE.itemsize
PROGRESS_AT = LAUNCHES_AT + LAUNCH_SLOTS * LAUNCH.itemsize
CALLS_AT = PROGRESS_AT + LANE_SLOTS * PROGRESS.itemsize
LOCKS_AT = CALLS_AT + LANE_SLOTS * CALLS.itemsize
EVIDENCE_AT = LOCKS_AT + LOCK_SLOTS * LOCK.itemsize
POLLS_AT = EVIDENCE_AT + LANE_SLOTS * EVIDENCE.itemsize
SIZE = POLLS_AT + LANE_SLOTS * POLL.itemsize
