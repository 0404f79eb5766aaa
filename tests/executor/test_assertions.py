"""Every thread that fails an assertion is shown, as on a card."""

import re

import pytest

import cudadbg
from cudadbg._report import ranges

SOURCE = """#include <cassert>
#include <cstdlib>
__global__ void plain(int step) { assert((blockIdx.x * blockDim.x + threadIdx.x) % step != 1); }
__global__ void probed(int step, volatile int *flag) {
    assert((blockIdx.x * blockDim.x + threadIdx.x) % step != 1);
    while (*flag == 0) {}
}
int main(int, char **argv) {
    int *flag, blocks = atoi(argv[2]), threads = atoi(argv[3]), step = atoi(argv[4]);
    cudaMalloc(&flag, 4);
    cudaMemset(flag, 0, 4);
    if (argv[1][1] == 'l') plain<<<blocks, threads>>>(step);
    else probed<<<blocks, threads>>>(step, flag);
    cudaDeviceSynchronize();
}
"""


def run(*args):
    record = cudadbg.run(SOURCE, args=args, backend="cpu", check=False)._record
    printed = re.findall(r"(?m)^source.cu:\d: .*block: \[(\d+),0,0\], thread: \[(\d+),0,0\] Assertion", record.stderr)
    return record, sorted((int(block), int(thread)) for block, thread in printed)


@pytest.mark.parametrize(
    ("kernel", "blocks", "threads", "step"), [("plain", 1, 8, 2), ("plain", 5, 64, 90), ("probed", 2, 64, 32)]
)
def test_each_is_printed_once_and_marked(kernel, blocks, threads, step):
    record, printed = run(kernel, blocks, threads, step)
    assert printed == [divmod(number, threads) for number in range(1, blocks * threads, step)]
    (faulted,) = [group for group in record.threads if group.state == "faulted"]
    assert faulted.count == 4 and all(ranges.holds(faulted.spans, *each) for each in printed)
    assert sum(group.count for group in record.threads) == blocks * threads
    assert "thread: [1,0,0]" in record.cause.summary


def test_a_large_launch_is_cut_short():
    record, printed = run("plain", 100_000, 256, 2)
    assert record.verdict == "fault" and len(set(printed)) == len(printed) == 1024
