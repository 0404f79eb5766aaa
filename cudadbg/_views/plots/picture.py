"""The report as a PNG, for viewers of a notebook that show neither widgets nor HTML."""

from __future__ import annotations

import base64
import io
import warnings

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image, ImageDraw, ImageFont

from cudadbg._report.model import Record
from cudadbg._views import timeline
from cudadbg._views.plots import figures
from cudadbg._views.text import report as text

_DPI = 120
_WIDTH = 1140
_MARGIN = 16
_MOST_LINES = 70


def report_pictures(record: Record) -> tuple[str, str | None]:
    """In base64: the text report above the timeline, and the timeline alone if there is one."""
    lines = "\n".join(text.report_text(record).split("\n")[:_MOST_LINES])
    font = ImageFont.truetype(findfont("DejaVu Sans Mono"), 15)
    bounds = ImageDraw.Draw(Image.new("RGB", (1, 1))).multiline_textbbox((0, 0), lines, font, spacing=5)
    text_height = int(bounds[3]) + 2 * _MARGIN
    chart = _timeline(record) if timeline.has_history(record) else None
    whole = Image.new("RGB", (_WIDTH, text_height + (chart.height if chart else 0)), "white")
    ImageDraw.Draw(whole).multiline_text((_MARGIN, _MARGIN), lines, "#1c2127", font, spacing=5)
    if chart:
        whole.paste(chart, (0, text_height))
    return _encoded(whole), _encoded(chart) if chart else None


def _timeline(record: Record) -> Image.Image:
    rows = len(timeline.tracks(record, timeline.moments(record)))
    with style.context(["default", {"font.size": 9}]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a file's name may have letters that the font lacks
        layout = ConstrainedLayoutEngine(w_pad=_MARGIN / _DPI)
        figure = Figure(figsize=(_WIDTH / _DPI, 1.05 + 0.32 * rows), dpi=_DPI, layout=layout)
        figures.draw_timeline(record, figure.subplots())
        pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGBA", size, pixels).convert("RGB")


def _encoded(image: Image.Image) -> str:
    file = io.BytesIO()
    image.quantize(48, Image.Quantize.MAXCOVERAGE).save(file, "PNG")  # a palette makes it a third of the size
    return base64.b64encode(file.getvalue()).decode()
