"""The plots of each result: its individual effects (the paper's Figures 4 and 5), quantiles and subgroups."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rasch.common.arrays import Floats
from raschdif.document import PAGE_WIDTH, Figure
from raschdif.exhibits import figures, register_figures
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.wording import Labels, label, level_label, named
from raschdif.heterogeneity.arms import Arms
from raschdif.heterogeneity.effects import Effects, Scale
from raschdif.heterogeneity.groups import SubgroupEffects
from raschdif.heterogeneity.permutation import Permutations
from raschdif.heterogeneity.report import wording
from raschdif.heterogeneity.report.curve_plots import AVERAGE_LINE, CurvePlots
from raschdif.heterogeneity.report.surface_plots import surface_figures
from raschdif.heterogeneity.report.wording import Fits
from raschdif.heterogeneity.split.results import SplitSample

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_SHUFFLES = 50
_INTERVAL: dict[str, Any] = {"color": style.INK, "linewidth": 0.9}


@register_figures
def effect_figures(result: Effects | SplitSample, *, labels: Labels = None) -> list[Figure]:
    fits, trial = wording.fits_of(result), result.trial

    def against_covariates(scale: Scale) -> list[Figure]:
        return [*CurvePlots(fits, scale, labels).figures(), *surface_figures(fits, scale, labels)]

    histograms = Figure(
        "individual-effects",
        "Distribution of the individual treatment effects",
        partial(_draw_histograms, fits, labels),
        (PAGE_WIDTH, 4.7 if trial.binary else 2.6),
        [wording.contrast(trial, labels), "Each person's posterior mean."],
    )
    found = [*against_covariates("outcome"), histograms]
    if isinstance(result, SplitSample):
        notes = [wording.contrast(trial, labels), "The second half, sorted by the effect that the first half predicts."]
        title, draw = "Effects by quantile of the predicted effect", partial(_draw_quantiles, result, labels)
        found.append(Figure("effects-by-quantile", title, draw, (PAGE_WIDTH, 2.9), notes))
    if trial.binary:
        found += against_covariates("latent")
    return found


@register_figures(Arms)
def figures_by_arm(result: Arms[Any], *, labels: Labels = None) -> list[Figure]:
    return [
        wording.owned_by(one, [arm], labels) for arm, part in result.items() for one in figures(part, labels=labels)
    ]


def _draw_histograms(fits: Fits, labels: Labels, canvas: "Canvas") -> None:
    scales = wording.scales(wording.first(fits))
    grid = canvas.subplots(len(scales), len(fits), squeeze=False, sharex="row", sharey="row")
    median = style.line(1) | {"color": style.INK}
    for row, scale in enumerate(scales):
        means = {half: effects.on(scale).individual["mean"].to_numpy() for half, effects in fits.items()}
        edges = list(np.histogram_bin_edges(np.concatenate(list(means.values())), 40))
        for axes, (half, effects) in zip(grid[row], fits.items(), strict=True):
            weight = effects.trial.assignment.weight / effects.trial.assignment.weight.mean()
            axes.hist(means[half], edges, weights=weight, color=style.BAND, edgecolor=style.GREY, linewidth=0.4)
            axes.axvline(effects.on(scale).spread["mean"][50], **median)
            axis = style.wrapped(wording.effect_axis(effects.trial, scale, labels), 45)
            axes.set(title=half if row == 0 else "", xlabel=axis)
        grid[row, 0].set_ylabel("Persons")
    style.legend(canvas, [median], ["Median"])


def _draw_quantiles(study: SplitSample, labels: Labels, canvas: "Canvas") -> None:
    axes, groups = canvas.subplots(), study.quantiles
    estimate, predicted = style.points(0), style.points(1, filled=False)
    axes.axhline(study.average["estimate"], **AVERAGE_LINE)
    axes.vlines(groups.index, groups["lower"], groups["upper"], **_INTERVAL)
    axes.plot(groups.index, groups["estimate"], **estimate)
    axes.plot(groups.index + 0.12, groups["predicted"], **predicted)
    axes.set_xticks(groups.index)
    axes.set_xlabel("Group, from the lowest predicted effect to the highest")
    axes.set_ylabel(style.wrapped(wording.effect_axis(study.trial, "outcome", labels), 30))
    names = ["Effect", "95% interval", "Predicted", "Average effect"]
    style.legend(canvas, [estimate, _INTERVAL, predicted, AVERAGE_LINE], names)


@register_figures
def subgroup_figures(result: SubgroupEffects, *, labels: Labels = None) -> list[Figure]:
    frame = result.effects.assign(row=result.effects.index, item="", series="", panel="", filled=True)
    names = {group: level_label(result.by, group, labels) for group in frame.index}
    intervals = Intervals(frame, names, wording.effect_axis(result.trial, "outcome", labels))
    title = f"Treatment effects by {label(result.by, labels)}, in the whole sample"
    return interval_figures(
        named("subgroup-effects", result.by), title, intervals, [wording.contrast(result.trial, labels)]
    )


@register_figures
def permutation_figures(result: Permutations, *, labels: Labels = None) -> list[Figure]:
    drawn = min(result.replications, _MOST_SHUFFLES)
    notes = [
        f"Kernel densities of the persons' posterior means, in the real data and in {drawn} shuffled.",
        *result.notes,
    ]
    title = "Individual treatment effects with real and shuffled covariates"
    return [Figure("permutation-check", title, partial(_draw_densities, result), (PAGE_WIDTH, 2.8), notes, detail=True)]


def _draw_densities(result: Permutations, canvas: "Canvas") -> None:
    scales = result.summary.index
    titles = list(wording.SCALES.values()) if len(scales) > 1 else [""]
    looks: list[dict[str, Any]] = [
        style.line(0) | {"linewidth": 1.5, "zorder": 3},
        {"color": style.GREY, "linewidth": 0.6},
    ]
    for axes, scale in zip(style.grid(canvas, titles, 2), scales, strict=True):
        for replication, quantiles in enumerate(result.quantiles.loc[scale].to_numpy()[: _MOST_SHUFFLES + 1]):
            axes.plot(*_density(quantiles), **looks[replication > 0])
        axes.set(xlabel="Individual effect", ylabel="Density", ylim=(0, None))
    style.legend(canvas, looks, ["Real covariates", "Shuffled covariates"])


def _density(quantiles: Floats) -> tuple[Floats, Floats]:
    """With Silverman's bandwidth. Effects that are all equal draw as a narrow peak."""
    width = 0.9 * quantiles.std() * len(quantiles) ** -0.2 or 1e-3 * abs(quantiles[0]) or 1e-3
    x = np.linspace(quantiles[0] - 3 * width, quantiles[-1] + 3 * width, 200)
    return x, np.exp(-0.5 * np.square((x[:, None] - quantiles) / width)).mean(axis=1) / (width * np.sqrt(2 * np.pi))
