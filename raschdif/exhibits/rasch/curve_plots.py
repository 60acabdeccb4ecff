"""A Rasch fit's curves over the trait: of items, of answer codes, and of information."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import rasch
from rasch.common.arrays import Floats
from raschdif.document import PAGE_WIDTH, Figure
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.wording import about, named
from raschdif.exhibits.rasch.scales import Scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_FEWEST_OBSERVED = 5
_MOST_CATEGORY_PANELS = 24
"""Two pages."""
_SHORT_SCALE = 15
_CROWDED = "There are too many groups to tell apart: each is drawn in grey."


def _trait_values(scale: Scale) -> Floats:
    thresholds = np.concatenate([fit.thresholds["estimate"] for _, fit in scale.fits])
    reach = np.abs(thresholds[np.isfinite(thresholds)]).max(initial=1) + 2.5
    return np.linspace(-reach, reach, 81)


def _crowded(scale: Scale) -> bool:
    return len(scale.fits) > style.MOST_SERIES


def _group_notes(scale: Scale) -> list[str]:
    return [*scale.group_notes, _CROWDED] if _crowded(scale) else scale.group_notes


def _line(number: int, crowded: bool) -> dict[str, Any]:
    return {"color": style.GREY, "linewidth": 0.4} if crowded else style.line(number)


def _grid_size(n_panels: int, columns: int, height: float) -> tuple[float, float]:
    return PAGE_WIDTH, style.grid_height(n_panels, columns, height + 0.3 if n_panels <= 4 else height)


def item_curves(scale: Scale) -> list[Figure]:
    what = "mean scores" if scale.ordinal else "proportions"
    note = (
        f"Lines are the {scale.model} model. Points are observed {what} among {_FEWEST_OBSERVED} or more persons with "
        "a similar estimated trait, without extreme scorers."
    )
    if len(scale.items) <= _SHORT_SCALE:
        note += " On a short scale they can miss the lines even if the model holds."
    notes = [note, *_group_notes(scale)]
    title, observed = about(f"Item curves and observed {what}", scale.name), _Observed(scale)
    name, height = named("item-curves", scale.name), style.panel_height(scale.items.values())
    return style.in_parts(
        [
            Figure(
                name,
                title,
                partial(observed.draw, items),
                _grid_size(len(items), style.columns_for(len(items)), height),
                notes,
            )
            for items in style.pages(list(scale.items), style.panels_on_a_page(height))
        ]
    )


class _Observed:
    """The curves and points of all items, worked out when the first page is drawn."""

    def __init__(self, scale: Scale) -> None:
        self._scale = scale
        self._groups: list[tuple[pd.DataFrame, dict[Any, pd.DataFrame]]] = []

    def draw(self, items: Sequence[str], canvas: "Canvas") -> None:
        scale, names, crowded = self._scale, self._scale.items, _crowded(self._scale)
        if not self._groups:
            trait = _trait_values(scale)
            for _, fit in scale.fits:
                means = fit.observed_scores(8)
                by_item = dict(list(means[means["n_persons"] >= _FEWEST_OBSERVED].groupby("item")))
                self._groups.append((fit.expected_scores(trait), by_item))
        grid = style.grid(
            canvas, [names[item] for item in items], style.columns_for(len(items)), sharex=True, sharey=True
        )
        for axes, item in zip(grid, items, strict=True):
            for number, (curves, observed) in enumerate(self._groups):
                if item in curves:
                    axes.plot(curves.index, curves[item], **_line(number, crowded))
                if item in observed:
                    dots = {"color": style.INK, "marker": ".", "markersize": 1, "linestyle": "none"}
                    look = dots if crowded else style.points(number, filled=False)
                    axes.plot(observed[item]["trait"], observed[item]["observed"], **look)
            if not axes.lines:
                _say_no_estimate(axes)
        top = max(len(codes) - 1 for codes in scale.fits[0][1].codes)
        grid[0].set_ylim(-0.04 * top, 1.04 * top)
        style.fix_ticks(grid[0].yaxis, nbins=4, steps=[1, 5, 10])
        style.trait_axis(canvas, grid[0])
        canvas.supylabel("Expected score" if scale.ordinal else "Probability of a positive answer")
        if scale.by and not crowded:
            styles = [style.points(n, filled=False) | style.line(n) for n in range(len(self._groups))]
            style.legend(canvas, styles, [name for name, _ in scale.fits])


def _say_no_estimate(axes: "Axes") -> None:
    axes.text(0.5, 0.5, "No finite estimate", ha="center", transform=axes.transAxes)


def information(scale: Scale) -> Figure:
    def draw(canvas: "Canvas") -> None:
        axes, trait, crowded = canvas.subplots(), _trait_values(scale), _crowded(scale)
        for number, (_, fit) in enumerate(scale.fits):
            axes.plot(trait, fit.information(trait).sum(axis=1), **_line(number, crowded))
        axes.set(xlabel=style.TRAIT, ylabel="Information", ylim=(0, None))
        if scale.by and not crowded:
            style.legend(canvas, [style.line(n) for n in range(len(scale.fits))], [name for name, _ in scale.fits])

    notes = [
        f"Under the {scale.model} model, for a person who answers every item. The standard error of the trait is one "
        "over its square root."
    ]
    title = about("Test information", scale.name)
    return Figure(named("information", scale.name), title, draw, (PAGE_WIDTH, 3.2), notes + _group_notes(scale))


def category_curves(scale: Scale) -> list[Figure]:
    """A panel for each item and group or, where those are too many, for each item with all groups in it."""
    fits, names = scale.fits, scale.items
    together = len(fits) > 1 and len(names) * len(fits) > _MOST_CATEGORY_PANELS
    if together:
        panels = [(shown, item, [fit for _, fit in fits]) for item, shown in names.items()]
    else:
        panels = [(f"{shown} ({g})" if g else shown, item, [fit]) for item, shown in names.items() for g, fit in fits]
    notes = [f"Each curve is the probability of one answer code, under the {scale.model} model.", *scale.group_notes]
    if together:
        notes.append("Each panel has a thin line for every group and code.")
    name, title = named("category-curves", scale.name), about("Category curves", scale.name)
    # With two or four groups, four columns keep an item's panels on one row.
    columns = 4 if len(fits) in (2, 4) and len(panels) > 4 and not together else style.columns_for(len(panels))
    height = style.panel_height((heading for heading, _, _ in panels), columns)
    each = style.panels_on_a_page(height, columns)
    pages = [panels[start : start + each] for start in range(0, len(panels), each)]
    return style.in_parts(
        [
            Figure(
                name,
                title,
                partial(_draw_categories, scale, page, columns),
                _grid_size(len(page), columns, height),
                notes,
            )
            for page in pages
        ]
    )


def _with_breaks(curves: Sequence[Floats]) -> Floats:
    return np.concatenate([np.append(curve, np.nan) for curve in curves])[:-1]


def _draw_categories(
    scale: Scale, panels: Sequence[tuple[str, str, list[rasch.Fit]]], columns: int, canvas: "Canvas"
) -> None:
    trait = _trait_values(scale)
    codes = list(dict.fromkeys(code for of_item in scale.fits[0][1].codes for code in of_item))
    fits = {fit for _, _, in_panel in panels for fit in in_panel}
    curves = {
        fit: dict(list(fit.category_probabilities(trait).groupby(["item", "code"])["probability"])) for fit in fits
    }
    grid = style.grid(canvas, [title for title, _, _ in panels], columns, sharex=True, sharey=True)
    for axes, (_, item, in_panel) in zip(grid, panels, strict=True):
        for number, code in enumerate(codes):
            drawn = [curves[fit][item, code].to_numpy() for fit in in_panel if (item, code) in curves[fit]]
            if drawn:  # as one line with breaks, which is quicker to draw than a line for each group
                width = 1.1 if len(in_panel) == 1 else 0.4 if _crowded(scale) else 0.7
                axes.plot(
                    _with_breaks([trait] * len(drawn)), _with_breaks(drawn), **style.line(number), linewidth=width
                )
            if len(codes) > style.MOST_SERIES and drawn and (highest := np.median(drawn, axis=0)).any():
                peak = int(np.clip(highest.argmax(), 4, len(trait) - 5))
                axes.text(trait[peak], highest[peak] + 0.03, str(code), ha="center", size=7)
        if not axes.lines:
            _say_no_estimate(axes)
    if len(codes) <= style.MOST_SERIES:  # more than that are labelled at their peaks
        style.legend(canvas, [style.line(number) for number in range(len(codes))], [f"Code {code}" for code in codes])
    grid[0].set(ylim=(0, 1.1), yticks=[0, 0.5, 1])
    style.trait_axis(canvas, grid[0])
    canvas.supylabel("Probability")
