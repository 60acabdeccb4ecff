"""Effects over a pair of covariates, each surface beside its uncertainty."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from raschdif.document import PAGE_WIDTH, Figure
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.wording import Labels, label
from raschdif.heterogeneity.data.covariates import MISSING
from raschdif.heterogeneity.effects import Scale
from raschdif.heterogeneity.report import privacy, wording
from raschdif.heterogeneity.report.ticks import MISSING_GAP, name_ticks, round_ticks
from raschdif.heterogeneity.report.wording import Fits

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_EMPTY_CELL = style.points(0, filled=False) | {"markersize": 2.5, "markeredgewidth": 0.4}


def surface_figures(fits: Fits, scale: Scale, labels: Labels) -> list[Figure]:
    """A figure for each pair, with a row for each half."""
    explore = wording.first(fits)
    surfaces = {half: privacy.shown_surfaces(effects, scale) for half, effects in fits.items()}
    suffix, on_scale = ("-latent", ", on the probit scale") if scale == "latent" else ("", "")
    notes = [
        wording.contrast(explore.trial, labels),
        "At the left is the posterior mean. At the right is its margin of error, half the width of its 95% interval.",
    ]
    found = []
    for one, other in explore.surface_wald.index:
        parts = {half: at[(at["covariate"] == one) & (at["other"] == other)] for half, at in surfaces.items()}
        if cells := {half: part for half, part in parts.items() if len(part)}:
            title = f"Treatment effects by {label(one, labels)} and {label(other, labels)}{on_scale}"
            draw = partial(_draw, fits, cells, scale, labels)
            size = (PAGE_WIDTH, 1.2 + 2.2 * len(cells))
            found.append(Figure(f"effect-surfaces{suffix}", title, draw, size, notes, detail=True))
    return style.in_parts(found)


def _draw(fits: Fits, surfaces: dict[str, pd.DataFrame], scale: Scale, labels: Labels, canvas: "Canvas") -> None:
    from matplotlib.ticker import MaxNLocator

    surfaces = {half: at.assign(margin=(at["upper"] - at["lower"]) / 2) for half, at in surfaces.items()}
    every_cell = pd.concat(surfaces.values())
    one, other = every_cell[["covariate", "other"]].iloc[0]
    categorical = {coding.name: coding.categorical for coding in wording.first(fits).posterior.problem.codings}
    quantities = {
        "mean": (wording.effect_axis(wording.first(fits).trial, scale, labels), "cividis", every_cell["mean"].min()),
        "margin": ("Margin of error (95%)", "Greys", 0.0),
    }
    grid = canvas.subplots(len(surfaces), 2, squeeze=False)
    for column, (quantity, (heading, colours, least)) in zip(grid.T, quantities.items(), strict=True):
        for axes, (half, cells) in zip(column, surfaces.items(), strict=True):
            height = int(cells["other_label"].nunique())
            across, up = cells.iloc[::height], cells.iloc[:height]
            x = _lay_out(axes.xaxis, across["value"], list(across["label"]), categorical[one])
            y = _lay_out(axes.yaxis, up["other_value"], list(up["other_label"]), categorical[other])
            table = cells[quantity].to_numpy(float).reshape(-1, height).T
            most = every_cell[quantity].max()
            mesh = axes.pcolormesh(_edges(x), _edges(y), table, cmap=colours, vmin=least, vmax=most)
            at_x, at_y = np.nonzero(cells["n"].to_numpy().reshape(-1, height) == 0)
            axes.plot(x[at_x], y[at_y], **_EMPTY_CELL)
            names = [style.wrapped(label(name, labels), 32) for name in (one, other)]
            axes.set(title=half, xlabel=names[0], ylabel=names[1])
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10])
        canvas.colorbar(mesh, ax=list(column), location="bottom", label=style.wrapped(heading, 45), ticks=ticks)
    if (every_cell["n"] == 0).any():
        style.legend(canvas, [_EMPTY_CELL], ["Nobody is at or near these values"])


def _lay_out(axis: Any, values: "pd.Series[Any]", names: list[str], categorical: bool) -> Floats:
    """Set an axis's ticks, and return where its points lie. Numbers keep their scale, and "missing" comes last."""
    if categorical or values.notna().sum() <= 2:
        name_ticks(axis, names)
        return np.arange(len(names), dtype=float)
    positions: Floats = values.dropna().to_numpy(float)
    low, high = positions[0], positions[-1]
    ticks, tick_names = round_ticks(low, high, whole=bool((positions % 1 == 0).all()))
    if values.isna().any():
        positions = np.append(positions, high + MISSING_GAP * (high - low))
        ticks, tick_names = [*ticks, positions[-1]], [*tick_names, MISSING]
    axis.set_ticks(ticks, tick_names)
    return positions


def _edges(centres: Floats) -> Floats:
    """Midway between neighbours, and as far again at each end."""
    if len(centres) == 1:
        return np.array([centres[0] - 0.5, centres[0] + 0.5])
    middles = (centres[:-1] + centres[1:]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])
