"""Covariates of the clusters: their columns, and how much of their effect on an item is not the trait's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif.between.joint import Joint
from dif.formula import Term, term_name
from dif.problem import Problem
from rasch.common.arrays import Flags, Floats
from rasch.common.errors import DataError
from rasch.common.significance import critical_values, holm, two_sided

LEAST_DF = 2
"""Clusters beyond an item's coefficients. With fewer, the likelihood puts no limit on its standard deviation."""


@dataclass(frozen=True, eq=False)
class ClusterColumns:
    terms: dict[str, Term]
    reference: dict[str, str]
    values: Floats
    """(cluster, column): a constant, and then uncorrelated columns with mean 0 and standard deviation 1 that span the
    terms. So the prior on their coefficients is the same whatever the covariates' units and origins."""
    to_terms: Floats
    """(term, column): from the coefficients of the values to those of the terms."""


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
    names, values = list(map(term_name, columns)), np.ones((len(of_cluster), 1 + len(columns)))
    units = np.ones(1 + len(columns))
    for number, column in enumerate(columns):
        raw = profiles.column(column)[of_cluster]
        units[number + 1] = raw.std()
        values[:, number + 1] = (raw - raw.mean()) / raw.std() if np.ptp(raw) else 0
        if np.linalg.matrix_rank(values[:, : number + 2], rtol=1e-8) < number + 2:
            raise DataError(
                f"The covariate {names[number]!r} is the same in every cluster, or follows from the others. Remove it."
            )
    triangle = np.linalg.qr(values / np.sqrt(len(values))).R
    rotation = np.linalg.inv(triangle) * np.sign(triangle.diagonal())
    terms_by_name = dict(zip(names, columns, strict=True))
    return ClusterColumns(terms_by_name, profiles.reference_levels, values @ rotation, (rotation / units[:, None])[1:])


def coefficients(
    joint: Joint, columns: ClusterColumns, items: list[str], slopes: Floats, factors: Floats, df: Floats, alpha: float
) -> pd.DataFrame:
    """Each term's effect on each item, beyond that on the trait. `factors` and `df` are by item."""
    rows: list[tuple[object, ...]] = []
    for name, reading in zip(columns.terms, columns.to_terms, strict=True):
        total, covariance = reading @ joint.coefficients, reading @ np.tensordot(reading, joint.covariance, 1)
        estimate, se, anchors = _linked(total, covariance, slopes, df, alpha)
        estimate, se = factors * estimate, factors * se
        p_values, margin = two_sided(estimate / se, df), critical_values(df) * se
        parts = (estimate, se, estimate - margin, estimate + margin, p_values, anchors)
        rows += zip(items, [name] * len(items), *parts, strict=True)
    table = pd.DataFrame(rows, columns=["item", "term", "estimate", "se", "lower", "upper", "p_value", "anchor"])
    table.insert(len(table.columns) - 1, "p_adjusted", holm(table["p_value"].to_numpy(dtype=float)))
    return table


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
        p_values = np.where(anchors, two_sided(estimate / se, df), 1)
        if p_values.min() * len(total) >= alpha or anchors.sum() - 1 <= len(total) / 2:
            return estimate, se, anchors
        anchors[p_values.argmin()] = False
