"""How long `cudadbg show` takes to merge the parts of a simulated job, in which one rank has skipped a collective.

python benchmarks/ranks.py [--ranks 1024] [--each 1]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cudadbg._report.model import Collectives, Frame, HostPlace, LaunchRecord, Process, Record, Source
from cudadbg._report.storage import to_json
from cudadbg._session.merging import merge
from cudadbg._state.groups import whole_launch

SCRIPT = "".join(f"step_{line}(model, batch)\n" for line in range(500))
KERNEL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def record_of(rank, size):
    is_late = rank == size * 2 // 3
    record = Record("timeout", "gpu", stdout="loss 0.5\n" * 2000, sources=[Source("train.py", SCRIPT, "python")])
    record.launches = [LaunchRecord(f"kernel_{each}", (8, 1, 1), (256, 1, 1), 900) for each in range(200)]
    world = Collectives("0", [(0, size - 1)], 900)
    main = HostPlace("sleeping", [Frame("train.py", 240)], is_main=True)
    if not is_late:
        record.kernel, record.grid, record.block = KERNEL, (24, 1, 1), (544, 1, 1)
        record.threads = [whole_launch("unknown", 24, 544)]
        world = Collectives("0", world.ranks, 901, 901, "all_reduce", [Frame("train.py", 212)])
        main = HostPlace("waiting", [Frame("train.py", 213)], "cuStreamSynchronize", is_main=True)
    node = Collectives(str(1 + rank // 8), [(rank // 8 * 8, rank // 8 * 8 + 7)], 40)
    record.processes = [
        Process(
            rank,
            rank,
            launches=180_000,
            kernel=record.kernel,
            is_stalled=not is_late,
            main=main,
            collectives=[world, node],
        )
    ]
    return record


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--each", type=int, default=1, help="ranks in each part")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, options.ranks, options.each):
            part = merge([record_of(rank, options.ranks) for rank in range(first, first + options.each)])
            Path(folder, f"{first}.json").write_text(to_json(part))
        began = time.perf_counter()
        text = subprocess.check_output([sys.executable, "-m", "cudadbg", "show", folder], text=True)
        print(f"{text}\n{options.ranks:,} ranks: {time.perf_counter() - began:.1f} s, {len(text.splitlines())} lines")


if __name__ == "__main__":
    main()
