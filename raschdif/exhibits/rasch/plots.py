"""Plots of where a Rasch fit places items and persons."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import rasch
from raschdif.document import PAGE_WIDTH, Figure
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.wording import about, named
from raschdif.exhibits.rasch.curve_plots import category_curves, information, item_curves
from raschdif.exhibits.rasch.scales import Scale

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def rasch_figures(scale: Scale) -> list[Figure]:
    if not scale.fits:
        return []
    figures = [*item_curves(scale), *_person_item_maps(scale), *_difficulties(scale), information(scale)]
    if scale.ordinal:
        figures += [*category_curves(scale), *_thresholds(scale)]
    return [replace(figure, detail=True) for figure in figures]


def _person_item_maps(scale: Scale) -> list[Figure]:
    """Items are named where they fit, and otherwise counted in a histogram that mirrors the persons'."""
    n_items, n_groups = len(scale.items), len(scale.fits)
    are_short = all(style.n_lines(name, 40) <= 1 for name in scale.items.values())
    listed = are_short and n_items <= (40 if n_groups <= 3 else 12)
    each = style.panel_height(name for name, _ in scale.fits)
    if listed:
        each += 0.14 * n_items - 0.4
    elif not scale.by:
        each += 1
    marks = "thresholds" if scale.ordinal else "difficulties"
    notes = [f"Bars above the line are the shares of persons at Warm's estimates. Beneath it are the finite {marks}."]
    return style.in_parts(
        [
            Figure(
                named("person-item-map", scale.name),
                about("Person–item map", scale.name),
                partial(_draw_map, scale, fits, listed),
                (PAGE_WIDTH, style.grid_height(len(fits), style.columns_for(len(fits)), each)),
                [*notes, *scale.group_notes],
            )
            for fits in style.pages(scale.fits, style.panels_on_a_page(each))
        ]
    )


def _draw_map(scale: Scale, fits: Sequence[tuple[str, rasch.Fit]], listed: bool, canvas: "Canvas") -> None:
    persons = [fit.person_distribution() for _, fit in fits]
    steps = [fit.thresholds[np.isfinite(fit.thresholds["estimate"])] for _, fit in fits]
    edges = np.histogram_bin_edges(np.concatenate([frame["estimate"] for frame in (*persons, *steps)]), 30)
    shares = [np.histogram(frame["estimate"], edges, weights=frame["weight"], density=True)[0] for frame in persons]
    tall, names = 6, scale.items  # the tallest bar, in rows of items
    bars = {"align": "edge", "width": edges[1] - edges[0], "edgecolor": style.INK, "linewidth": 0.4}
    grid = style.grid(canvas, [name for name, _ in fits], style.columns_for(len(fits)), sharex=True, sharey=True)
    for axes, share, marked in zip(grid, shares, steps, strict=True):
        axes.bar(edges[:-1][share > 0], share[share > 0] / np.max(shares) * tall, color=style.BAND, **bars)
        axes.axhline(0, color=style.INK, linewidth=0.6)
        if listed:
            axes.plot(marked["estimate"], -1 - pd.Index(names).get_indexer(pd.Index(marked["item"])), **style.points(0))
            axes.hlines(-1 - np.arange(len(names)), edges[0], edges[-1], color=style.BAND, linewidth=0.5, zorder=0)
        else:
            counts = np.histogram(marked["estimate"], edges)[0]
            axes.bar(edges[:-1], -counts / max(counts.max(), 1) * tall, color=style.GREY, **bars)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    ticks = {-1.0 - at: name for at, name in enumerate(names.values())} if listed else {-tall / 2: "Items"}
    grid[0].set_yticks([tall / 2, *ticks], ["Persons", *(style.wrapped(name, 40, lines=1) for name in ticks.values())])
    style.trait_axis(canvas, grid[0])


def _stacked(scale: Scale, frames: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, dict[Any, str]]:
    """The groups' frames as one, with each group's position as its key; and the names of groups and items."""
    frame = pd.concat([part.assign(group=at, filled=True) for at, part in enumerate(frames)], ignore_index=True)
    return frame[frame["status"] != "not asked"], {**dict(enumerate(name for name, _ in scale.fits)), **scale.items}


def _difficulties(scale: Scale) -> list[Figure]:
    frame, names = _stacked(scale, [fit.difficulties.reset_index() for _, fit in scale.fits])
    if len(scale.fits) <= min(style.MOST_SERIES, len(scale.items)):
        frame = frame.assign(row=frame["item"], series=frame["group"], panel="")
    else:
        frame = frame.assign(row=frame["group"], series="", panel=frame["item"])
    title = about("Item difficulties by group" if scale.by else "Item difficulties", scale.name)
    intervals = Intervals(frame, names, "Difficulty (logits)")
    return interval_figures(named("difficulties", scale.name), title, intervals, scale.group_notes)


def _thresholds(scale: Scale) -> list[Figure]:
    frame, names = _stacked(scale, [fit.thresholds for _, fit in scale.fits])
    steps = [f"Codes {low} to {high}" for low, high in zip(frame["lower_code"], frame["upper_code"], strict=True)]
    frame = frame.assign(row=frame["item"], series=steps, panel=frame["group"])
    intervals = Intervals(frame, names, "Threshold (logits)")
    title = about("Thresholds", scale.name)
    return interval_figures(named("thresholds", scale.name), title, intervals, scale.group_notes)
