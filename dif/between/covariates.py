"""Covariates of the clusters: their columns, and how much of their effect on an item is not the trait's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from dif.between.joint import Joint
from dif.formula import Term
from dif.problem import Problem
from rasch.common.arrays import Flags, Floats
from rasch.common.errors import DataError
from rasch.common.significance import holm

LEAST_DF = 2
"""Clusters beyond an item's coefficients. With fewer, the likelihood puts no limit on its standard deviation."""
COEFFICIENTS = ("item", "term", "estimate", "se", "lower", "upper", "p_value", "p_adjusted", "anchor")


@dataclass(frozen=True, eq=False)
class ClusterColumns:
    names: list[str]
    values: Floats
    """(cluster, column): a constant, and then the named columns with mean 0 and standard deviation 1."""
    units: Floats
    """The standard deviations that they had."""


def cluster_columns(problem: Problem, terms: tuple[Term, ...]) -> ClusterColumns:
    profiles, clusters = problem.profiles, problem.sample.clusters
    assert clusters is not None
    of_cluster = profiles.of_row[clusters.first_rows()]
    for name, variable in profiles.variables.items():
        if (variable.values[profiles.of_row] != variable.values[of_cluster][clusters.of_row]).any():
            raise DataError(
                f"Column {name!r} varies within clusters of {clusters.name!r}, and `covariates` describe whole "
                "clusters. Make a column of the clusters' means, or screen the persons by it."
            )
    columns = profiles.expand(terms, problem.sample.sampling.n_records)
    if len(of_cluster) < (needed := 1 + len(columns) + LEAST_DF):
        raise DataError(
            f"Column {clusters.name!r} has {len(of_cluster)} clusters, and this model needs at least {needed}. "
            + ("Use fewer `covariates`." if columns else "Compare so few with a screen.")
        )
    names, values = [":".join(map(str, column)) for column in columns], np.ones((len(of_cluster), 1 + len(columns)))
    units = np.empty(len(columns))
    for number, column in enumerate(columns):
        raw = profiles.column(column)[of_cluster]
        units[number] = raw.std()
        values[:, number + 1] = (raw - raw.mean()) / units[number] if np.ptp(raw) else 0
        if np.linalg.matrix_rank(values[:, : number + 2], rtol=1e-8) < number + 2:
            raise DataError(
                f"The covariate {names[number]!r} is the same in every cluster, or follows from the others. Remove it."
            )
    return ClusterColumns(names, values, units)


def coefficients(
    joint: Joint, columns: ClusterColumns, items: list[str], slopes: Floats, factors: Floats, df: Floats, alpha: float
) -> pd.DataFrame:
    """Each term's effect on each item, beyond that on the trait. `factors` and `df` are by item."""
    rows: list[tuple[object, ...]] = []
    for number, (name, unit) in enumerate(zip(columns.names, columns.units, strict=True), start=1):
        total, covariance = joint.coefficients[number] / unit, joint.covariance[number, :, number] / unit**2
        estimate, se, anchors = _linked(total, covariance, slopes, df, alpha)
        estimate, se = factors * estimate, factors * se
        p_values, margin = _p_values(estimate, se, df), stdtrit(df, 0.975) * se
        parts = (estimate, se, estimate - margin, estimate + margin, p_values, holm(p_values), anchors)
        rows += zip(items, [name] * len(items), *parts, strict=True)
    return pd.DataFrame(rows, columns=list(COEFFICIENTS))


def _p_values(estimate: Floats, se: Floats, df: Floats) -> Floats:
    return np.asarray(2 * stdtr(df, -np.abs(estimate / se)))


def _linked(
    total: Floats, covariance: Floats, slopes: Floats, df: Floats, alpha: float
) -> tuple[Floats, Floats, Flags]:
    """The anchors give the effect on the trait. The one that most stands out leaves them, while a majority remains."""
    anchors = np.ones(len(total), dtype=bool)
    while True:
        link = np.zeros(len(total))
        link[anchors] = np.linalg.solve(covariance[np.ix_(anchors, anchors)], slopes[anchors])
        contrasts = np.eye(len(total)) - np.outer(slopes, link / (link @ slopes))
        estimate, se = contrasts @ total, np.sqrt(((contrasts @ covariance) * contrasts).sum(axis=1))
        p_values = np.where(anchors, _p_values(estimate, se, df), 1)
        if p_values.min() * len(total) >= alpha or anchors.sum() - 1 <= len(total) / 2:
            return estimate, se, anchors
        anchors[p_values.argmin()] = False
