"""Plots of a simulation study, like the paper's Figures 7 and 8."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from raschdif.endorsement.simulation import SimulationStudy
from raschdif.endorsement.wording import MODEL_NAMES
from raschdif.exhibits import register_figures, style
from raschdif.section import PAGE_WIDTH, Figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


@register_figures
def simulation_figures(result: SimulationStudy) -> list[Figure]:
    """A row of panels for each model, and a series for each of its sample sizes."""
    rows = [
        (str(model), run)
        for model, own in result.summary.groupby("model", sort=False)
        for run in style.pages(own["design"].tolist(), style.MOST_SERIES)
    ]
    notes = [
        "Distributions are over the support parameters. Grey lines are the nominal values. "
        "Each point is one parameter; where units differ in size, so do the points."
    ]
    title = "Bias, coverage and power in simulated surveys"
    return style.in_parts(
        [
            Figure("simulation", title, partial(_draw, result, shown), (PAGE_WIDTH, 0.3 + 2.2 * len(shown)), notes)
            for shown in style.pages(rows, 3)
        ]
    )


def _draw(result: SimulationStudy, rows: Sequence[tuple[str, Sequence[int]]], canvas: "Canvas") -> None:
    parameters = result.parameters
    # Coverage moves in steps of one replication, and bins that ignored them would alternate in height.
    step = 1 / int(result.summary["replications"].max())
    width = step * max(1, round(0.02 / step))
    reach = parameters["bias"].abs().max() * 1.05
    bins = {
        "bias": np.linspace(-reach, reach, 16),
        "coverage": np.arange(1 + step / 2, parameters["coverage"].min() - width, -width)[::-1],
    }
    panels = canvas.subplots(len(rows), 3, squeeze=False, sharex="col")
    for (bias, coverage, power), (model, designs) in zip(panels, rows, strict=True):
        for series, number in enumerate(designs):
            own: pd.DataFrame = parameters[parameters["design"] == number]
            for axes, column in ((bias, "bias"), (coverage, "coverage")):
                axes.stairs(*np.histogram(own[column], bins[column]), **style.line(series))
            marks = style.points(series)
            power.scatter(
                own["truth"].abs(),
                own["rejected"],
                12 * own["persons"] / own["persons"].mean(),
                marker=marks["marker"],
                facecolors="none",
                edgecolors=marks["color"],
                linewidths=0.6,
                label=f"N = {result.designs[number - 1].persons:,}",
            )
        bias.axvline(0, color=style.GREY, linewidth=0.6)
        coverage.axvline(result.interval, color=style.GREY, linewidth=0.6)
        power.axhline(1 - result.interval, color=style.GREY, linewidth=0.6)
        bias.set_ylabel("Parameters")
        coverage.set_title(MODEL_NAMES[model])
        power.set(ylim=(-0.03, 1.03), ylabel="Share significant")
        power.legend(loc="lower right", handlelength=1, borderaxespad=0)
    for axes, label in zip(panels[-1], ("Bias", "Coverage", "Size of true support"), strict=True):
        axes.set_xlabel(label)
