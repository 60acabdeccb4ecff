"""The effects of a model's clusters, such as states or schools. None that is as small as a household is named."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import dif
from dif.fitting.results import solution_of
from rasch.common.arrays import Flags
from rasch.common.errors import counted
from raschdif import privacy
from raschdif.document import Column, Figure, Table
from raschdif.exhibits.dif.samples import Sample, of_model
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.cells import INTERVAL, SE
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.wording import Labels, N, about, label, level_label, named

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_NAMED_IN_A_PLOT = 110
_EFFECT = "Effect on the trait (logits)"


def shown_effects(fit: dif.Fit) -> pd.DataFrame | None:
    return None if fit.cluster_effects is None else fit.cluster_effects[~_hidden(fit)[0]]


def hidden_clusters(fit: dif.Fit) -> str:
    """Sentences that count the clusters which are not shown, if there are any."""
    return "" if fit.cluster_effects is None else _hidden(fit)[1]


def _hidden(fit: dif.Fit) -> tuple[Flags, str]:
    """Which clusters, and why. Where most are small, even the larger ones are households or the like."""
    sample = solution_of(fit).problem.sample
    assert sample.clusters is not None
    sampling = sample.sampling
    persons = privacy.Headcount(sampling.person, sampling.counts).in_groups(sample.clusters.of_row)
    small, every = privacy.is_small(persons), np.ones(len(persons), dtype=bool)
    none = f"None of the {len(persons):,} clusters is shown"
    if privacy.are_identifiers(persons):
        return every, f"{none}, as most have very few persons."
    if sampling.person is None and sampling.counts is None and privacy.could_be_a_panel(persons):
        remedy = "If no one has two rows, a study with person = false under [design] shows them."
        return every, f"{none}, as each has so few rows that it could be one person in a panel. {remedy}"
    hidden = privacy.with_cover(small, persons)  # the effects add up to zero
    note = f"Not shown: {counted(small.sum(), 'cluster')} of {privacy.too_few()}." if small.any() else ""
    if hidden.sum() > small.sum():
        note += " Nor is the next smallest, or the hidden effect could be worked out from the others."
    return hidden, note


def _names(effects: pd.DataFrame, fit: dif.Fit, labels: Labels) -> list[str]:
    return [level_label(str(fit.cluster), str(cluster), labels) for cluster in effects.index]


def cluster_tables(samples: Mapping[str, Sample], labels: Labels) -> Iterator[Table]:
    for name, sample in samples.items():
        fit, effects = sample.fit, shown_effects(sample.fit)
        if effects is None or effects.empty:
            continue
        values = effects[["n_persons", "estimate", "se", "lower", "upper"]].itertuples(index=False)
        rows = [[cluster, *cells] for cluster, cells in zip(_names(effects, fit, labels), values, strict=True)]
        columns = [Column(label(fit.cluster, labels)), Column(N, kind="count"), Column("Effect"), SE, *INTERVAL]
        notes = [
            "Predicted effects on the trait, in logits. They are shrunk towards zero, most in small clusters.",
            "" if fit.icc else "The cluster variance is estimated at zero, and so is every effect.",
            hidden_clusters(fit),
        ]
        title = about(of_model("Cluster effects", {name: sample}), name)
        yield Table(named("cluster-effects", name), title, columns, rows, notes, detail=True)


def cluster_figures(samples: Mapping[str, Sample], labels: Labels) -> Iterator[Figure]:
    for name, sample in samples.items():
        effects = shown_effects(sample.fit)
        if effects is None or effects.empty or not sample.fit.icc:
            continue
        frame = effects.assign(row=_names(effects, sample.fit, labels), series="", panel="", item="", filled=True)
        frame = frame.sort_values("estimate", ascending=False, kind="stable")
        stem, title = named("cluster-effects", name), about(of_model("Cluster effects", {name: sample}), name)
        hidden = [note] if (note := hidden_clusters(sample.fit)) else []
        if len(frame) <= _MOST_NAMED_IN_A_PLOT:
            yield from interval_figures(stem, title, Intervals(frame, {}, _EFFECT), hidden)
        else:
            notes = ["Lines are 95% intervals. The table names the clusters.", *hidden]
            yield Figure(stem, title, partial(_draw_ranked, frame), notes=notes)


def _draw_ranked(frame: pd.DataFrame, canvas: "Canvas") -> None:
    axes, rank = canvas.subplots(), np.arange(1, len(frame) + 1)
    axes.vlines(rank, frame["lower"], frame["upper"], color=style.GREY, linewidth=0.5)
    axes.plot(rank, frame["estimate"], **style.points(0), markersize=1.5)
    axes.axhline(0, color=style.INK, linewidth=0.6)
    axes.set(xlabel="Clusters, by rank", ylabel=_EFFECT)
