"""Support on a map, like the paper's Figure 4."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from raschdif.document import PAGE_WIDTH, Figure
from raschdif.endorsement.data.boundaries import Area, signed_area
from raschdif.endorsement.report.naming import OVERLAP_NOTE, add_names
from raschdif.endorsement.report.withholding import shareable, withheld_notes
from raschdif.endorsement.report.wording import SUPPORT_AXIS
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.wording import Labels, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_UNSURVEYED = "#6b6b6b"
_HATCH = "///"
_PANEL_INCHES = 3.0


def map_figures(support: pd.DataFrame, areas: list[Area], labels: Labels) -> list[Figure]:
    actors, units = list(shareable(support)["actor"].unique()), list(support["unit"].unique())
    area_units = [None if area.unit is None else units[area.unit] for area in areas]
    means = shareable(support).pivot(index="unit", columns="actor", values="mean").reindex(area_units, columns=actors)
    reach = float(np.nanmax([means.abs().max().max(), 0.1]))
    rings, aspect = _projected(areas)
    width, height = np.maximum(np.ptp(np.concatenate([ring for parts in rings for ring in parts]), axis=0), 1e-12)
    inches = np.array([width, aspect * height]) * _PANEL_INCHES / max(width, aspect * height)
    named = _named_places(rings, [unit if unit in set(shareable(support)["unit"]) else None for unit in area_units])

    def draw(shown: Sequence[str], canvas: "Canvas") -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize
        from matplotlib.patches import Patch, PathPatch
        from matplotlib.path import Path

        colours = ScalarMappable(Normalize(-reach, reach), "RdBu_r")
        panels = style.grid(canvas, [label(actor, labels) for actor in shown], 2)
        paths = [
            Path.make_compound_path(*(Path(np.vstack([ring, ring[:1]]), closed=True) for ring in parts))
            for parts in rings
        ]
        for axes, actor in zip(panels, shown, strict=True):
            for value, path in zip(means[actor], paths, strict=True):
                face = _UNSURVEYED if np.isnan(value) else tuple(colours.to_rgba(np.array(value)))
                hatch = _HATCH if value < 0 else None
                axes.add_artist(PathPatch(path, facecolor=face, edgecolor=style.GREY, linewidth=0.4, hatch=hatch))
                axes.update_datalim(np.asarray(path.vertices))
            axes.margins(0.01)
            axes.set_aspect(aspect)
            axes.set_axis_off()
            places = np.array(list(named.values())).reshape(-1, 2)
            add_names(axes, [label(unit, labels) for unit in named], places, tuple(inches), on_top=True)
        canvas.colorbar(colours, ax=panels, location="bottom", shrink=0.5, aspect=30, label=SUPPORT_AXIS)
        keys = [
            Patch(facecolor=tuple(colours.to_rgba(np.array(side * reach / 3))), hatch=hatch, label=text)
            for side, hatch, text in ((1, None, "Support (above zero)"), (-1, _HATCH, "Opposition (below zero)"))
        ]
        if means.isna().any(axis=None):
            keys.append(Patch(facecolor=_UNSURVEYED, label="No estimate"))
        for key in keys:
            key.set(edgecolor=style.GREY, linewidth=0.4)
        canvas.legend(handles=keys, loc="outside upper center", ncols=len(keys), handleheight=1.2)

    title, figures = "Map of support for each actor", []
    notes = [f"Posterior means. {OVERLAP_NOTE}", *withheld_notes(support)]
    for shown in style.pages(actors, 4):
        size = (PAGE_WIDTH, 1.0 + (max(inches[1], 1.2) + 0.3) * math.ceil(len(shown) / 2))
        figures.append(Figure("support-map", title, partial(draw, shown), size, notes))
    return style.in_parts(figures)


def _named_places(rings: list[list[Floats]], units: list[str | None]) -> dict[str, Floats]:
    """A point inside each unit's largest outline, with the largest units first."""
    outlines = [(unit, ring) for unit, parts in zip(units, rings, strict=True) if unit is not None for ring in parts]
    places: dict[str, Floats] = {}
    for unit, ring in sorted(outlines, key=lambda outline: -signed_area(outline[1])):
        if unit not in places:
            places[unit] = _inner_point(ring)
    return places


def _inner_point(ring: Floats) -> Floats:
    """The middle of the widest stretch of the outline's middle latitude. A centroid can lie outside a curved area."""
    middle, following = (ring[:, 1].min() + ring[:, 1].max()) / 2, np.roll(ring, -1, axis=0)
    crosses = (ring[:, 1] <= middle) != (following[:, 1] <= middle)
    if not crosses.any():
        return np.asarray(ring.mean(axis=0))
    (x, y), (dx, dy) = ring[crosses].T, (following - ring)[crosses].T
    stretches = np.sort(x + dx * (middle - y) / dy).reshape(-1, 2)
    return np.array([stretches[np.ptp(stretches, axis=1).argmax()].mean(), middle])


def _projected(areas: list[Area]) -> tuple[list[list[Floats]], float]:
    """Each area's rings, and the aspect ratio that keeps their shapes. What is not in degrees is projected already."""
    x, y = np.concatenate([ring for area in areas for ring in area.rings]).T
    if np.abs(x).max() > 360 or np.abs(y).max() > 90:
        return [area.rings for area in areas], 1.0
    astride = np.ptp(x % 360) < np.ptp(x) - 90  # the 180th meridian
    rings = [[ring + np.outer((ring[:, 0] < 0) & astride, [360, 0]) for ring in area.rings] for area in areas]
    return rings, 1 / max(math.cos(math.radians((y.min() + y.max()) / 2)), 0.1)
