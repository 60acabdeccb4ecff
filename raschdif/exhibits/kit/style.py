"""What all plots share. Series differ in dash and marker as well as colour, so they survive greyscale."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from raschdif.document import PAGE_HEIGHT, Figure
from raschdif.document.formats.printing import cells_wide

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure as Canvas

T = TypeVar("T")

INK = "#1a1a1a"
GREY = "#8c8c8c"
BAND = "#d9d9d9"
"""For an interval drawn as an area, and for bars."""

TRAIT = "Trait (logits)"

_COLOURS = (INK, "#0072b2", "#d55e00", "#009e73", "#7b3294", "#a6761d")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (5, 1.2, 1, 1.2, 1, 1.2)))
_MARKERS = ("o", "s", "^", "D", "v", "P")
MOST_SERIES = len(_COLOURS)
"""More series than this cannot be told apart on one pair of axes."""
_MOST_LINES = 6
"""Of a label. More would leave no room for the plot."""


def line(series: int) -> dict[str, Any]:
    """Keywords of `Axes.plot` for the curve of a series."""
    return {"color": _COLOURS[series % MOST_SERIES], "linestyle": _DASHES[series % MOST_SERIES]}


def points(series: int, *, filled: bool = True) -> dict[str, Any]:
    """Keywords of `Axes.plot` for the points of a series."""
    colour = _COLOURS[series % MOST_SERIES]
    face = colour if filled else "white"
    return {"color": colour, "marker": _MARKERS[series % MOST_SERIES], "markerfacecolor": face, "linestyle": "none"}


def wrapped(label: object, width: int = 28, lines: int = _MOST_LINES) -> str:
    """A label on as many lines as it needs. One that would fill more loses its middle, as labels differ at the ends."""
    text = str(label)
    if not text.isascii():
        width = max(3, width * len(text) // max(_cells(text), len(text)))
    if len(text) > (room := width * lines):
        tail = room // 3
        text = f"{text[: room - tail - 1]}…{text[-tail:]}"
    return textwrap.fill(text, width)


def _cells(text: str) -> int:
    """The width in letters: two for a Chinese character, and more for one that no font has."""
    from raschdif.document.formats.glyphs import spelled_out

    return cells_wide(spelled_out(text))


def n_lines(label: str, width: int) -> int:
    """About as many as `wrapped` gives, without asking the fonts."""
    return min(math.ceil(cells_wide(label) / width), _MOST_LINES + 1)


def pages(things: Sequence[T], most: int) -> list[Sequence[T]]:
    """Split into as few runs of at most `most` as possible, of near-equal length."""
    if not len(things):
        return []
    each = math.ceil(len(things) / math.ceil(len(things) / most))
    return [things[start : start + each] for start in range(0, len(things), each)]


def grid(canvas: "Canvas", titles: Sequence[object], columns: int, **shared: Any) -> list["Axes"]:
    """One titled pair of axes for each title, row by row. `shared` takes `sharex` and `sharey`."""
    columns = min(columns, len(titles))
    cells = list(canvas.subplots(math.ceil(len(titles) / columns), columns, squeeze=False, **shared).flat)
    for axes, title in zip(cells, titles, strict=False):
        axes.set_title(wrapped(title, 78 // columns))
    for position in range(len(titles), len(cells)):
        cells[position].remove()
        cells[position - columns].tick_params(labelbottom=True)
    return cells[: len(titles)]


def trait_axis(canvas: "Canvas", axes: "Axes") -> None:
    """For a grid that shares it. Few and whole ticks keep those of neighbouring panels apart."""
    fix_ticks(axes.xaxis, nbins=6, integer=True, steps=[1, 2, 5, 10])
    canvas.supxlabel(TRAIT)


def fix_ticks(axis: "Axis", **options: Any) -> None:
    """Choose ticks once, as `MaxNLocator` does. It would do so at each step in each panel, and add two unseen ones."""
    from matplotlib.ticker import FixedLocator, MaxNLocator

    low, high = axis.get_view_interval()
    ticks = MaxNLocator(**options).tick_values(low, high)
    axis.set_major_locator(FixedLocator([tick for tick in ticks if low <= tick <= high]))


def legend(canvas: "Canvas", styles: Sequence[dict[str, Any]], labels: Sequence[object]) -> None:
    """A legend above the axes, from the plot keywords of each entry."""
    from matplotlib.lines import Line2D

    texts = [wrapped(label, 44, lines=2) for label in labels]
    longest = max(_cells(row) for text in texts for row in text.split("\n"))
    columns = math.ceil(len(texts) / math.ceil(len(texts) / max(1, 104 // (longest + 10))))
    handles: list[Artist] = [Line2D([], [], **style) for style in styles]
    dashes = any(style.get("linestyle") != "none" for style in styles)
    canvas.legend(handles, texts, loc="outside upper center", ncols=columns, handlelength=3 if dashes else 0.6)


def columns_for(n_panels: int) -> int:
    return 2 if n_panels in (2, 4) else 3


def panel_height(titles: Iterable[str], columns: int = 3) -> float:
    """Inches for a panel and the longest title."""
    return 1.55 + 0.14 * max(n_lines(title, 69 // columns) for title in titles)


def panels_on_a_page(height: float, columns: int = 3) -> int:
    return columns * max(1, int((PAGE_HEIGHT - 0.9) / height))


def grid_height(n_panels: int, columns: int, each: float = 1.7) -> float:
    """Inches for a grid with a legend above it and an axis label beneath."""
    return min(PAGE_HEIGHT, 0.9 + math.ceil(n_panels / columns) * each)


def in_parts(figures: Sequence[Figure]) -> list[Figure]:
    """The pages of one plot, each saying which it is."""
    if len(figures) == 1:
        return list(figures)
    return [
        replace(figure, name=f"{figure.name}-{part}", title=figure.title + f" ({part} of {len(figures)})")
        for part, figure in enumerate(figures, 1)
    ]
