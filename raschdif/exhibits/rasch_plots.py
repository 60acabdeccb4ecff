"""Plots of Rasch fits."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import rasch
from rasch.arrays import Floats
from raschdif.exhibits import style
from raschdif.exhibits.intervals import Intervals, interval_figures
from raschdif.exhibits.scales import Scale
from raschdif.exhibits.wording import about
from raschdif.section import PAGE_HEIGHT, PAGE_WIDTH, Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_TRAIT = "Trait (logits)"
_FEWEST_OBSERVED = 5
_MOST_CATEGORY_PANELS = 60
_OWN_SCALES = "Each group is on its own scale, on which its difficulties sum to zero."
_CROWDED = "There are too many groups to tell apart: each is drawn in grey."


def rasch_figures(scale: Scale) -> list[Figure]:
    if not scale.fits:
        return []
    figures = [*_item_curves(scale), *_person_item_maps(scale), *_difficulties(scale), _information(scale)]
    return figures + ([*_category_curves(scale), *_thresholds(scale)] if scale.ordinal else [])


def _named(name: str, scale: Scale) -> str:
    return f"{name} {scale.name}".strip()


def _trait_values(scale: Scale) -> Floats:
    thresholds = np.concatenate([fit.thresholds["estimate"] for _, fit in scale.fits])
    reach = np.abs(thresholds[np.isfinite(thresholds)]).max(initial=1) + 2.5
    return np.linspace(-reach, reach, 81)


def _crowded(scale: Scale) -> bool:
    return len(scale.fits) > style.MOST_SERIES


def _group_notes(scale: Scale) -> list[str]:
    return [_OWN_SCALES + f" {_CROWDED}" * _crowded(scale)] * bool(scale.by)


def _line(number: int, crowded: bool) -> dict[str, Any]:
    return {"color": style.GREY, "linewidth": 0.4} if crowded else style.line(number)


def _columns(n_panels: int) -> int:
    return 2 if n_panels in (2, 4) else 3


def _panel_height(titles: Iterable[str]) -> float:
    """Inches for a panel and the longest title."""
    return 1.55 + 0.14 * math.ceil(max(map(len, titles)) / 23)


def _panels_on_a_page(height: float) -> int:
    return 3 * max(1, int((PAGE_HEIGHT - 0.9) / height))


def _grid_size(n_panels: int, height: float) -> tuple[float, float]:
    return PAGE_WIDTH, style.grid_height(n_panels, _columns(n_panels), height + 0.3 * (n_panels <= 4))


def _item_curves(scale: Scale) -> list[Figure]:
    what = "mean scores" if scale.ordinal else "proportions"
    notes = [
        f"Lines are the model. Points are observed {what} among {_FEWEST_OBSERVED} or more persons with a similar "
        "estimated trait, without extreme scorers. On a short scale they can miss the lines even if the model holds.",
        *_group_notes(scale),
    ]
    title, observed = about(f"Item curves and observed {what}", scale.name), _Observed(scale)
    name, height = _named("item-curves", scale), _panel_height(scale.items.values())
    return style.in_parts(
        [
            Figure(name, title, partial(observed.draw, items), _grid_size(len(items), height), notes)
            for items in style.pages(list(scale.items), _panels_on_a_page(height))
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
        grid = style.grid(canvas, [names[item] for item in items], _columns(len(items)), sharex=True, sharey=True)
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
        canvas.supxlabel(_TRAIT)
        canvas.supylabel("Expected score" if scale.ordinal else "Probability of a positive answer")
        if scale.by and not crowded:
            styles = [style.points(n, filled=False) | style.line(n) for n in range(len(self._groups))]
            style.legend(canvas, styles, [name for name, _ in scale.fits])


def _say_no_estimate(axes: "Axes") -> None:
    axes.text(0.5, 0.5, "No finite estimate", ha="center", transform=axes.transAxes)


def _person_item_maps(scale: Scale) -> list[Figure]:
    """Items are named where they fit, and otherwise counted in a histogram that mirrors the persons'."""
    n_items, n_groups = len(scale.items), len(scale.fits)
    named = n_items <= (40 if n_groups <= 3 else 12) and max(map(len, scale.items.values())) <= 40
    each = _panel_height(name for name, _ in scale.fits) + (0.14 * n_items - 0.4 if named else 0 if scale.by else 1)
    marks = "thresholds" if scale.ordinal else "difficulties"
    notes = [f"Bars above the line are the shares of persons at Warm's estimates. Beneath it are the finite {marks}."]
    return style.in_parts(
        [
            Figure(
                _named("person-item-map", scale),
                about("Person–item map", scale.name),
                partial(_draw_map, scale, fits, named),
                (PAGE_WIDTH, style.grid_height(len(fits), _columns(len(fits)), each)),
                [*notes, *[_OWN_SCALES] * bool(scale.by)],
            )
            for fits in style.pages(scale.fits, _panels_on_a_page(each))
        ]
    )


def _draw_map(scale: Scale, fits: Sequence[tuple[str, rasch.Fit]], named: bool, canvas: "Canvas") -> None:
    persons = [fit.person_distribution() for _, fit in fits]
    steps = [fit.thresholds[np.isfinite(fit.thresholds["estimate"])] for _, fit in fits]
    edges = np.histogram_bin_edges(np.concatenate([frame["estimate"] for frame in (*persons, *steps)]), 30)
    shares = [np.histogram(own["estimate"], edges, weights=own["weight"] / own["weight"].sum())[0] for own in persons]
    tall, names = 6, scale.items  # the tallest bar, in rows of items
    bars = {"align": "edge", "width": edges[1] - edges[0], "edgecolor": style.INK, "linewidth": 0.4}
    grid = style.grid(canvas, [name for name, _ in fits], _columns(len(fits)), sharex=True, sharey=True)
    for axes, share, own in zip(grid, shares, steps, strict=True):
        axes.bar(edges[:-1][share > 0], share[share > 0] / np.max(shares) * tall, color=style.BAND, **bars)
        axes.axhline(0, color=style.INK, linewidth=0.6)
        if named:
            axes.plot(own["estimate"], -1 - pd.Index(names).get_indexer(pd.Index(own["item"])), **style.points(0))
            axes.hlines(-1 - np.arange(len(names)), edges[0], edges[-1], color=style.BAND, linewidth=0.5, zorder=0)
        else:
            counts = np.histogram(own["estimate"], edges)[0]
            axes.bar(edges[:-1], -counts / max(counts.max(), 1) * tall, color=style.GREY, **bars)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    ticks = {-1.0 - at: name for at, name in enumerate(names.values())} if named else {-tall / 2: "Items"}
    grid[0].set_yticks([tall / 2, *ticks], ["Persons", *ticks.values()])
    canvas.supxlabel(_TRAIT)


def _stacked(scale: Scale, frames: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, dict[Any, str]]:
    """The groups' frames as one, with each group's position as its key; and the names of groups and items."""
    frame = pd.concat([own.assign(group=number, filled=True) for number, own in enumerate(frames)], ignore_index=True)
    return frame[frame["status"] != "not asked"], {**dict(enumerate(name for name, _ in scale.fits)), **scale.items}


def _difficulties(scale: Scale) -> list[Figure]:
    frame, names = _stacked(scale, [fit.difficulties.reset_index() for _, fit in scale.fits])
    if len(scale.fits) <= min(style.MOST_SERIES, len(scale.items)):
        frame = frame.assign(row=frame["item"], series=frame["group"], panel="")
    else:
        frame = frame.assign(row=frame["group"], series="", panel=frame["item"])
    title = about("Item difficulties" + " by group" * bool(scale.by), scale.name)
    intervals = Intervals(frame, names, "Difficulty (logits)")
    return interval_figures(_named("difficulties", scale), title, intervals, [_OWN_SCALES] * bool(scale.by))


def _thresholds(scale: Scale) -> list[Figure]:
    frame, names = _stacked(scale, [fit.thresholds for _, fit in scale.fits])
    steps = [f"Codes {low} to {high}" for low, high in zip(frame["lower_code"], frame["upper_code"], strict=True)]
    frame = frame.assign(row=frame["item"], series=steps, panel=frame["group"])
    intervals = Intervals(frame, names, "Threshold (logits)")
    title = about("Thresholds", scale.name)
    return interval_figures(_named("thresholds", scale), title, intervals, [_OWN_SCALES] * bool(scale.by))


def _information(scale: Scale) -> Figure:
    def draw(canvas: "Canvas") -> None:
        axes, trait, crowded = canvas.subplots(), _trait_values(scale), _crowded(scale)
        for number, (_, fit) in enumerate(scale.fits):
            axes.plot(trait, fit.information(trait).sum(axis=1), **_line(number, crowded))
        axes.set(xlabel=_TRAIT, ylabel="Information", ylim=(0, None))
        if scale.by and not crowded:
            style.legend(canvas, [style.line(n) for n in range(len(scale.fits))], [name for name, _ in scale.fits])

    notes = ["For a person who answers every item. The standard error of the trait is one over its square root."]
    title = about("Test information", scale.name)
    return Figure(_named("information", scale), title, draw, (PAGE_WIDTH, 3.2), notes + _group_notes(scale))


def _category_curves(scale: Scale) -> list[Figure]:
    """A panel for each item and group or, where those are too many, for each item with all groups in it."""
    fits, names = scale.fits, scale.items
    together = len(fits) > 1 and len(names) * len(fits) > _MOST_CATEGORY_PANELS
    if together:
        panels = [(shown, item, [fit for _, fit in fits]) for item, shown in names.items()]
    else:
        panels = [(f"{shown} ({g})" if g else shown, item, [fit]) for item, shown in names.items() for g, fit in fits]
    notes = ["Each curve is the probability of one answer code.", *[_OWN_SCALES] * bool(scale.by)]
    notes += ["Each panel has a thin line for every group and code."] * together
    name, title = _named("category-curves", scale), about("Category curves", scale.name)
    height = _panel_height(heading for heading, _, _ in panels)
    return style.in_parts(
        [
            Figure(name, title, partial(_draw_categories, scale, page), _grid_size(len(page), height), notes)
            for page in style.pages(panels, _panels_on_a_page(height))
        ]
    )


def _draw_categories(scale: Scale, panels: Sequence[tuple[str, str, list[rasch.Fit]]], canvas: "Canvas") -> None:
    trait = _trait_values(scale)
    codes = list(dict.fromkeys(code for own in scale.fits[0][1].codes for code in own))
    fits = {fit for _, _, own in panels for fit in own}
    curves = {
        fit: dict(list(fit.category_probabilities(trait).groupby(["item", "code"])["probability"])) for fit in fits
    }
    grid = style.grid(canvas, [title for title, _, _ in panels], _columns(len(panels)), sharex=True, sharey=True)
    for axes, (_, item, own) in zip(grid, panels, strict=True):
        for number, code in enumerate(codes):
            drawn = [curves[fit][item, code].to_numpy() for fit in own if (item, code) in curves[fit]]
            for curve in drawn:
                axes.plot(trait, curve, **style.line(number), linewidth=1.1 if len(own) == 1 else 0.4)
            if len(codes) > style.MOST_SERIES and drawn and (highest := np.median(drawn, axis=0)).any():
                peak = int(np.clip(highest.argmax(), 4, len(trait) - 5))
                axes.text(trait[peak], highest[peak] + 0.03, str(code), ha="center", size=7)
        if not axes.lines:
            _say_no_estimate(axes)
    if len(codes) <= style.MOST_SERIES:  # more than that are labelled at their peaks
        style.legend(canvas, [style.line(number) for number in range(len(codes))], [f"Code {code}" for code in codes])
    grid[0].set_ylim(0, 1.1)
    canvas.supxlabel(_TRAIT)
    canvas.supylabel("Probability")
