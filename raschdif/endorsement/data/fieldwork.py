"""How the respondents were drawn and assigned: their weights, and their clusters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.columns import categories
from rasch.common.errors import DataError, counted


@dataclass(frozen=True, eq=False)
class Fieldwork:
    """Arrays have an entry for each respondent. The clusters' labels are not kept, so they cannot reach a report."""

    weights_column: str | None
    weights: Floats
    """With a mean of 1. All 1 where no column was given."""
    cluster_column: str | None
    cluster: Ints
    """Numbered from 0. Where no column was given, each respondent is a cluster."""

    @property
    def n_clusters(self) -> int:
        return int(self.cluster.max()) + 1


@dataclass(frozen=True, eq=False)
class Asked:
    """Everyone who was asked, with those who answered nothing. Arrays have a row for each."""

    endorser: Ints
    """By policy: 0 for the control, 1 for the first actor, and so on; -1 where none is on record."""
    refused: Flags
    """By policy: whether there is an endorser and no answer."""
    unit: Ints
    region: Ints
    cluster: Ints
    weights: Floats
    covariates: Floats
    """The model's terms, with the mean where one is missing, and those of the chances."""


def read_clusters(data: pd.DataFrame, column: str | None, unit: Ints, notes: list[str]) -> Ints:
    """Each row's cluster. Clusters lie within units, unless every unit lies within a cluster."""
    if column is None:
        return np.arange(len(data))
    found = categories(data, column)
    if len(found.levels) < 2:
        raise DataError(
            f"Column {column!r} has one cluster, and intervals need several. Check that it is the right one."
        )
    nested, first_rows = group_rows([unit, found.codes], len(data))
    if len(first_rows) == unit.max() + 1:
        return found.codes
    if len(first_rows) > len(found.levels):
        notes.append(
            f"Some values of {column!r} occur in more than one unit, and were taken as a separate cluster in each. "
            f"That makes {counted(len(first_rows), 'cluster')}."
        )
    return nested


def likelihood_weights(weights: Floats, unit: Ints) -> Floats:
    """The weights, scaled within each unit to sum to its effective number of respondents (Kish's).

    A unit's precision, and so how far it is pooled, then follows its respondents and not the population they stand for.
    """
    squares = np.bincount(unit, weights**2)
    scaled: Floats = weights * (np.bincount(unit, weights) / np.where(squares > 0, squares, 1))[unit]
    return scaled
