"""Signs, in the covariates, of clusters that were assigned whole and that the user did not declare."""

from collections.abc import Mapping

import numpy as np

from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.errors import DataError, listing
from raschdif.heterogeneity.data.assignment import Assignment

_CLUSTERS_LEVEL = 1e-7
"""A refusal must be all but certain, although the search tries many sets of covariates."""
_MOST_COMBINED = 6
_MOST_MIXING = 0.2
"""Of what chance would give. It is above 0 because two villages in different arms may have the same values."""


def refuse_hidden_clusters(covariates: Mapping[str, Floats], assignment: Assignment, treatment: str) -> None:
    """Stop where the persons who share the values of some covariates also share their arm.

    Covariates of the villages in a village-randomised trial do that. Taking its persons for independent would confirm
    false moderators. The search adds one covariate at a time: the one that most often puts two rows of the same arm
    together.
    """
    treated, chance = assignment.treated, assignment.chances
    names: list[str] = []
    cell: Ints = np.zeros(len(treated), np.int64)
    while len(names) < min(_MOST_COMBINED, len(covariates)):
        likeness, best = 0.0, None
        for name in (name for name in covariates if name not in names):
            finer = group_rows([cell, covariates[name]], len(cell))[0]
            if finer.max() == cell.max():
                continue
            # One row speaks for each declared cluster, or for each arm of it.
            rows = group_rows([finer, assignment.cluster, treated], len(cell))[1]
            if _one_armed_beyond_chance(finer[rows], treated[rows].astype(float), chance[rows]):
                raise DataError(_hidden_clusters_message([*names, name], treatment))
            if (correlation := _clear_correlation(finer[rows], treated[rows] - chance[rows])) > likeness:
                likeness, best = correlation, (name, finer)
        if best is None:
            return
        names.append(best[0])
        cell = best[1]


def _clear_correlation(cell: Ints, excess: Floats) -> float:
    """The correlation between the arms of two rows in one cell, or 0 unless it is well above chance."""
    size = np.bincount(cell)
    n_pairs = float(size @ (size - 1.0)) / 2
    if n_pairs == 0:
        return 0.0
    products = (np.square(np.bincount(cell, excess)).sum() - np.square(excess).sum()) / 2
    correlation = float(products / n_pairs / np.square(excess).mean())
    return correlation if correlation * np.sqrt(n_pairs) > 3 else 0.0


def _one_armed_beyond_chance(cell: Ints, treated: Floats, chance: Floats) -> bool:
    """Whether the rows of a cell are seldom in different arms, and assigning them singly would not give that."""
    shared = np.bincount(cell) > 1
    size, n_treated, n_expected = (np.bincount(cell, amount)[shared] for amount in (None, treated, chance))
    mixing = np.sum(n_treated * (size - n_treated) / (size - 1))
    if mixing >= _MOST_MIXING * np.sum(n_expected * (size - n_expected) / size):
        return False
    one_armed = (n_treated == 0) | (n_treated == size)
    log_chance = np.logaddexp(np.bincount(cell, np.log(chance)), np.bincount(cell, np.log1p(-chance)))[shared]
    # The likelihood ratio against "nine cells in ten have one arm" exceeds 1 / level with a chance below that level.
    log_alternative = np.logaddexp(np.log(0.9), np.log(0.1) + log_chance)
    log_ratio = np.where(one_armed, log_alternative - log_chance, np.log(0.1)).sum()
    return bool(log_ratio > -np.log(_CLUSTERS_LEVEL))


def _hidden_clusters_message(names: list[str], treatment: str) -> str:
    return (
        f"Persons with the same {listing(map(repr, names))} are nearly always in the same arm of {treatment!r}. "
        "If whole villages, schools or households were assigned, name their column as `cluster`. If persons were "
        "assigned singly with very unequal chances, give `blocks` or `propensity`. If a covariate was made from the "
        "treatment, take it off the list."
    )
