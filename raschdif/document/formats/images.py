"""Figures as PDF, SVG and PNG, drawn without pyplot and without changing matplotlib's settings."""

import io
import struct
import warnings
import zlib
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from raschdif.document.section import FigureContent

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_DPI = 300
_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,  # placing titles automatically takes a sixth of the time
    "figure.labelsize": 8.5,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "savefig.dpi": _DPI,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "raschdif",  # otherwise the ids are random
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""Without a date, the same plot gives the same file."""


def _style() -> AbstractContextManager[None]:
    from matplotlib import style

    return style.context(["default", _SETTINGS])


def drawn(figure: FigureContent) -> "Canvas":
    return _drawn(figure, spell_out_missing=True)[0]


def _drawn(figure: FigureContent, *, spell_out_missing: bool) -> tuple["Canvas", bool]:
    """The plot, and whether the installed fonts have all its characters."""
    from matplotlib.figure import Figure as Canvas

    from raschdif.document.formats.glyphs import find_glyphs

    with _style():
        canvas = Canvas(figsize=figure.size, layout="constrained")
        figure.draw(canvas)
        return canvas, find_glyphs(canvas, spell_out_missing=spell_out_missing)


def prepare(figure: FigureContent, kinds: Iterable[str]) -> None:
    """Make several images from one drawing and one layout, which take most of the time."""
    made = figure.images
    wanted = [kind for kind in dict.fromkeys(kinds) if kind not in made]
    if not wanted:
        return
    canvas, complete = _drawn(figure, spell_out_missing=True)
    if not complete and "svg" in wanted:  # SVG keeps its text, for which the reader may well have a font
        wanted.remove("svg")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            made |= _saved(_drawn(figure, spell_out_missing=False)[0], ["svg"])
    made |= _saved(canvas, wanted)


def warm_up() -> None:
    """Load what matplotlib needs for its first figure."""

    def draw(canvas: "Canvas") -> None:
        canvas.subplots()

    prepare(FigureContent("", "", draw, (1, 1)), ["png", "svg"])


def _saved(canvas: "Canvas", kinds: Collection[str]) -> dict[str, bytes]:
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from raschdif.document.formats.glyphs import use_small_font

    saved = {}
    with _style():
        canvas.set_dpi(_DPI)  # so that the layout and the PNG share their measurements of the text
        raster = FigureCanvasAgg(canvas)
        for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis) if not axis.get_label_text()):
            axis.set_label_coords(0.5, 0.5)  # or matplotlib measures every tick to find a place for the empty label
        if engine := canvas.get_layout_engine():
            engine.execute(canvas)
        canvas.set_layout_engine(None)
        if "png" in kinds:
            raster.draw()  # type: ignore[no-untyped-call]
            saved["png"] = _png(np.asarray(raster.buffer_rgba()))  # type: ignore[no-untyped-call]
        FigureCanvasBase(canvas)  # lets go of the pixels, which would otherwise wait for the garbage collector
        for kind in (kind for kind in _UNDATED if kind in kinds):
            if kind == "pdf":  # which comes last, for this
                use_small_font(canvas)
            canvas.savefig(content := io.BytesIO(), format=kind, metadata=_UNDATED[kind])
            saved[kind] = content.getvalue()
    return saved


def _png(pixels: NDArray[np.uint8]) -> bytes:
    """Of rows by columns by RGBA. Pillow takes four times as long, trying filters that make a plot no smaller."""
    height, width, _ = pixels.shape
    rows = np.zeros((height, 1 + 4 * width), np.uint8)  # each opens with the number of its filter, 0 for none
    rows[:, 1:] = pixels.reshape(height, -1)
    per_metre = round(_DPI / 0.0254)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0),  # 8 bits a channel; 6 is RGBA
        b"pHYs" + struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT" + zlib.compress(rows.data, 2),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def image(figure: FigureContent, kind: str) -> bytes:
    prepare(figure, [kind])
    return figure.images[kind]


def path(figure: FigureContent, kind: str) -> str:
    """Where a figure's file lies, seen from the appendix."""
    return f"figures/{figure.name}.{kind}"
