"""cuda-gdb's filters (`block 3`, `thread (1,0,0)`, `line 7`), applied to the groups of a report."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

from cudadbg._errors import UsageError
from cudadbg._report import ranges
from cudadbg._report.model import Dim3, Ranges, Span, ThreadGroup
from cudadbg._report.ranges import WARP
from cudadbg._views import wording
from cudadbg._views.states import LOOKS, ROLE_NAMES

NAMES = ("block", "thread", "warp", "lane", "line", "state", "role", "kernel")
_ALIASES = {"program": "block", "programs": "block", "program_id": "block"} | {f"{name}s": name for name in NAMES}
_FILTER = re.compile(r"[\s,]*(?:of\s+)?([a-z_]+)\s*(\([^()]*\)|[^\s,()]+(?:\s*,\s*[^\s,()]+)*)", re.IGNORECASE)
_NUMBERS = re.compile(r"([0-9]{1,20})(?:-([0-9]{1,20}))?")
_MOST_RANGES = 100_000


@dataclass(frozen=True)
class Selection:
    blocks: Ranges
    threads: Ranges
    line: int | None = None
    file: str | None = None
    state: str | None = None
    role: str | None = None

    def apply(self, groups: list[ThreadGroup]) -> list[ThreadGroup]:
        """The groups that have selected threads, each cut down to those."""
        selected = []
        for group in groups:
            places = [(group.file, group.line), *((frame.file, frame.line) for frame in group.chain if frame.user)]
            here = any(self.line in (None, line) and self.file in (None, file) for file, line in places)
            is_meant = self.state in (None, group.state) and self.role in (None, ROLE_NAMES[group.role])
            if here and is_meant and (spans := ranges.overlap(group.spans, [Span(self.blocks, self.threads)])):
                selected.append(replace(group, spans=spans, count=sum(map(ranges.span_size, spans)), counters=[]))
        return selected


def parse(text: str) -> dict[str, str]:
    filters = {}
    position, text = 0, text.replace("\N{EN DASH}", "-")  # as the inspector writes a range
    for state, look in LOOKS.items():
        text = text.replace(look.label, state)  # as the table prints it
    while text[position:].strip():
        match = _FILTER.match(text, position)
        name = _ALIASES.get(match[1].lower(), match[1].lower()) if match else None
        if match is None or name not in NAMES:
            raise UsageError(
                f"Cannot read the filter '{wording.one_line(text[position:].strip(), 60)}'. "
                f"A filter is one of {', '.join(NAMES)} and a value, such as: block 3 thread (1,0,0) line 7."
            )
        filters[name] = match[2]
        position = match.end()
    return filters


def select(filters: dict[str, str], grid: Dim3, block: Dim3, focus: tuple[int, int]) -> Selection:
    """`focus` is the block and thread that the value `current` stands for."""
    size = math.prod(block)
    blocks = _numbers("block", filters.get("block", "all"), grid, focus[0])
    threads = _numbers("thread", filters.get("thread", "all"), block, focus[1])
    warps = _numbers("warp", filters.get("warp", "all"), (-(-size // WARP), 1, 1), focus[1] // WARP)
    lanes = _numbers("lane", filters.get("lane", "all"), (WARP, 1, 1), focus[1] % WARP)
    threads = ranges.from_values(
        thread
        for thread in ranges.members(threads)
        if ranges.contains(warps, thread // WARP) and ranges.contains(lanes, thread % WARP)
    )
    state = filters.get("state")
    if state is not None and state not in LOOKS:
        raise UsageError(f"There is no state '{wording.one_line(state, 40)}'. Choose from {', '.join(LOOKS)}.")
    role = filters.get("role")
    if role is not None and role not in ROLE_NAMES.values():
        raise UsageError(
            f"There is no role '{wording.one_line(role, 40)}'. Choose from {', '.join(ROLE_NAMES.values())}."
        )
    if "line" not in filters:
        return Selection(blocks, threads, state=state, role=role)
    file, _, line = filters["line"].rpartition(":")
    if not re.fullmatch("[0-9]{1,20}", line):
        raise UsageError(f"`line` takes a number, or FILE:NUMBER, not '{wording.one_line(filters['line'], 40)}'.")
    return Selection(blocks, threads, int(line), file or None, state, role)


def _numbers(name: str, value: str, shape: Dim3, current: int) -> Ranges:
    """One value is a linear number; two or three are coordinates."""
    parts = [part.strip() for part in value.strip("()").split(",")]
    if len(parts) > 3:
        raise UsageError(f"`{name}` takes at most three coordinates.")
    if len(parts) == 1:
        return [_axis(name, parts[0], math.prod(shape), current, shape)]
    x, y, z = (
        _axis(name, part, extent, here, shape)
        for part, extent, here in zip([*parts, "all"], shape, ranges.coordinates(current, shape), strict=False)
    )
    if ranges.size([y]) * ranges.size([z]) > _MOST_RANGES:
        raise UsageError(f"That `{name}` filter matches too many separate rows of the grid. Give y or z a number.")
    starts = ((k * shape[1] + j) * shape[0] for k in ranges.members([z]) for j in ranges.members([y]))
    return ranges.union((start + x[0], start + x[1]) for start in starts)


def _axis(name: str, value: str, extent: int, current: int, shape: Dim3) -> tuple[int, int]:
    if value in ("all", "any"):
        return 0, extent - 1
    if value == "current":
        return current, current
    match = _NUMBERS.fullmatch(value)
    if match is None:
        shown = wording.one_line(value, 40)
        raise UsageError(f"`{name}` takes a number, a range such as 0-3, `current` or `all`, not '{shown}'.")
    first, last = sorted((int(match[1]), int(match[2] or match[1])))
    if first >= extent:
        raise UsageError(f"There is no {name} {first} there: this launch has {wording.shape(shape)}, counted from 0.")
    return first, min(last, extent - 1)
