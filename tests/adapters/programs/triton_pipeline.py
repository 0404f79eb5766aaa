"""A warp-specialised Hopper matrix product in Gluon. The loader announces more bytes than its copies bring."""

import sys

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

TILE, STAGES = gl.constexpr(64), gl.constexpr(2)


@gluon.jit
def load(a, b, a_tiles, b_tiles, full, empty, steps, announced):
    row = gl.program_id(0) * TILE
    for step in range(steps):
        stage = step % STAGES
        mbarrier.wait(empty.index(stage), (step // STAGES & 1) ^ 1)
        mbarrier.expect(full.index(stage), announced)
        tma.async_copy_global_to_shared(a, [row, step * TILE], full.index(stage), a_tiles.index(stage))
        tma.async_copy_global_to_shared(b, [step * TILE, 0], full.index(stage), b_tiles.index(stage))


@gluon.jit
def multiply(out, a_tiles, b_tiles, full, empty, steps):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    total = gl.zeros([TILE, TILE], gl.float32, layout)
    for step in range(steps):
        stage = step % STAGES
        mbarrier.wait(full.index(stage), step // STAGES & 1)  # stuck
        total = hopper.warpgroup_mma(a_tiles.index(stage), b_tiles.index(stage), total)
        mbarrier.arrive(empty.index(stage))
    rows = gl.program_id(0) * TILE + gl.arange(0, TILE, gl.SliceLayout(1, layout))
    gl.store(out + rows[:, None] * TILE + gl.arange(0, TILE, gl.SliceLayout(0, layout))[None, :], total)


@gluon.jit
def product(a, b, out, steps, ANNOUNCED: gl.constexpr):
    a_tiles = gl.allocate_shared_memory(gl.float16, [STAGES, TILE, TILE], a.layout)
    b_tiles = gl.allocate_shared_memory(gl.float16, [STAGES, TILE, TILE], b.layout)
    full = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(STAGES):
        mbarrier.init(full.index(stage), count=1)
        mbarrier.init(empty.index(stage), count=1)
    gl.warp_specialize(
        [
            (multiply, (out, a_tiles, b_tiles, full, empty, steps)),
            (load, (a, b, a_tiles, b_tiles, full, empty, steps, ANNOUNCED)),
        ],
        worker_num_warps=[1],
        worker_num_regs=[40],
    )


if __name__ == "__main__":
    import torch
    from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

    torch.manual_seed(0)
    a, b = (torch.randn(shape, dtype=torch.float16, device="cuda") for shape in ((256, 512), (512, 64)))
    out = torch.empty(256, 64, device="cuda")
    layout = gl.NVMMASharedLayout.get_default_for([64, 64], gl.float16)
    descriptors = [TensorDescriptor.from_tensor(each, [64, 64], layout) for each in (a, b)]
    element_bytes = 2 if "repaired" in sys.argv else 4
    product[(4,)](*descriptors, out, 8, 2 * 64 * 64 * element_bytes, num_warps=4, maxnreg=128)
    torch.testing.assert_close(out, a.float() @ b.float(), atol=0.01, rtol=0.01)
    print(out.flatten()[::61].tolist())
