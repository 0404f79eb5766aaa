"""Numbers as a heat map."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

_LABELLED = 64  # cells; more would not have room for their numbers


def heat_map(rows: np.ndarray, title: str, axes: tuple[str, str], row_names: Sequence[int] = ()) -> bytes:
    """A PNG. What is masked, or not finite, is grey."""
    values = np.ma.masked_invalid(np.ma.asarray(rows).astype(float))
    figure = Figure(figsize=(8, min(1.25 + 0.25 * len(values), 4.5)), dpi=90, layout="constrained")
    ax = figure.add_subplot()
    image = ax.imshow(values, colormaps["viridis"].with_extremes(bad="#ccc"), aspect="auto", interpolation="nearest")
    figure.colorbar(image, aspect=8)
    ax.set_title(title, parse_math=False, size=10)
    ax.set(xlabel=axes[0], ylabel=axes[1])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if row_names:
        ax.yaxis.set_major_formatter(
            FuncFormatter(lambda at, _: str(row_names[int(at)]) if 0 <= at < len(row_names) else "")
        )
    for y, x in np.argwhere(~np.ma.getmaskarray(values)) if values.size <= _LABELLED else ():
        colour = "black" if values[y, x] - values.min() > 0.6 * np.ma.ptp(values) else "white"
        ax.text(x, y, f"{values[y, x]:.3g}", ha="center", va="center", size=6, color=colour)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()
