"""Layout of the progress table: one record per hardware lane, so its size does not depend on the grid.

A device allocates SIZE zeroed bytes of global memory and stores their address in each module's `.const` variable
whose name is SYMBOL, before the module's first launch. Modules with no probes lack that variable.
A warp's slot is `%smid * %nwarpid + %warpid`, and a lane's is `32 * slot + %laneid`.
"""

import numpy as np

SYMBOL = "__cudadbg_table"
WARP_SLOTS = 9728  # 152 SMs of 64 warps, or 202 of 48
LANE_SLOTS = 32 * WARP_SLOTS
LOCK_SLOTS = 1 << 14
LAUNCH_SLOTS = 256
PARAMETER_BYTES = 496
CALL_DEPTH = 4

# Site numbers that are the same in every module.
EXITED = 0
ENTERED = 1
FIRST_SITE = 2
MAX_SITE = 0xFFFF

# The watchdog writes the first three words. A thread sets `moved` when it finds another warp's name in its slot.
CONTROL = np.dtype([("epoch", "u4"), ("patience", "u4"), ("autopsy", "u4"), ("moved", "u4")])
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
PROGRESS = np.dtype([("passes", "u8"), ("owner", "u4"), ("operand", "u4")])
CALLS = np.dtype(("u2", CALL_DEPTH))
EVIDENCE = np.dtype(
    [
        ("epoch", "u4"),
        ("anchor", "u4"),  # loop depth << 16 | site
        ("laps", "u4"),
        ("steps", "u4"),
        ("state", "u4"),
        ("trail", "u4"),
        ("lap_trail", "u4"),
        ("broken", "u4"),
        ("address", "u8"),
        ("value", "u8"),
        ("awaited", "u8"),
        ("extra", "u8"),  # a second polled address, or an mbarrier's state
    ]
)
LOCK = np.dtype([("key", "u4"), ("site_thread", "u4"), ("block", "u4"), ("launch", "u4")])
LAUNCH = np.dtype(
    [("launch", "u4"), ("kernel", "u4"), ("shared", "u4"), ("cluster", "u4"), ("parameters", "u1", PARAMETER_BYTES)]
)

CONTROL_AT = 0
WARPS_AT = 256
SITES_AT = WARPS_AT + WARP_SLOTS * WARP.itemsize
LAUNCHES_AT = SITES_AT + LANE_SLOTS * SITE.itemsize
PROGRESS_AT = LAUNCHES_AT + LAUNCH_SLOTS * LAUNCH.itemsize
CALLS_AT = PROGRESS_AT + LANE_SLOTS * PROGRESS.itemsize
LOCKS_AT = CALLS_AT + LANE_SLOTS * CALLS.itemsize
EVIDENCE_AT = LOCKS_AT + LOCK_SLOTS * LOCK.itemsize
SIZE = EVIDENCE_AT + LANE_SLOTS * EVIDENCE.itemsize
