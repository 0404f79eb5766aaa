"""What is said of a healthy launch that was stopped."""

from types import SimpleNamespace

import numpy as np
import pytest
from agreement import check_agreement

import cudadbg
from cudadbg._report.model import Record, Sample, ThreadGroup
from cudadbg._session.progress import tell_progress
from cudadbg._state.speeds import Speeds

# Its loop ends before its first checkpoint, and its barriers need no probes.
TILED = """__global__ void tiled(const float *a, float *c, int tiles) {
    __shared__ float tile[32];
    float sum = 0;
    for (int t = 0; t < tiles; t++) {
        tile[threadIdx.x] = a[t * 32 + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += tile[k];
        __syncthreads();
    }
    c[threadIdx.x] = sum;
}
int main() {
    float *a, *c;
    cudaMalloc(&a, 4096); cudaMalloc(&c, 128);
    tiled<<<1 << 30, 32>>>(a, c, 8);
    cudaDeviceSynchronize();
}"""


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_blocks_that_finish_are_progress_and_no_line_is_made_up(backend):
    options = {"device": "T4"} if backend == "cpu" else {}
    record = cudadbg.run(TILED, backend=backend, timeout=0.5, check=False, sanitize=False, **options)._record
    told = " ".join(record.observations)
    assert " of its 1,073,741,824 " in told and "had finished" in told
    assert "seen to advance" not in told
    assert 1 not in {group.line for each in (record, *record.timeline) for group in each.threads}
    check_agreement(record)


def test_blocks_that_finished_between_earlier_looks_count_too():
    threads = [ThreadGroup("running", None, 32)]
    timeline = [Sample(time, done, 1, 9 - done, threads) for time, done in ((0.1, 0), (0.5, 4), (0.6, 4))]
    told = tell_progress(Record("timeout", "gpu", threads=threads, timeline=timeline), "block", was_steady=True)
    assert told[0] == "4 of its 10 blocks had finished, the last of them by 0.5 s."
    assert told[1].startswith("32 running threads had not yet reported a line.") and len(told) == 2


def seen(time, rate, blocks=(0,)):
    """A thread for each block, which publishes its count every 1,024 passes. Block b starts after b seconds."""
    passes = np.array([[max(time - block, 0) * rate // 1024 * 1024] for block in blocks], np.uint64)
    residents = SimpleNamespace(blocks=np.array(blocks), live=np.ones(passes.shape, bool))
    return SimpleNamespace(time=time, passes=passes, residents=residents)


@pytest.mark.parametrize("rate", [1500, 3700, 50_000, 1e7])
@pytest.mark.parametrize("end", [5.0, 5.1, 5.2])
def test_a_speed_does_not_depend_on_where_the_last_looks_fall(rate, end):
    speeds, first = Speeds(seen(0.02, rate)), np.array([[True], [False]])
    for time in (*np.arange(0.25, 5, 0.25), end, end + 0.03):
        speeds.see(seen(time, rate, (0, int(time) + 1)))
    assert speeds.of(first) == pytest.approx(rate, rel=0.12)
    assert speeds.is_any_on_time(first)
    assert speeds.of(~first) is None
    stopped = seen(end + 0.03, rate, (0, 6))
    stopped.time += 2
    speeds.see(stopped)
    assert not speeds.is_any_on_time(first)


def test_one_checkpoint_gives_no_speed():
    speeds = Speeds(seen(0.26, 3700))
    speeds.see(seen(0.29, 3700))
    assert speeds.of(np.array([[True]])) is None
