"""Figures as PDF, SVG and PNG, drawn without pyplot and without changing matplotlib's settings."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from raschdif.section import Figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "font.size": 8.5,
    "axes.titlesize": 8.5,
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
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "raschdif",  # otherwise the ids are random
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_IMAGES: WeakKeyDictionary[Figure, dict[str, bytes]] = WeakKeyDictionary()
"""Several documents hold the same image, which is drawn once."""


def _style() -> AbstractContextManager[None]:
    from matplotlib import style

    return style.context(["default", _SETTINGS])


def drawn(figure: Figure, *, viewer_has_fonts: bool = False) -> "Canvas":
    from matplotlib.figure import Figure as Canvas

    from raschdif.render.glyphs import find_glyphs

    with _style():
        canvas = Canvas(figsize=figure.size, layout="constrained")
        figure.draw(canvas)
        find_glyphs(canvas, spell_out_missing=not viewer_has_fonts)
    return canvas


def image(figure: Figure, kind: str) -> bytes:
    made = _IMAGES.setdefault(figure, {})
    if kind not in made:
        canvas, content = drawn(figure, viewer_has_fonts=kind == "svg"), io.BytesIO()
        with _style(), warnings.catch_warnings():
            if kind == "svg":
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
            canvas.savefig(content, format=kind, metadata=_UNDATED[kind])
        made[kind] = content.getvalue()
    return made[kind]


def path(figure: Figure, kind: str) -> str:
    """Where a figure's file lies, seen from the appendix."""
    return f"figures/{figure.name}.{kind}"
