"""Plots of the correlations over units (the paper's Figures 5 and 6), the predictive check and the ROC curves."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raschdif.document import PAGE_WIDTH, Figure
from raschdif.endorsement.inference.correlations import Correlations
from raschdif.endorsement.inference.predictive import PredictiveCheck
from raschdif.endorsement.inference.roc import RocComparison
from raschdif.endorsement.report.naming import OVERLAP_NOTE, add_names
from raschdif.endorsement.report.withholding import shareable, withheld_notes
from raschdif.endorsement.report.wording import variable_names
from raschdif.exhibits import register_figures
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.wording import Labels, in_words, label, signed

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_NAMED = 30
_SCATTER_HEIGHT = 3.6


@register_figures
def correlation_figures(result: Correlations, *, labels: Labels = None) -> Iterator[Figure]:
    names, units = variable_names(result, labels), shareable(result.units)
    overall = result.table[result.table["actor"] == ""]

    def draw(pairs: Sequence[tuple[str, str]], width: float, canvas: "Canvas") -> None:
        for axes, (x, y) in zip(canvas.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
            row = overall[overall["first"].isin([x, y]) & overall["second"].isin([x, y])].iloc[0]
            shown, fitted = units.dropna(subset=[x, y]), result.units[[x, y]].dropna()
            axes.plot(shown[x], shown[y], **style.points(0))
            axes.set(xlabel=names[x], ylabel=style.wrapped(names[y], 40))
            if not math.isnan(row["of_estimates"]):
                slope, ends = row["of_estimates"] * fitted[y].std() / fitted[x].std(), shown[x].agg(["min", "max"])
                axes.plot(ends, fitted[y].mean() + slope * (ends - fitted[x].mean()), **style.line(1))
                axes.set_title(_correlation_title(row, result.interval))
            axes.margins(0.1)
            places = shown[[x, y]].to_numpy()
            remoteness = (((shown[[x, y]] - fitted.mean()) / fitted.std()) ** 2).sum(axis=1).to_numpy()
            order = np.argsort(-remoteness)[:_MOST_NAMED]
            unit_names = [label(unit, labels) for unit in shown["unit"].iloc[order]]
            add_names(axes, unit_names, places[order], (width / len(pairs) - 0.7, _SCATTER_HEIGHT - 1.2), on_top=False)
        style.legend(canvas, [style.points(0), style.line(1)], ["A unit's estimates", "Least squares"])

    naming = OVERLAP_NOTE if len(units) <= _MOST_NAMED else f"At most {_MOST_NAMED} outlying units are named."
    notes = [f"Support is averaged over the actors. {naming}", *withheld_notes(result.units)]
    for name, title, wanted in (
        ("support-and-outside", f"Support and {names['outside']}", [("support", "outside"), ("probit", "outside")]),
        ("ideal-points", "Correlates of the units' ideal points", [("ideal_point", y) for y in ("outside", "support")]),
    ):
        if len(units) and (pairs := [pair for pair in wanted if set(pair) <= set(units)]):
            width = PAGE_WIDTH if len(pairs) > 1 else 0.7 * PAGE_WIDTH
            yield Figure(name, title, partial(draw, pairs, width), (width, _SCATTER_HEIGHT), notes)


def _correlation_title(row: "pd.Series[Any]", interval: float) -> str:
    of_points = f"r of the points = {signed(row['of_estimates'])}"
    if math.isnan(row["estimate"]):
        return of_points
    limits = f"{interval:.0%} interval {signed(row['lower'])} to {signed(row['upper'])}"
    return f"{of_points}\nCorrected {signed(row['estimate'])}, {limits}"


@register_figures
def check_figures(result: PredictiveCheck, *, labels: Labels = None) -> list[Figure]:
    shares = shareable(result.shares)
    endorsers = pd.Index(shares["endorser"].unique())
    names = [label(name, labels) for name in endorsers]
    apart = len(endorsers) <= style.MOST_SERIES
    looks: list[dict[str, Any]] = [style.points(k if apart else 0) | {"markersize": 2.5} for k in range(len(endorsers))]
    band = {"color": style.BAND, "marker": "s", "markersize": 7, "linestyle": "none"}

    def draw(policies: Sequence[str], canvas: "Canvas") -> None:
        panels = style.grid(canvas, [label(policy, labels) for policy in policies], 2, sharey=True)
        for axes, policy in zip(panels, policies, strict=True):
            rows = shares[shares["policy"] == policy]
            (step, codes), endorser = pd.factorize(rows["answer"]), endorsers.get_indexer(pd.Index(rows["endorser"]))
            x = step + 0.8 * (endorser - (len(endorsers) - 1) / 2) / len(endorsers)
            axes.bar(x, rows["upper"] - rows["lower"], 0.7 / len(endorsers), rows["lower"], color=style.BAND)
            for k, look in enumerate(looks):
                axes.plot(x[endorser == k], rows["observed"][endorser == k], **look)
            axes.set_xticks(range(len(codes)), map(str, codes))
        panels[0].set_ylim(0, 1.05 * shares[["upper", "observed"]].to_numpy().max())
        canvas.supxlabel("Answer")
        canvas.supylabel("Share of answers")
        keys, texts = (looks, names) if apart else (looks[:1], ["Observed"])
        style.legend(canvas, [*keys, band], [*texts, f"{result.interval:.0%} of replicated surveys"])

    notes = ["Points are the observed shares.", *withheld_notes(result.shares)]
    if not apart:
        notes.append(f"Within each answer, the order is {in_words(names, len(names))}.")
    title, figures = "Posterior predictive check of the answers", []
    for shown in style.pages(list(shares["policy"].unique()), 8):
        size = (PAGE_WIDTH, style.grid_height(len(shown), 2))
        figures.append(Figure("check-answers", title, partial(draw, shown), size, notes, detail=True))
    return style.in_parts(figures)


@register_figures
def roc_figures(result: RocComparison, *, labels: Labels = None) -> list[Figure]:
    series = {
        ("held out", "model"): ("Model, held out", style.line(0)),
        ("held out", "probit"): ("Ordered probit, held out", style.line(1)),
        ("fitted", "model"): ("Model, fitted", style.line(2) | {"linewidth": 0.8}),
        ("fitted", "probit"): ("Ordered probit, fitted", style.line(3) | {"linewidth": 0.8}),
    }
    chance: dict[str, Any] = {"color": style.GREY, "linewidth": 0.6}
    curves = result.curves.set_index(["sample", "method", "policy"]).sort_index()

    def draw(policies: Sequence[str], canvas: "Canvas") -> None:
        titles = [label(policy, labels) for policy in policies]
        panels = style.grid(canvas, titles, style.columns_for(len(policies)), sharex=True, sharey=True)
        for axes, policy in zip(panels, policies, strict=True):
            axes.plot([0, 1], [0, 1], **chance)
            for (sample, method), (_, look) in series.items():
                curve = curves.loc[[(sample, method, policy)]]
                axes.plot(curve["false_positive"], curve["true_positive"], **look)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1), aspect=1)
        canvas.supxlabel("Share of low answers predicted to be high")
        canvas.supylabel("Share of high answers predicted to be high")
        texts, looks = zip(*series.values(), strict=True)
        style.legend(canvas, [*looks, chance], [*texts, "Chance"])

    notes, figures = ["The further a curve lies above the diagonal, the better the predictions."], []
    for shown in style.pages(list(result.high_answers["policy"]), 9):
        size = (PAGE_WIDTH, style.grid_height(len(shown), style.columns_for(len(shown)), 2.3))
        figures.append(Figure("roc-curves", "ROC curves of the answers", partial(draw, shown), size, notes))
    return style.in_parts(figures)
