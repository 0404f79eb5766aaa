"""Records built by hand, for tests of the views that should not depend on the diagnosis."""

import dataclasses
import random

import numpy as np

from cudadbg._report import ranges
from cudadbg._report.model import (
    Buffer,
    Cause,
    Frame,
    LaunchRecord,
    Record,
    Sample,
    Source,
    Span,
    ThreadGroup,
    WaitEdge,
    WaitGraph,
    WaitNode,
)

GATE_SOURCE = """\
#include <cstdio>

__global__ void two_phases(volatile unsigned* arrived, float* cells) {
    cells[blockIdx.x * blockDim.x + threadIdx.x] = 1.0f;
    if (threadIdx.x == 0) {
        atomicAdd((unsigned*)arrived, 1);
        while (*arrived < gridDim.x) {}
    }
    __syncthreads();
    cells[blockIdx.x * blockDim.x + threadIdx.x] += cells[0];
}
"""

LOCK_SOURCE = """\
__device__ void acquire(int* lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
}

__global__ void tally(int* lock, int* total) {
    acquire(lock);
    if (*total > 3) return;  // forgets the lock
    *total += 1;
    atomicExch(lock, 0);
}
"""

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!-- \x1b[2J\x07\u202e ``` | $x^2$ [a](b) &amp; é漢"


def group(state, line, *spans, file="gate.cu", **fields):
    spans = [Span(list(blocks), list(threads)) for blocks, threads in spans]
    count = sum(map(ranges.span_size, spans))
    return ThreadGroup(state, line, count, file=file if line else None, spans=spans, **fields)


def gate(blocks=20000, samples=8):
    """A grid barrier whose grid does not fit."""
    resident, rest = [(0, 1055)], [(1056, blocks - 1)]
    spinning = group(
        "spinning",
        7,
        (resident, [(0, 0)]),
        chain=[Frame("gate.cu", 7, "two_phases")],
        role="root",
        passes=(2_100_000, 2_101_055),
        counters=list(range(2_100_000, 2_101_056)),
        rate=5.2e6,
        advancing=False,
        since=0.1,
    )
    waiting = group(
        "at-barrier",
        9,
        (resident, [(1, 255)]),
        chain=[Frame("gate.cu", 9, "two_phases")],
        role="behind",
        advancing=False,
    )
    absent = group("not-started", None, (rest, [(0, 255)]))
    early = [group("running", 4, (resident, [(0, 255)]), advancing=True), absent]
    late = [dataclasses.replace(spinning, counters=[]), waiting, absent]
    return Record(
        verdict="hung",
        backend="gpu",
        device="NVIDIA H100",
        toolkit="CUDA 13.0",
        options={"timeout": "10"},
        stdout="starting\n",
        kernel="two_phases",
        grid=(blocks, 1, 1),
        block=(256, 1, 1),
        elapsed=0.05 * samples,
        stalled_at=0.1,
        threads=[absent, waiting, spinning],
        cause=Cause(
            "not-resident",
            [7],
            "the grid does not fit on the GPU.",
            "proven",
            ["gate.cu"],
            [
                f"1,056 resident blocks wait on line 7 for *arrived to reach {blocks}. It is 1056.",
                f"The other {blocks - 1056:,} blocks cannot start until one of them exits.",
            ],
            "launch at most 1,056 blocks cooperatively and use grid.sync(), or split the kernel in two.",
        ),
        graph=WaitGraph(
            [
                WaitNode(
                    0,
                    "poll",
                    "thread 0 of blocks 0-1055",
                    f"waits for *arrived to reach {blocks}",
                    1056,
                    spinning.spans,
                    "gate.cu",
                    7,
                    "*arrived",
                    str(blocks),
                    "1056",
                    root=True,
                ),
                WaitNode(
                    1,
                    "barrier",
                    "threads 1-255 of blocks 0-1055",
                    "waits at __syncthreads()",
                    waiting.count,
                    waiting.spans,
                    "gate.cu",
                    9,
                    "barrier 0",
                    "256 arrivals",
                    "255 arrivals",
                ),
                WaitNode(2, "not-started", f"blocks 1056-{blocks - 1}", "have not started", absent.count, absent.spans),
            ],
            [
                WaitEdge(1, 0, "has not arrived"),
                WaitEdge(0, 2, "would add to *arrived"),
                WaitEdge(2, 0, "holds the SM"),
            ],
        ),
        timeline=[Sample(0.05 * i, 0, 1056, blocks - 1056, early if i < 3 else late, i < 3) for i in range(1, samples)],
        launches=[
            LaunchRecord("clear", (80, 1, 1), (256, 1, 1), count=3),
            LaunchRecord("two_phases", (blocks, 1, 1), (256, 1, 1), state="running", registers=16, plain_registers=12),
        ],
        sources=[Source("gate.cu", GATE_SOURCE)],
        buffers=[
            Buffer("arrived", "uint32", 4, np.uint32(1056).tobytes()),
            Buffer("cells", "float32", 20_480_000, np.ones(16, np.float32).tobytes()),
        ],
    )


def two_barriers():
    """The gate with its root at a barrier too, and with a graph that follows block 0 alone."""
    record = gate()
    record.threads[2].state = "at-barrier"
    for node in record.graph.nodes[:2]:
        node.spans = [Span([(0, 0)], node.spans[0].threads)]
        node.who = node.who.replace("blocks 0-1055", "block 0")
    return record


def leaked_lock():
    """A grid and block of two dimensions, a call chain, and a holder that has exited."""
    chain = [
        Frame("atomics.hpp", 112, "atomicCAS", False),
        Frame("lock.cu", 2, "acquire"),
        Frame("lock.cu", 6, "tally"),
    ]
    spinning = group(
        "spinning",
        2,
        ([(0, 0)], [(5, 63)]),
        ([(1, 5)], [(0, 63)]),
        file="lock.cu",
        chain=chain,
        role="root",
        passes=(1000, 1378),
        counters=list(range(1000, 1379)),
        rate=4e4,
    )
    return Record(
        verdict="hung",
        backend="cpu",
        device="NVIDIA H100",
        options={"schedule": "lockstep"},
        notes=["cudaMemset failed with cudaErrorInvalidValue, and the program did not check."],
        kernel="tally",
        grid=(3, 2, 1),
        block=(8, 8, 1),
        elapsed=0.03,
        threads=[spinning, group("exited", None, ([(0, 0)], [(0, 4)]))],
        cause=Cause("lock-not-released", [2, 7], "the holder of *lock exited.", "proven", ["lock.cu"] * 2),
        graph=WaitGraph(
            [
                WaitNode(
                    0,
                    "lock",
                    "379 threads",
                    "wait for *lock",
                    379,
                    spinning.spans,
                    "lock.cu",
                    2,
                    "*lock",
                    "0",
                    "1",
                    True,
                ),
                WaitNode(1, "exited", "thread 4 of block 0", "has exited", 1, [Span([(0, 0)], [(4, 4)])]),
            ],
            [WaitEdge(0, 1, "holds the lock, taken on line 2")],
        ),
        launches=[LaunchRecord("tally", (3, 2, 1), (8, 8, 1), state="running")],
        sources=[Source("lock.cu", LOCK_SOURCE)],
    )


def scattered(blocks=1024, lines=30):
    """A slow kernel, interrupted with every warp somewhere else."""
    choose = random.Random(1)
    spans = {line: [] for line in range(1, lines + 1)}
    for block in range(blocks):
        places = [choose.randint(1, lines) for _ in range(32)]
        for line in set(places):
            warps = [(32 * warp, 32 * warp + 31) for warp, place in enumerate(places) if place == line]
            spans[line].append(([(block, block)], ranges.union(warps)))
    groups = [
        group("running", line, *parts, file="slow.cu", passes=(10, 90_000), rate=1e3 * line, advancing=True)
        for line, parts in spans.items()
    ]
    return Record(
        verdict="timeout",
        backend="gpu",
        interrupted=True,
        kernel="slow",
        grid=(blocks, 1, 1),
        block=(1024, 1, 1),
        elapsed=75.0,
        threads=groups,
        observations=["Every thread was advancing."],
        sources=[Source("slow.cu", "".join(f"step({line});\n" for line in range(1, lines + 1)))],
    )


def hostile(text=HOSTILE):
    """The gate, with `text` in every field that the user's program can reach."""
    record = gate()
    for threads in (record.threads, *(sample.threads for sample in record.timeline)):
        for one in threads:
            if one.line:
                one.file, one.chain = text, [Frame(text, one.line, text)]
    for node in record.graph.nodes:
        node.who = node.what = node.file = node.subject = node.expected = node.actual = text
    for edge in record.graph.edges:
        edge.label = text
    record.cause = Cause("not-resident", [7], text, "proven", [text], [text], text)
    record.kernel = record.device = record.toolkit = record.stdout = record.stderr = record.launches[1].kernel = text
    record.notes, record.observations, record.options = [text], [text], {text: text}
    record.sources = [Source(text, f"// {text}\n" * 11), Source("other.cuh", text)]
    return record


def finished(notes=()):
    launches = [LaunchRecord("scale", (4, 1, 1), (64, 1, 1), count=2)]
    return Record(
        "finished", "gpu", device="NVIDIA T4", stdout="42\n", exit_code=0, notes=list(notes), launches=launches
    )
