"""A matrix product, a softmax and a causal attention in Triton.

Run as a script, it prints a digest of each one's output as JSON, and then times each kernel that its input names.
"""

import hashlib
import json
import sys

import triton
import triton.language as tl

LAUNCHES = 20


@triton.jit
def matmul(a, b, out, size, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    depths = tl.arange(0, DEPTH)
    left, right = a + rows[:, None] * size + depths[None, :], b + depths[:, None] * size + columns[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(0, size, DEPTH):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + DEPTH, right + DEPTH * size
    tl.store(out + rows[:, None] * size + columns[None, :], total.to(tl.float16))


@triton.jit
def matmul_tma(a, b, out, size, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    across = size // COLUMNS
    for tile in range(tl.program_id(0), size // ROWS * across, tl.num_programs(0)):
        row, column = tile // across * ROWS, tile % across * COLUMNS
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
        for depth in range(0, size, DEPTH):
            total = tl.dot(a.load([row, depth]), b.load([depth, column]), total)
        out.store([row, column], total.to(tl.float16))


@triton.jit
def softmax(scores, out, height, WIDTH: tl.constexpr):
    for row in range(tl.program_id(0), height, tl.num_programs(0)):
        places = row * WIDTH + tl.arange(0, WIDTH)
        values = tl.load(scores + places)
        weights = tl.exp(values - tl.max(values))
        tl.store(out + places, weights / tl.sum(weights))


@triton.jit
def attention(queries, keys, values, out, length, HEAD: tl.constexpr, ROWS: tl.constexpr, STEP: tl.constexpr):
    features = tl.program_id(1) * length * HEAD + tl.arange(0, HEAD)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    query = tl.load(queries + rows[:, None] * HEAD + features[None, :])
    peak, weight = tl.full((ROWS,), -1e30, tl.float32), tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, HEAD), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * ROWS, STEP):
        columns = start + tl.arange(0, STEP)
        scores = tl.dot(query, tl.load(keys + columns[None, :] * HEAD + features[:, None])) * (1.442695 * HEAD**-0.5)
        scores = tl.where(columns[None, :] <= rows[:, None], scores, -1e30)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        value = tl.load(values + columns[:, None] * HEAD + features[None, :])
        total = tl.dot(shares.to(tl.float16), value, total * fade[:, None])
        peak, weight = new_peak, weight * fade + tl.sum(shares, 1)
    tl.store(out + rows[:, None] * HEAD + features[None, :], (total / weight[:, None]).to(tl.float16))


def cases():
    """For each kernel: its name, a function that launches it, its output, and what PyTorch makes of the input."""
    from triton.tools.tensor_descriptor import TensorDescriptor

    card = torch.cuda.get_device_properties(0)
    a, b, product = torch.randn(3, 4096, 4096, dtype=torch.float16, device="cuda") / 8
    yield "matmul", lambda: matmul[32, 16](a, b, product, 4096, 128, 256, 64, num_warps=8), product, a @ b
    if card.major >= 9:
        shapes = (a, [128, 64]), (b, [64, 256]), (product.zero_(), [128, 256])
        tiled = [TensorDescriptor.from_tensor(*each) for each in shapes]
        persistent = matmul_tma[(card.multi_processor_count,)]
        yield "matmul_tma", lambda: persistent(*tiled, 4096, 128, 256, 64, num_warps=8), product, a @ b
    scores, shares = torch.randn(2, 32768, 2048, device="cuda")
    by_rows = softmax[(8 * card.multi_processor_count,)]
    yield "softmax", lambda: by_rows(scores, shares, 32768, 2048, num_warps=8), shares, scores.softmax(1)
    *inputs, mixed = torch.randn(4, 1, 32, 4096, 128, dtype=torch.float16, device="cuda")
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
    yield "attention", lambda: attention[32, 32](*inputs, mixed, 4096, 128, 128, 64, num_warps=8), mixed, expected


def milliseconds(launch):
    """Of one launch, in a queue that is kept full."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    launch()
    start.record()
    for _ in range(LAUNCHES):
        launch()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / LAUNCHES


if __name__ == "__main__":
    import torch

    torch.manual_seed(0)
    launches, digests = {}, {}
    for name, launch, output, expected in cases():
        launch()
        torch.testing.assert_close(output, expected, rtol=0.01, atol=0.01)
        launches[name], digests[name] = launch, hashlib.sha256(output.cpu().numpy().tobytes()).hexdigest()
    print(json.dumps(digests), flush=True)
    for line in sys.stdin:
        print(milliseconds(launches[line.strip()]), flush=True)
