"""Effects against covariates: the paper's Figures 2, 3 and 8."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from raschdif.document import PAGE_WIDTH, Figure
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.wording import Labels, label
from raschdif.heterogeneity.data.coding import MAX_CUTS, TreeCoding
from raschdif.heterogeneity.data.covariates import MISSING
from raschdif.heterogeneity.effects import Scale
from raschdif.heterogeneity.report import privacy, wording
from raschdif.heterogeneity.report.ticks import MISSING_GAP, name_ticks, round_ticks
from raschdif.heterogeneity.report.wording import Fits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_POINTWISE = "#a6a6a6"
AVERAGE_LINE: dict[str, Any] = {"color": style.INK, "linewidth": 0.6, "linestyle": (0, (4, 3))}


@dataclass(frozen=True, eq=False)
class CurvePlots:
    fits: Fits
    scale: Scale
    labels: Labels

    def figures(self) -> list[Figure]:
        sizes = self._points().groupby("covariate", sort=False)["label"].nunique()
        across = 2 // len(self.fits)
        suffix, on_scale = ("-latent", ", on the probit scale") if self.scale == "latent" else ("", "")
        notes = [wording.contrast(wording.first(self.fits).trial, self.labels)]
        notes.append("An interval is for one point. A band is wider, so as to hold the whole curve at once.")
        if len(self._points()) < sum(len(effects.curves) for effects in self.fits.values()):
            notes.append(privacy.rare_points_note())
        detail = self.scale == "latent"
        curves = [
            Figure(
                f"effect-curves{suffix}",
                f"Treatment effects by covariate{on_scale}",
                partial(self._draw_curves, names),
                (PAGE_WIDTH, 0.6 + 2.4 * math.ceil(len(names) / across)),
                [*notes, "Beneath each curve is the covariate's distribution."],
                detail=detail,
            )
            for names in style.pages(list(sizes.index[sizes > 2]), 3 * across)
        ]
        contrasts = [
            Figure(
                f"effect-contrasts{suffix}",
                f"Treatment effects by two-valued covariates{on_scale}",
                partial(self._draw_contrasts, names),
                (PAGE_WIDTH, 1.2 + 0.65 * len(names)),
                [*notes, "Each value's share of the persons is at the right."],
                detail=detail,
            )
            for names in style.pages(list(sizes.index[sizes <= 2]), 10)
        ]
        return [*style.in_parts(curves), *style.in_parts(contrasts)]

    def _points(self) -> pd.DataFrame:
        return pd.concat([privacy.shown_curves(fit, self.scale).assign(half=half) for half, fit in self.fits.items()])

    def _axis(self) -> str:
        return style.wrapped(wording.effect_axis(wording.first(self.fits).trial, self.scale, self.labels), 30)

    def _codings(self, name: str) -> dict[str, TreeCoding]:
        fits = self.fits.items()
        return {half: c for half, effects in fits for c in effects.posterior.problem.codings if c.name == name}

    def _ordered_labels(self, name: str) -> list[str]:
        """The labels of all halves' shown points, in the covariate's own order."""
        places: dict[str, float] = {}
        for coding in self._codings(name).values():
            places |= dict(zip(coding.names(coding.grid())[1], np.nan_to_num(coding.grid(), nan=np.inf), strict=True))
        points = self._points()
        return sorted(points.loc[points["covariate"] == name, "label"].unique(), key=places.__getitem__)

    def _draw_curves(self, names: Sequence[str], canvas: "Canvas") -> None:
        points = self._points()
        cells = [(name, half) for name in names for half in self.fits]
        n_rows = math.ceil(len(cells) / 2)
        grid = canvas.subplots(2 * n_rows, min(len(cells), 2), squeeze=False, height_ratios=[6, 1] * n_rows)
        low, high = points["band_lower"].min(), points["band_upper"].max()
        for position in range(grid.size // 2):
            row, column = divmod(position, 2)
            axes, below = grid[2 * row : 2 * row + 2, column]
            name, half = cells[position] if position < len(cells) else ("", "")
            curve = points[(points["covariate"] == name) & (points["half"] == half)]
            if curve.empty:
                axes.remove()
                below.remove()
                continue
            below.sharex(axes)
            if self._codings(name)[half].categorical:
                self._draw_levels(axes, below, curve, self._ordered_labels(name))
            else:
                self._draw_numbers(axes, below, curve, points[points["covariate"] == name], self._codings(name)[half])
            axes.axhline(self.fits[half].on(self.scale).ate, **AVERAGE_LINE)
            axes.set(ylim=(low - 0.03 * (high - low), high + 0.03 * (high - low)), title=half if row == 0 else "")
            axes.set_ylabel(self._axis() if column == 0 else "")
            axes.tick_params(axis="x", bottom=False, labelbottom=False)
            below.set(yticks=[], xlabel=style.wrapped(label(name, self.labels), 45))
            for bare in (axes.spines["bottom"], below.spines["left"]):
                bare.set_visible(False)
        _key(canvas, style.line(0) | {"marker": "o", "markersize": 3})

    def _draw_levels(self, axes: "Axes", below: "Axes", curve: pd.DataFrame, levels: list[str]) -> None:
        x = np.array([levels.index(level) for level in curve["label"]], dtype=float)
        _bars(axes, x, curve, min(6, 100 / len(levels)))
        below.bar(x, curve["n"], 0.7, color=style.GREY)
        below.set_xlim(-0.7, len(levels) - 0.3)
        name_ticks(below.xaxis, levels)

    def _draw_numbers(
        self, axes: "Axes", below: "Axes", curve: pd.DataFrame, both: pd.DataFrame, coding: TreeCoding
    ) -> None:
        values = both["value"].astype(float).dropna()
        low, high = values.min(), values.max()
        known = curve[curve["value"].notna()]
        x = known["value"].to_numpy(float)
        axes.fill_between(x, known["band_lower"], known["band_upper"], color=style.BAND, linewidth=0)
        axes.fill_between(x, known["lower"], known["upper"], color=_POINTWISE, linewidth=0)
        axes.plot(x, known["mean"], color=style.INK)
        if len(coding.seen) > MAX_CUTS + 1:
            below.hist(coding.covariate.x, 30, range=(low, high), color=style.GREY)
        else:
            below.bar(
                x,
                known["n"],
                max(0.7 * np.diff(x).min(initial=(high - low) / 12), (high - low) / 150),
                color=style.GREY,
            )
        ticks, names = round_ticks(low, high, whole=bool((values % 1 == 0).all()))
        right = high
        if both["value"].isna().any():
            right = high + MISSING_GAP * (high - low)
            missing = curve[curve["value"].isna()]
            _bars(axes, np.full(len(missing), right), missing, 6)
            below.bar([right] * len(missing), missing["n"], (high - low) / 30, color=style.GREY)
            ticks, names = [*ticks, right], [*names, MISSING]
        below.set_xticks(ticks, names)
        below.set_xlim(low - 0.05 * (high - low), right + 0.05 * (high - low))

    def _draw_contrasts(self, names: Sequence[str], canvas: "Canvas") -> None:
        points = self._points()
        rows = {
            (name, level): 3.0 * k + j
            for k, name in enumerate(names)
            for j, level in enumerate(self._ordered_labels(name))
        }
        grid = style.grid(canvas, list(self.fits), 2, sharex=True, sharey=True)
        for axes, (half, effects) in zip(grid, self.fits.items(), strict=True):
            in_half = points[(points["half"] == half) & points["covariate"].isin(names)]
            y = np.array([rows[key] for key in zip(in_half["covariate"], in_half["label"], strict=True)])
            _bars(axes, y, in_half, 6, upright=False)
            axes.axvline(effects.on(self.scale).ate, **AVERAGE_LINE)
            axes.set_xlabel(self._axis())
            for at, count in zip(y, in_half["n"], strict=True):
                share = f"{count / effects.n_persons:.0%}"
                axes.text(1.01, at, share, transform=axes.get_yaxis_transform(), va="center", size=7, color=style.GREY)
        texts = [style.wrapped(f"{label(name, self.labels)}: {level}", 34) for name, level in rows]
        grid[0].set_yticks(list(rows.values()), texts)
        grid[0].set_ylim(3 * len(names) - 1, -1)
        _key(canvas, style.points(0))


def _key(canvas: "Canvas", estimate: dict[str, Any]) -> None:
    areas = [{"color": colour, "linewidth": 6, "solid_capstyle": "butt"} for colour in (_POINTWISE, style.BAND)]
    style.legend(canvas, [estimate, *areas, AVERAGE_LINE], ["Effect", "95% interval", "95% band", "Average effect"])


def _bars(axes: "Axes", at: Floats, points: pd.DataFrame, width: float, upright: bool = True) -> None:
    lines = axes.vlines if upright else axes.hlines
    lines(at, points["band_lower"], points["band_upper"], color=style.BAND, linewidth=width)
    lines(at, points["lower"], points["upper"], color=_POINTWISE, linewidth=width)
    ends = (at, points["mean"]) if upright else (points["mean"], at)
    axes.plot(*ends, **style.points(0), markersize=min(4, max(width, 1.5)))
