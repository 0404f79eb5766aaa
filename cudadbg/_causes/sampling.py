"""Chooses the blocks that stand for a grid too large to work through."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from cudadbg._analysis.evaluate import Evaluator
from cudadbg._causes.writers import Cohort
from cudadbg._state.arguments import Arguments

_SAMPLED_THREADS = 1 << 18
_MOST_TESTS = 64
_MOST_COORDINATES = 8


def fresh_cohort(arguments: Arguments, first_block: int) -> Cohort:
    """The blocks from that one on, at the kernel's entry. Of very many, the first, the last and some between."""
    launch = arguments.launch
    end, size = math.prod(launch.grid), math.prod(launch.block)
    third = _SAMPLED_THREADS // size // 3
    is_sample = end - first_block > 3 * third
    blocks = np.arange(first_block, first_block + 3 * third if is_sample else end)
    if is_sample:
        between, named = np.linspace(first_block, end - 1, third).astype(np.int64), _singled_out(arguments)
        named = named[(named >= first_block) & (named < end)]
        blocks = np.unique(np.concatenate((blocks[:third], between, named, np.arange(end - third, end))))
    evaluator = Evaluator(arguments.setting(), blocks)
    members = np.broadcast_to(evaluator.threads < size, (len(blocks), evaluator.threads.shape[1]))
    return Cohort(arguments, evaluator, [arguments.kernel.entry], members, is_sample=is_sample)


def _singled_out(arguments: Arguments) -> NDArray[np.int64]:
    """Those that a test such as `blockIdx.x == gridDim.x / 2` or `i == n - 1` may mean."""
    entry, launch = arguments.kernel.entry, arguments.launch
    evaluator = Evaluator(arguments.setting(), np.array([0]))
    tests = [each for each in entry.code.instructions if each.op == "setp" and each.types[-1][0] != "f"]
    values = [evaluator.value(side, entry.at(test)) for test in tests[:_MOST_TESTS] for side in test.operands[1:3]]
    numbers = np.unique([each.bits[0, 0] % np.uint64(2**48) for each in values if each.known.all()]).astype(np.int64)
    numbers = np.union1d(numbers, numbers + 1)  # `i >= n` is often compiled as `i > n - 1`
    x, y, z = np.meshgrid(*(numbers[numbers < side][-_MOST_COORDINATES:] for side in launch.grid))
    in_space = (x + launch.grid[0] * (y + launch.grid[1] * z)).reshape(-1)
    return np.concatenate((numbers, numbers // math.prod(launch.block), in_space))
