"""Each option's share along the rest of the test."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rasch.common.choices import KEY, WRONG
from raschdif import privacy
from raschdif.document import PAGE_WIDTH, Figure, Text
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.wording import Labels, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_LINE_OF_TEXT = 0.08
"""Its height, as a share of the axis."""
_MOST_LETTERS = 14


def option_curves(curves: pd.DataFrame, items: Sequence[str], name: str, title: Text, labels: Labels) -> list[Figure]:
    """`curves` has the rows that may be shown, with each option's `kind`."""
    by_item = dict(list(curves.dropna(subset="share").groupby("item")))
    if not (drawn := [item for item in items if item in by_item]):
        return []
    height = style.panel_height(label(item, labels) for item in drawn)
    note = (
        "Each point is about a fifth of the persons who were given the item. The key is the thick line, and should "
        f"rise. Grey lines are codes for no answer. Lines that would tell of {privacy.too_few()} are left out."
    )
    figures = []
    for page in style.pages(drawn, style.panels_on_a_page(height)):
        draw = partial(_draw, [label(item, labels) for item in page], [by_item[item] for item in page])
        size = PAGE_WIDTH, style.grid_height(len(page), style.columns_for(len(page)), height)
        figures.append(Figure(name, title, draw, size, [note]))
    return style.in_parts(figures)


def _draw(titles: Sequence[str], items: Sequence[pd.DataFrame], canvas: "Canvas") -> None:
    grid = style.grid(canvas, titles, style.columns_for(len(titles)), sharex=True, sharey=True)
    for axes, curves in zip(grid, items, strict=True):
        _draw_item(axes, curves)
    grid[0].set_ylim(-0.04, 1.04)
    grid[0].locator_params(axis="x", nbins=5, integer=True)
    canvas.supxlabel("Score on the rest of the test (standard deviations)")
    canvas.supylabel("Share who chose the option")


def _draw_item(axes: "Axes", curves: pd.DataFrame) -> None:
    """Items differ in their options, so each line is named in the margin, with a thread to its end."""
    ends = []
    for number, (option, points) in enumerate(curves.groupby("option", sort=False)):
        looks = {KEY: style.line(0) | {"linewidth": 2.2}, WRONG: style.line(1 + number % (style.MOST_SERIES - 1))}
        look: dict[str, Any] = {"linewidth": 1} | looks.get(points["kind"].iloc[0], {"color": style.GREY})
        axes.plot(points["rest"], points["share"], marker=".", markersize=3, **look)
        ends.append((points["share"].iloc[-1], points["rest"].iloc[-1], str(option), look["color"]))
    height = -np.inf
    for share, rest, option, colour in sorted(ends):
        height = max(share, height + min(_LINE_OF_TEXT, 1 / len(ends)))
        axes.annotate(
            style.wrapped(option, _MOST_LETTERS, lines=1),
            (rest, share),
            (1.06, height),
            textcoords=("axes fraction", "data"),
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.3, "relpos": (0, 0.5), "shrinkA": 0},
            va="center",
            color=colour,
            fontsize=7,
        )
