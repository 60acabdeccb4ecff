"""Covariates as centred columns, by a coding that other tables, such as a census, can follow too."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.bounds import require_grouping, require_within
from rasch.common.covariates import Variable, positions, read_covariate
from rasch.common.errors import DataError
from raschdif.endorsement.data.chances import centred_within
from raschdif.endorsement.limits import MAX_TERMS


@dataclass(frozen=True, eq=False)
class Covariates:
    """A category has a term for each level but the first, and a number has one."""

    columns: dict[str, Variable]
    terms: tuple[str, ...]
    centre: Floats
    scale: Floats
    """A term is (value - centre) / scale: the sd of a number, or the step of a column with two values."""
    matrix: Floats

    @property
    def is_number(self) -> Flags:
        """By term: whether it has more than two values."""
        return np.array([len(pd.unique(values)) > 2 for values in self.matrix.T], dtype=bool)

    def coded(self, table: pd.DataFrame) -> Floats:
        """The terms of another table's rows. They are NaN where it lacks the column, a value, or a known level."""
        parts = [np.empty((len(table), 0))]
        for name, surveyed in self.columns.items():
            source = table if name in table else pd.DataFrame({name: np.nan}, table.index)
            found = Variable.read_as(source, name, category=surveyed.levels is not None)
            if (own := found.levels) and (known := surveyed.levels):
                place = np.append(positions(own.levels, own.values, known.levels, known.values), -1)[own.codes]
                parts.append(np.where(place[:, None] < 0, np.nan, place[:, None] == np.arange(1, len(known.levels))))
            else:
                parts.append(found.values[:, None])
        return (np.hstack(parts) - self.centre) / self.scale


def read_covariates(
    data: pd.DataFrame, names: Sequence[str], categorical: Collection[str], weights: Floats | None = None
) -> Covariates:
    """Code columns that have no missing values. With weights, the terms average zero in the population."""
    columns: dict[str, Variable] = {}
    terms: list[tuple[str, Floats]] = []
    for name in names:
        if data[name].nunique() < 2:
            raise DataError(f"Covariate {name!r} has the same value in every row that is used. Leave it out.")
        variable = columns[name] = read_covariate(data, name, categorical)
        if (found := variable.levels) is None:
            terms.append((name, variable.values))
        else:
            require_grouping(name, len(found.levels), len(data), MAX_TERMS)
            terms += [(f"{name}[{level}]", 1.0 * (found.codes == k)) for k, level in enumerate(found.levels) if k]
        require_within(len(terms), MAX_TERMS, "covariate terms", "Combine some levels, or use fewer covariates.")
    raw = np.reshape([values for _, values in terms], (len(terms), len(data)))
    centre = np.array([np.average(values, weights=weights) for values in raw])
    scale = np.array([np.ptp(values) if len(pd.unique(values)) == 2 else values.std() for values in raw])
    matrix = np.ascontiguousarray((raw.T - centre) / scale)
    return Covariates(columns, tuple(term for term, _ in terms), centre, scale, matrix)


def first_redundant(matrix: Floats, groups: Ints) -> int | None:
    """The first column that the groups and the columns before it determine."""
    left = np.zeros(matrix.shape[1])
    within = centred_within(matrix, groups, np.ones(len(groups)))
    left[: min(matrix.shape)] = np.abs(np.diag(np.linalg.qr(within, mode="r")))
    return next(iter(np.flatnonzero(left < 1e-7 * np.sqrt(len(matrix))).tolist()), None)
