"""A value across threads, as a table that groups equal values, and as an array."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

import numpy as np
from numpy.typing import NDArray

from cudadbg._errors import UsageError
from cudadbg._report import ranges
from cudadbg._symbols.operands import kind_of
from cudadbg._symbols.printing import show_number
from cudadbg._symbols.saved import restored
from cudadbg._target.debugging import Spread
from cudadbg._views import wording
from cudadbg._views.tables import Table

_ROWS = 64
_MOST_ITEMS = 1 << 27
_SHADES = " .:-=+*#%@"
_SKETCH = 32, 64  # rows and columns


def across_table(spread: Spread, letter: str = "") -> str:
    type_, launch, is_known = restored(spread.type), spread.launch, spread.gaps == 0
    _, firsts = np.unique(known := spread.numbers[is_known], return_index=True)

    def who(where: NDArray[np.bool_]) -> list[str]:
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(where.any(axis=1)).tolist():
            patterns.setdefault(where[row].tobytes(), []).append(spread.blocks[row])
        parts = [
            (
                ranges.from_values(blocks),
                ranges.from_values((np.flatnonzero(np.frombuffer(key, bool)) + spread.threads.start).tolist()),
            )
            for key, blocks in list(patterns.items())[:3]
        ]
        names = [
            f"{wording.numbers(threads, launch.block, 40)}"
            + f" of block {wording.numbers(blocks, launch.grid)}" * (spread.extent == "grid")
            for blocks, threads in parts
        ]
        return [f"{np.count_nonzero(where):,}", "; ".join(names) + "; ..." * (len(patterns) > 3)]

    def rows() -> Iterator[list[str]]:
        for number in known[np.sort(firsts)[:_ROWS]]:
            yield [show_number(type_, int(number), letter), *who(is_known & (spread.numbers == number))]
        for gap in np.unique(spread.gaps[~is_known]).tolist():
            yield [f"<{spread.reasons[gap]}>", *who(spread.gaps == gap)]
        for why, blocks in spread.absent.items():
            if blocks:
                count = ranges.size(blocks) * prod(launch.block)
                yield [
                    f"<{why.replace('-', ' ')}>",
                    f"{count:,}",
                    f"all of block {wording.numbers(blocks, launch.grid)}",
                ]

    footer = ""
    if len(firsts) > _ROWS:
        values = _typed(spread)[is_known]
        order = np.argsort(values)[: max(np.count_nonzero(values == values), 1)]
        least, most = (show_number(type_, int(known[at]), letter) for at in order[[0, -1]])
        footer = f"These are the first {_ROWS} of {len(firsts):,} values, which run from {least} to {most}."
    table = Table(["Value", "Count", "Threads"], list(rows()), ["Count"], footer)
    return "\n".join([title(spread), *table.as_lines()])


def title(spread: Spread) -> str:
    block = f"block {wording.triple(ranges.coordinates(spread.blocks[0], spread.launch.grid))}"
    whose = {"warp": f"warp {spread.threads.start // 32} of {block}", "block": block, "grid": "the grid"}[spread.extent]
    return f"{wording.one_line(spread.expression, 80)} across {whose}"


def _typed(spread: Spread) -> np.ndarray:
    kind = (kind_of(restored(spread.type)) or "").replace("bfloat16", "float32")
    return spread.numbers.view(np.float64 if "float" in kind else np.int64).astype(kind)


def resident_array(spread: Spread) -> np.ma.MaskedArray:
    """A row for each resident block."""
    return np.ma.MaskedArray(_typed(spread), spread.gaps != 0)


def across_array(spread: Spread) -> np.ma.MaskedArray:
    resident = resident_array(spread)
    if spread.extent != "grid":
        return resident.ravel()
    shape = prod(spread.launch.grid), resident.shape[1]
    if prod(shape) > _MOST_ITEMS:
        raise UsageError(f"The grid has more than {_MOST_ITEMS:,} threads, the limit for an array. Take one block.")
    whole = np.ma.MaskedArray(np.zeros(shape, resident.dtype), True)
    whole[spread.blocks] = resident
    return whole


def as_rows(values: np.ndarray) -> np.ndarray:
    """In two dimensions. A long line is cut into rows of a warp's length."""
    if values.ndim > 1:
        return values.reshape(-1, values.shape[-1])
    width = min(len(values), 32 << max(len(values).bit_length() - 11, 0) // 2)
    padded = np.ma.masked_all(len(values) + -len(values) % width, values.dtype)
    padded[: len(values)] = values
    return padded.reshape(-1, width)


def sketch(values: np.ndarray, name: str) -> str:
    """A picture for a terminal."""
    rows = np.ma.masked_invalid(np.ma.asarray(as_rows(values)).astype(float))
    steps = [-(-size // most) for size, most in zip(rows.shape, _SKETCH, strict=True)]
    least, most = (rows.min(), rows.max()) if rows.count() else (0.0, 0.0)
    levels = ((rows[:: steps[0], :: steps[1]] - least) / (most - least or 1) * (len(_SHADES) - 1)).round()
    lines = ["|" + "".join((_SHADES + "?")[int(each)] for each in row) + "|" for row in levels.filled(-1)]
    return "\n".join([f"{name}: '{_SHADES}' runs from {least:g} to {most:g}", *lines])
