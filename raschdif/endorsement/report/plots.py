"""Plots of a fitted experiment, like the paper's Figures 1 to 3."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from raschdif.document import PAGE_HEIGHT, PAGE_WIDTH, Figure
from raschdif.endorsement.data.boundaries import GeoJSON, read_areas
from raschdif.endorsement.data.survey import EndorsementSurvey
from raschdif.endorsement.posterior import POPULATIONS, Posterior
from raschdif.endorsement.report.maps import map_figures
from raschdif.endorsement.report.withholding import shareable, withheld_notes
from raschdif.endorsement.report.wording import SUPPORT_AXIS, term_label
from raschdif.exhibits import register_figures
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.wording import Labels, label
from raschdif.privacy import is_small, too_few

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_ACROSS = 4


@register_figures
def posterior_figures(
    result: Posterior, *, labels: Labels = None, geojson: GeoJSON | None = None, name_property: str | None = None
) -> Iterator[Figure]:
    survey = result.draws.model.survey
    yield from _answer_figures(survey, labels)
    plotted = partial(_support_figures, level=result.interval, labels=labels)
    notes = [f"For {POPULATIONS[result.population.name]}."]
    if result.by_policy is not None:
        frame = pd.concat([result.by_policy, result.by_actor.assign(policy="All policies, pooled")])
        yield from plotted("support-by-policy", "Support by policy", frame, "policy", notes)
    else:
        frame = result.support.iloc[np.argsort(np.repeat(survey.unit_region, len(survey.actors)), kind="stable")]
        yield from plotted("support-by-unit", "Support by unit", frame, "unit", notes)
    yield from plotted("covariate-effects", "Effects of covariates on support", result.effects, "covariate", [])
    if geojson is not None:
        yield from map_figures(result.support, read_areas(geojson, survey.units, name_property), labels)


def _support_figures(
    name: str, title: str, frame: pd.DataFrame, stub: str, notes: list[str], *, level: float, labels: Labels
) -> list[Figure]:
    """A panel for each actor, and a line for each value of `stub`."""
    notes, frame = [*notes, *withheld_notes(frame)], shareable(frame)
    names = {key: (term_label if stub == "covariate" else label)(key, labels) for key in frame[stub]}
    if "region" in frame and frame["region"].nunique() > 1:
        names = {unit: f"{names[unit]} ({label(region, labels)})" for unit, region in frame[[stub, "region"]].values}
    actors = "actor:" + frame["actor"].astype(str)  # a unit may have an actor's name
    names |= {key: label(key.removeprefix("actor:"), labels) for key in actors}
    thin = frame.reindex(columns=["status"])["status"].isin(["pooled", "no control"])
    if thin.any():
        notes.append("An open point lacks endorsed or control answers.")
    frame = frame.assign(estimate=frame["mean"], row=frame[stub], series="", panel=actors, item=actors, filled=~thin)
    axis = "Effect (SDs of the ideal points)" if stub == "covariate" else SUPPORT_AXIS
    return interval_figures(name, title, Intervals(frame, names, axis, level), notes)


def _answer_figures(survey: EndorsementSurvey, labels: Labels) -> list[Figure]:
    """Stacked bars of the answers under each endorser: policies across, regions down."""
    endorsers = [label(name, labels) for name in (survey.control, *survey.actors)]
    region, panel = survey.unit_region[survey.units.codes], 0.3 + 0.16 * len(endorsers)
    shared = len(set(survey.scale)) == 1

    def draw(policies: Sequence[int], regions: Sequence[int], canvas: "Canvas") -> None:
        from matplotlib import colormaps

        panels = canvas.subplots(len(regions), len(policies), squeeze=False, sharex=True, sharey=True)
        for (row, column), axes in np.ndenumerate(panels):
            j, scale = policies[column], survey.scale[policies[column]]
            kept = (region == regions[row]) & (survey.scores[:, j] >= 0)
            counts = np.zeros((len(endorsers), len(scale)))
            cells = survey.endorser[kept, j], survey.steps[kept, j]
            np.add.at(counts, cells, survey.fieldwork.weights[kept])
            is_shown = ~is_small(np.bincount(cells[0], minlength=len(endorsers))[:, None])
            shares = 100 * counts / np.where(is_shown, counts.sum(axis=1, keepdims=True), np.inf)
            colours = colormaps["Blues"](np.linspace(0.12, 0.95, len(scale)))
            bars = [
                axes.barh(range(len(endorsers)), share, 0.8, shares[:, :k].sum(axis=1), color=colours[k])
                for k, share in enumerate(shares.T)
            ]
            axes.set(xlim=(0, 100), xticks=(0, 50, 100), ylim=(len(endorsers) - 0.5, -0.5))
            axes.tick_params(axis="y", length=0)
            if row == 0:
                axes.set_title(style.wrapped(label(survey.policies[j], labels), 72 // len(policies)))
            if column == len(policies) - 1 and len(survey.regions) > 1:
                axes.yaxis.set_label_position("right")
                axes.set_ylabel(style.wrapped(label(survey.regions[regions[row]], labels), 14))
        panels[0, 0].set_yticks(range(len(endorsers)), endorsers)
        canvas.supxlabel("Percentage of answers")
        if shared:
            canvas.legend(bars, list(map(str, survey.scale[0])), loc="outside upper center", ncols=min(len(bars), 8))
        else:
            canvas.legend([bars[0], bars[-1]], ["Least support", "Most support"], loc="outside upper center", ncols=2)

    down = style.pages(np.flatnonzero(~is_small(survey.region_persons)).tolist(), max(1, int(6.5 / panel)))
    title = "Answers under each endorser"
    notes = [f"Darker is more support for the policy. A bar of {too_few('answer')} is left out."]
    if survey.fieldwork.weights_column is not None:
        notes.append("The answers are weighted.")
    return style.in_parts(
        [
            Figure("answers", title, partial(draw, a, b), (PAGE_WIDTH, min(1.0 + panel * len(b), PAGE_HEIGHT)), notes)
            for a in style.pages(range(len(survey.policies)), _ACROSS)
            for b in down
        ]
    )
