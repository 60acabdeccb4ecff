"""The rows that a model uses, with their answers, covariates, weights and clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dif.design.settings import Settings
from rasch import limits
from rasch.cml.sample import LACKING
from rasch.cml.sufficient import category_totals
from rasch.common.answers import Answers
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.covariates import Variable
from rasch.common.errors import DataError, left_out, listing
from rasch.common.notes import Note, quoted
from rasch.common.sampling import Sampling, read_sampling


@dataclass(frozen=True, eq=False)
class Clusters:
    name: str
    of_row: Ints
    labels: tuple[str, ...]
    sizes: Floats
    weights: Floats

    def first_rows(self) -> Ints:
        return np.unique(self.of_row, return_index=True)[1]


@dataclass(frozen=True, eq=False)
class ModelSample:
    used: Flags
    """Which of the user's rows these are."""
    answers: Answers
    n_answered: Ints
    variables: list[Variable]
    sampling: Sampling
    weights: Floats | None
    """What multiplies each row's log-likelihood, inside its cluster if it has one."""
    clusters: Clusters | None
    n_dropped: int
    notes: tuple[str, ...]

    @property
    def counts(self) -> Floats:
        return np.ones(self.sampling.n_rows) if self.sampling.counts is None else self.sampling.counts

    @property
    def overall_weights(self) -> Floats:
        """How much of the population each row stands for."""
        weights = self.counts if self.weights is None else self.weights
        return weights if self.clusters is None else weights * self.clusters.weights[self.clusters.of_row]

    @cached_property
    def answer_counts(self) -> Floats:
        """(score, item): the persons who gave each answer."""
        return category_totals(self.answers.scores, int(self.top_scores.max()) + 1, self.sampling.counts).T

    @property
    def top_scores(self) -> Ints:
        return np.array([len(codes) - 1 for codes in self.answers.codes])


def select_sample(data: pd.DataFrame, settings: Settings, answers: Answers, columns: Sequence[str]) -> ModelSample:
    sampling = sampling_of(data, settings)
    variables = [Variable.read(data, name, settings.categorical) for name in columns]
    cluster = [] if settings.cluster is None else [Variable.read(data, settings.cluster, [settings.cluster])]
    n_answered = np.zeros(len(data), dtype=np.int16)
    for column in answers.scores.T:
        n_answered += column >= 0

    reasons = {LACKING[settings.missing]: n_answered < (len(answers.items) if settings.missing == "drop" else 1)}
    reasons |= {"no value of " + quoted(variable.name): variable.missing for variable in variables + cluster}
    used, n_dropped, notes = _drop(reasons, sampling)
    if not used.any():
        raise DataError(" ".join(["No rows are left to analyse.", *notes]))
    rows = slice(None) if used.all() else used
    if not used.all():
        answers = replace(answers, scores=answers.scores.T[:, used].copy().T)
        sampling = sampling.select(used)
    if n_answered[rows].max() < 2:
        raise DataError("Nobody has more than one answer, and a trait variance needs two. Give two or more items.")

    notes += sampling.notes
    weights, clusters = sampling.weight, None
    if cluster:
        clusters, weights = _clusters(data, settings, cluster[0].take(rows), used, sampling)
        if settings.sampling.weights is not None and settings.cluster_weights is None:
            notes.append(
                Note(
                    "Weights are scaled to each cluster's size, so all clusters of ",
                    quoted(settings.cluster),
                    " count alike per person.",
                    advice="If clusters were drawn with unequal chances, give `cluster_weights`.",
                )
            )
    variables = [replace(variable, values=variable.values[rows]) for variable in variables]
    return ModelSample(used, answers, n_answered[rows], variables, sampling, weights, clusters, n_dropped, tuple(notes))


def sampling_of(data: pd.DataFrame, settings: Settings) -> Sampling:
    """In a design that names neither PSUs nor replicates, the model's clusters are the PSUs."""
    columns = settings.sampling
    sampling = columns.read(data)
    lacks_psus = settings.cluster is not None and columns.psu is None and columns.replicates is None
    if lacks_psus and (sampling.design_based or settings.cluster_weights is not None):
        return replace(columns, psu=settings.cluster).read(data)
    return sampling


def _drop(reasons: dict[str, Flags], sampling: Sampling) -> tuple[Flags, int, list[str]]:
    """Rows of weight zero lie outside the population, and are not counted as dropped."""
    weight = sampling.weight
    used = np.ones(sampling.n_rows, dtype=bool) if weight is None else weight > 0
    n_dropped, notes = 0, []
    for reason, applies in reasons.items():
        if (dropped := used & applies).any():
            count = int(dropped.sum() if sampling.counts is None else sampling.counts[dropped].sum())
            notes.append(left_out(count, reason))
            used, n_dropped = used & ~applies, n_dropped + count
    return used, n_dropped, notes


def _clusters(
    data: pd.DataFrame, settings: Settings, variable: Variable, used: Flags, sampling: Sampling
) -> tuple[Clusters, Floats | None]:
    """The clusters, and the rows' weights scaled to sum to their cluster's size."""
    assert variable.levels is not None
    name, of_row, labels = variable.name, variable.values, variable.levels.levels
    require_within(len(labels), limits.MAX_CLUSTERS, f"clusters in {name!r}", "Use larger clusters.")
    sizes = np.bincount(of_row, sampling.counts).astype(float)
    if len(labels) < 2 or sizes.max() < 2:
        found = "only one cluster" if len(labels) < 2 else "one person in each cluster"
        raise DataError(f"Column {name!r} gives {found}, so a cluster variance is not identified. Remove `cluster`.")
    clusters, weights = Clusters(name, of_row, labels, sizes, np.ones(len(labels))), sampling.weight
    if sampling.design_based:
        assert weights is not None
        weights = weights * (sizes / np.bincount(of_row, weights))[of_row]
        if split := listing(repr(labels[number]) for number in sampling.groups_across_psus(of_row)):
            raise DataError(
                f"Each cluster must lie within one stratum and PSU, but in {name!r} these do not: {split}. "
                "Give clusters names that no other PSU uses, or remove `cluster`."
            )
    if settings.cluster_weights is not None:
        given = read_sampling(data.loc[used, [settings.cluster_weights]], weights=settings.cluster_weights).weights
        assert given is not None
        if (split := _varying(clusters, given)) or not given.all():
            fault = f"varies within {split}" if split else "is zero for some clusters"
            raise DataError(f"Column {settings.cluster_weights!r} {fault}. Give each cluster one positive weight.")
        given = given[clusters.first_rows()]
        clusters = replace(clusters, weights=given * sizes.sum() / (given @ sizes))
    return clusters, weights


def _varying(clusters: Clusters, values: Floats) -> str:
    differs = values != values[clusters.first_rows()][clusters.of_row]
    return listing(repr(clusters.labels[number]) for number in np.unique(clusters.of_row[differs]))
