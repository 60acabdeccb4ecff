"""Estimates with intervals, a row for each, over as many figures as it takes to keep them legible."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raschdif.document import PAGE_HEIGHT, PAGE_WIDTH, Figure, Text
from raschdif.exhibits.kit import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure as Canvas

MOST_FIGURES = 10
"""Past this many, nobody reads the intervals one by one, and the plot shows each item's spread of estimates."""
_LABEL_WIDTH = 36
_LINE = 0.125
"""Inches for a line of a row's label."""
_MARGINS = 1.1


@dataclass(frozen=True, eq=False)
class Intervals:
    """What to draw. Rows, series and panels are told apart by key, since two may have the same display name."""

    frame: pd.DataFrame
    """estimate, lower, upper; row, series and panel (keys, or "" for none); item; filled (whether its point is)."""
    names: dict[Any, str]
    """Display names for those keys that need one."""
    axis: str
    level: float = 0.95

    def name(self, key: Any) -> str:
        return self.names.get(key, str(key))


def interval_figures(name: str, title: Text, intervals: Intervals, notes: Sequence[Text] = ()) -> list[Figure]:
    frame = intervals.frame.dropna(subset="estimate")
    if frame.empty:
        return []
    series = list(frame["series"].unique())
    if len(series) > style.MOST_SERIES:
        rows = [
            f"{intervals.name(row)}, {intervals.name(series)}"
            for row, series in zip(frame.row, frame.series, strict=True)
        ]
        frame, series = frame.assign(row=rows, series=""), [""]
    panels = style.pages(list(frame["panel"].unique()), 4 if frame["panel"].nunique() <= 4 else 3)
    layout = _Layout(intervals, series, _limits(frame), overview=False)
    parts = list(product(panels, layout.row_pages(frame)))
    if len(parts) > MOST_FIGURES:
        frame = frame.assign(row=frame["item"], series="", panel="", lower=np.nan, upper=np.nan)
        layout = _Layout(intervals, [""], _limits(frame), overview=True)
        parts = list(product([[""]], layout.row_pages(frame)))
        notes = [*notes, "There are too many intervals to draw, so a row holds all the estimates for its item."]
    else:
        notes = [f"Lines are {intervals.level:.0%} intervals.", *notes]
    if np.isinf(frame["estimate"]).any():
        notes = [*notes, "An arrow at the edge is an infinite estimate."]
    if len(frame) < len(intervals.frame):
        notes = [*notes, "What is not estimable is left out."]
    figures = [
        Figure(name, title, partial(layout.draw, frame, part, rows), (PAGE_WIDTH, layout.height(rows)), notes)
        for part, rows in parts
    ]
    return style.in_parts(figures)


def _stripes(axes: "Axes", n_rows: int) -> "PolyCollection":
    """Every other row is shaded, to lead the eye from its label to its points."""
    from matplotlib.collections import PolyCollection

    bands = [[(0, at - 0.5), (1, at - 0.5), (1, at + 0.5), (0, at + 0.5)] for at in range(0, n_rows, 2)]
    return PolyCollection(bands, transform=axes.get_yaxis_transform(), color="#f2f2f2", linewidth=0, zorder=0)


def _limits(frame: pd.DataFrame) -> tuple[float, float]:
    values = frame[["estimate", "lower", "upper"]].to_numpy(float)
    values = values[np.isfinite(values)]
    low, high = values.min(initial=0), values.max(initial=0)
    margin = (0.15 if np.isinf(frame["estimate"]).any() else 0.05) * (high - low) or 1
    return low - margin, high + margin


@dataclass(frozen=True, eq=False)
class _Layout:
    intervals: Intervals
    series: list[Any]
    limits: tuple[float, float]
    overview: bool

    def label(self, row: Any) -> str:
        return style.wrapped(self.intervals.name(row), _LABEL_WIDTH)

    def row_height(self, rows: Sequence[Any]) -> float:
        lines = max(style.n_lines(self.intervals.name(row), _LABEL_WIDTH - 4) for row in rows)
        return max(_LINE * lines + 0.02 * (lines > 1), 0.07 * len(self.series) + 0.07 * (len(self.series) > 1))

    def row_pages(self, frame: pd.DataFrame) -> list[Sequence[Any]]:
        rows = list(frame["row"].unique())
        return style.pages(rows, max(1, int((PAGE_HEIGHT - _MARGINS) / self.row_height(rows))))

    def height(self, rows: Sequence[Any]) -> float:
        return min(PAGE_HEIGHT, _MARGINS + len(rows) * max(1.25 * self.row_height(rows), 0.2))

    def draw(self, frame: pd.DataFrame, panels: Sequence[Any], rows: Sequence[Any], canvas: "Canvas") -> None:
        titles = [self.intervals.name(panel) for panel in panels]
        grid = style.grid(canvas, titles, len(panels), sharex=True, sharey=True)
        frame = frame.assign(y=frame["row"].map({row: at for at, row in enumerate(rows)})).dropna(subset="y")
        for axes, panel in zip(grid, panels, strict=True):
            axes.add_collection(_stripes(axes, len(rows)), autolim=False)
            axes.axvline(0, color=style.GREY, linewidth=0.6, zorder=1)
            for number, series in enumerate(self.series):
                self._draw_series(axes, frame[(frame["panel"] == panel) & (frame["series"] == series)], number)
            axes.tick_params(axis="y", length=0)
            axes.spines["left"].set_visible(False)
        grid[0].set_yticks(range(len(rows)), [self.label(row) for row in rows])
        grid[0].set(xlim=self.limits, ylim=(len(rows) - 0.5, -0.5))
        if len(grid) == 1:
            grid[0].set_xlabel(self.intervals.axis)
        else:
            canvas.supxlabel(self.intervals.axis)
        if len(self.series) > 1:
            is_filled = frame.groupby("series")["filled"].all()
            styles = [style.points(n, filled=is_filled.get(series, True)) for n, series in enumerate(self.series)]
            style.legend(canvas, styles, [self.intervals.name(series) for series in self.series])

    def _draw_series(self, axes: "Axes", frame: pd.DataFrame, number: int) -> None:
        y = frame["y"].to_numpy(float) + 0.8 * ((number + 0.5) / len(self.series) - 0.5)
        estimate, filled = frame["estimate"].to_numpy(float), frame["filled"].to_numpy(bool)
        gap = 0.04 * (self.limits[1] - self.limits[0])  # keeps an arrow clear of the labels and of the next panel
        edges = self.limits[0] + gap, self.limits[1] - gap
        lower, upper = (frame[end].to_numpy(float).clip(*edges) for end in ("lower", "upper"))
        axes.hlines(y, lower, upper, color=style.points(number)["color"], linewidth=0.9)
        for solid in (False, True):
            look: dict[str, Any] = style.points(number, filled=solid) | ({"markersize": 2.5} if self.overview else {})
            finite = np.isfinite(estimate) & (filled == solid)
            if finite.any():
                axes.plot(estimate[finite], y[finite], **look)
            for infinity, edge, arrow in zip((-np.inf, np.inf), edges, "<>", strict=True):
                if len(at := y[(estimate == infinity) & (filled == solid)]):
                    look |= {"marker": arrow, "markersize": 6}
                    axes.plot(np.full(len(at), edge), at, **look)
