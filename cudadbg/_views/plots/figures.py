"""The timeline and the grid as matplotlib figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from cudadbg._errors import UsageError
from cudadbg._report.model import Record, State
from cudadbg._views import timeline, wording
from cudadbg._views.states import HOLDER_COLOUR, LOOKS, by_interest, is_live, is_outlined

Box = tuple[float, float, float, float]  # left, right, top, bottom

_HATCH_COLOUR = "#ffffff90"
_BAND = 0.78  # of a track's height
_GRID_CELLS = 300  # along each axis


class _ShownOnce(Figure):
    """A notebook would show it twice: as the cell's value, and then as a figure that is still open."""

    def _repr_html_(self) -> Any:
        from matplotlib import pyplot

        if "inline" in pyplot.get_backend():
            pyplot.close(self)
        return super()._repr_html_()  # type: ignore[misc]


def plot(draw: Callable[[Record, Axes], None], record: Record, ax: Axes | None) -> Figure:
    if not record.threads:
        raise UsageError("This report has no threads to plot: no launch was running when the run ended.")
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 3.6), layout="constrained", FigureClass=_ShownOnce)
    draw(record, ax)
    root = ax.figure.figure
    assert isinstance(root, Figure)
    return root


def draw_timeline(record: Record, ax: Axes) -> None:
    """One band for each place. Its height follows the number of threads there, and its line their speed."""
    samples = timeline.moments(record)
    tracks = timeline.tracks(record, samples)
    times = [0.0, *(sample.time for sample in samples)]
    times[-1] = times[-1] or 1e-3
    boxes: dict[State, list[Box]] = {}
    for row, track in enumerate(tracks):
        floor, peak_count, peak_rate = row + _BAND / 2, track.peak_count, track.peak_rate
        for index, point in enumerate(track.points):
            if point:
                height = _BAND * max(0.12, point.count / peak_count)
                boxes.setdefault(point.state, []).append((times[index], times[index + 1], floor - height, floor))
        if peak_rate:
            speeds = [floor - 0.8 * _BAND * p.rate / peak_rate if p and p.rate else math.nan for p in track.points]
            ax.stairs(speeds, times, baseline=None, color="black", linewidth=1.2)
    for state, state_boxes in boxes.items():
        _fill(ax, state, state_boxes)
    extras = [Line2D([], [], color="black", label="passes a second")] if any(t.peak_rate for t in tracks) else []
    if record.stalled_at is not None:
        label = wording.stall(record)
        extras.append(ax.axvline(record.stalled_at, color="#c4283f", linestyle="--", linewidth=1.5, label=label))

    rows = range(len(tracks))
    ax.set(xlim=(0, times[-1]), ylim=(max(1, len(tracks)) - 0.5, -0.5), xlabel="seconds since the launch")
    ax.set_yticks(rows, [track.title for track in tracks], parse_math=False)
    ends = ax.secondary_yaxis("right")
    ends.set_yticks(rows, [track.summary() for track in tracks], fontsize="small")
    ends.tick_params(length=0)
    ends.spines["right"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "left", "right"]].set_visible(False)
    _legend(ax, boxes, extras)


def draw_grid(record: Record, ax: Axes) -> None:
    """Blocks across and their threads down. A state too rare for the scale is widened, so that it still shows."""
    blocks, threads = math.prod(record.grid or (1,)), math.prod(record.block or (1,))
    columns, rows = min(blocks, _GRID_CELLS), min(threads, 64)
    groups = by_interest(record.threads)[::-1]  # the root is drawn last, on top
    for group in groups:
        covered = np.zeros((columns, rows), dtype=bool)
        for span in group.spans:
            across, down = np.zeros(columns, dtype=bool), np.zeros(rows, dtype=bool)
            for cells, pairs, total in ((across, span.blocks, blocks), (down, span.threads, threads)):
                for first, last in pairs:
                    cells[first * len(cells) // total : last * len(cells) // total + 1] = True
            covered[np.ix_(across, down)] = True
        width, height = blocks / columns, threads / rows
        boxes = [
            (left * width - 0.5, right * width - 0.5, row * height - 0.5, (row + 1) * height - 0.5)
            for row in range(rows)
            for left, right in np.flatnonzero(np.diff(covered[:, row], prepend=False, append=False)).reshape(-1, 2)
        ]
        _fill(ax, group.state, boxes, pale=is_outlined(group, groups))
    ax.set(xlim=(-0.5, blocks - 0.5), ylim=(threads - 0.5, -0.5), ylabel="thread")
    ax.set_xlabel("program_id" if wording.is_triton(record) else "block")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    pale = dict.fromkeys(group.state for group in groups if is_outlined(group, groups))
    others: list[Artist] = [
        Patch(**_style(state, pale=True), label=f"{LOOKS[state].label}, behind the root") for state in pale
    ]
    held = [(s.blocks[0][0], s.threads[0][0]) for group in groups if group.role == "holder" for s in group.spans]
    if held:
        ring = {"marker": "o", "markersize": 9, "markeredgewidth": 2, "fillstyle": "none", "linestyle": ""}
        others += ax.plot(*zip(*held, strict=True), **ring, color=HOLDER_COLOUR, label="holder", clip_on=False)  # type: ignore[arg-type]
    _legend(ax, (group.state for group in groups), others)


def _fill(ax: Axes, state: State, boxes: list[Box], *, pale: bool = False) -> None:
    corners = [[(left, top), (right, top), (right, bottom), (left, bottom)] for left, right, top, bottom in boxes]
    ax.add_collection(PolyCollection(corners, **_style(state, pale), antialiased=False, label=f"_{state}", zorder=0.9))


def _style(state: State, pale: bool = False) -> dict[str, Any]:
    look = LOOKS[state]
    face = look.colour if is_live(state) else {"exited": "#a3aeb9", "not-started": "#dde1e6"}[state]
    return {"facecolor": f"{face}60" if pale else face, "edgecolor": _HATCH_COLOUR, "hatch": look.hatch, "linewidth": 0}


def _legend(ax: Axes, states: Iterable[State], extras: Iterable[Artist]) -> None:
    present = set(states)
    patches = [Patch(**_style(state), label=look.label) for state, look in LOOKS.items() if state in present]
    handles = [*patches, *extras]
    ax.legend(
        handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize="small", borderpad=0
    )
