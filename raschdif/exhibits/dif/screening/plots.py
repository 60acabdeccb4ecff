"""The groups' means, the items' effects, and the map of items by groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raschdif.document import PAGE_HEIGHT, PAGE_WIDTH, Figure
from raschdif.exhibits.dif.screening.shown import ShownScreen, flag_note, size_note
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.wording import label

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_FEW_GROUPS = 4
"""Up to this many, the groups share one panel, and the tables say as much as the plots of means do."""
_MOST_INTERVALS = 1000  # more would fill dozens of pages, so the map alone shows the effects
_MAP_ITEMS, _MAP_GROUPS = 50, 40
_MAP_RANGE = 1.0  # logits at which the colours are at their fullest
_LONGEST_LABEL = 32


def screen_figures(shown: ShownScreen) -> list[Figure]:
    few = len(shown.screen.groups) <= _FEW_GROUPS
    means = [replace(figure, detail=few) for figure in _means(shown)]
    others = _maps(shown) if shown.many_groups else []
    if not others or len(shown.screen.effects) <= _MOST_INTERVALS:
        others = [*_effects(shown), *others]
    return [*means, *(replace(figure, detail=True) for figure in others)]


def _group_keys(shown: ShownScreen) -> tuple[dict[Any, int], dict[Any, str]]:
    """Groups go by number, since one may have the name of an item."""
    numbers = {group: number for number, group in enumerate(shown.screen.groups.index)}
    return numbers, {number: shown.group(group) for group, number in numbers.items()}


def _means(shown: ShownScreen) -> list[Figure]:
    screen, (numbers, names) = shown.screen, _group_keys(shown)
    means = screen.means.reset_index()
    if len(means) > _FEW_GROUPS:
        means = means.sort_values("estimate", ascending=False)
    if screen.camps:
        camps = screen.camp_means
        beside = camps.assign(series="Camp " + camps["camp"].astype(str) + " alone")
    else:
        beside = means[["group", "unadjusted"]].rename(columns={"unadjusted": "estimate"}).assign(series="Plain scores")
    beside = beside[beside["group"] != screen.reference]
    frame = pd.concat([means.assign(series="Linked", filled=True), beside.assign(filled=False)], ignore_index=True)
    frame = frame.assign(row=frame["group"].map(numbers), item=frame["group"].map(numbers), panel="")
    axis = "Difference in mean (standard deviations)"
    notes = [f"Means are differences from “{shown.reference}”. The linked means' intervals include the linking error."]
    return interval_figures(shown.name("screen-means"), shown.title("Means"), Intervals(frame, names, axis), notes)


def _effects(shown: ShownScreen) -> list[Figure]:
    screen, (numbers, names) = shown.screen, _group_keys(shown)
    for item, anchor in screen.items["anchor"].items():
        marked = shown.item(item)
        names[item] = f"{marked.value}{marked.mark}{' (anchor)' if anchor else ''}"
    keys, few = screen.effects["group"].map(numbers), len(numbers) <= _FEW_GROUPS
    frame = screen.effects.assign(row=screen.effects["item"], filled=screen.effects["matters"])
    frame = frame.assign(series=keys if few else "", panel="" if few else keys)
    notes = [
        flag_note(shown.screen),
        "A point is filled where the DIF matters. The intervals are unadjusted.",
        shown.effect_note(),
    ]
    intervals = Intervals(frame, names, "DIF in easiness (logits)")
    return interval_figures(shown.name("screen"), shown.title("DIF"), intervals, notes)


def _maps(shown: ShownScreen) -> list[Figure]:
    screen = shown.screen
    groups = [group for group in screen.groups.index if group != screen.reference]
    cells = screen.effects.set_index(["item", "group"])
    notes = [
        shown.effect_note(),
        "A plus or minus sign marks DIF that matters. A grey cell has no estimate.",
        size_note(shown.screen),
    ]
    figures = []
    for items, part in product(style.pages(list(screen.items.index), _MAP_ITEMS), style.pages(groups, _MAP_GROUPS)):
        size = PAGE_WIDTH, min(PAGE_HEIGHT, 2.0 + 0.17 * len(items))
        draw = partial(_draw_map, shown, cells, items, part)
        figures.append(Figure(shown.name("screen-map"), shown.title("Map of DIF"), draw, size, notes))
    return style.in_parts(figures)


def _short(name: str) -> str:
    return style.wrapped(name, _LONGEST_LABEL, lines=1)


def _draw_map(
    shown: ShownScreen, cells: pd.DataFrame, items: Sequence[str], groups: Sequence[str], canvas: "Canvas"
) -> None:
    from matplotlib import colormaps

    chosen = cells.reindex(pd.MultiIndex.from_product([items, groups]))
    estimates = chosen["estimate"].to_numpy(float).reshape(len(items), -1).clip(-_MAP_RANGE, _MAP_RANGE)
    matters = chosen["matters"].to_numpy(bool).reshape(estimates.shape)
    axes = canvas.subplots()
    colours = colormaps["RdBu"].with_extremes(bad=style.GREY)
    edges = np.arange(len(groups) + 1) - 0.5, np.arange(len(items) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, estimates, cmap=colours, vmin=-_MAP_RANGE, vmax=_MAP_RANGE)
    dark = np.abs(estimates) > 0.6 * _MAP_RANGE
    for sign, marker in ((estimates >= 0, "+"), (estimates < 0, "_")):
        for shade, ink in ((dark, "white"), (~dark, style.INK)):
            row, column = np.nonzero(matters & sign & shade)
            axes.plot(column, row, marker=marker, color=ink, markersize=4, markeredgewidth=0.8, linestyle="none")
    across = len(groups) <= _FEW_GROUPS
    names = [style.wrapped(shown.group(group), 16) if across else _short(shown.group(group)) for group in groups]
    axes.set_xticks(range(len(groups)), names, rotation=0 if across else 90, fontsize=7)
    axes.set_yticks(range(len(items)), [_short(label(item, shown.labels)) for item in items], fontsize=7)
    axes.set_ylim(len(items) - 0.5, -0.5)
    axes.tick_params(length=0)
    canvas.colorbar(mesh, ax=axes, extend="both", aspect=30, label="DIF in easiness (logits)")
