"""Covariates, read from a DataFrame and checked."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.bounds import require_grouping, require_within
from rasch.common.columns import require_columns
from rasch.common.covariates import Variable, read_covariate
from rasch.common.errors import DataError, counted, listing
from rasch.common.spelling import level_name
from raschdif.heterogeneity import limits
from raschdif.privacy import is_small

MISSING, MEAN = "(missing)", "(mean)"
"""These stand in place of a level."""
MOST_VALUES = 7
"""A number with more values than this is shown in thirds."""
_ROWS_PER_VALUE = 10
"""With this many rows to each of its values, a covariate does not determine another column by chance."""


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    x: Floats
    """Each row's value, or the position of its level. NaN where it is missing."""
    levels: tuple[str, ...] | None = None
    values: tuple[Any, ...] = ()
    """What stands in the data for each level."""

    @classmethod
    def of(cls, variable: Variable) -> "Covariate":
        if (found := variable.levels) is None:
            return cls(variable.name, variable.values)
        return cls(variable.name, np.where(variable.missing, np.nan, variable.values), found.levels, found.values)

    def select(self, rows: Any) -> "Covariate":
        return replace(self, x=self.x[rows])

    def groups(self) -> tuple[list[str], Ints]:
        """Its levels, the values of a short scale or the thirds of a longer one, and each row's. Blanks come last."""
        x, missing = self.x, np.isnan(self.x)
        cuts = values = np.unique(x[~missing])
        if self.levels is not None:
            names = [self.levels[int(code)] for code in values]
        elif len(values) <= MOST_VALUES:
            names = number_labels(values)
        else:
            cuts = np.unique(np.minimum(np.quantile(x[~missing], [1 / 3, 2 / 3], method="inverted_cdf"), values[-2]))
            shown = number_labels(cuts)
            names = [f"up to {shown[0]}", *(f"{low} to {high}" for low, high in pairwise(shown)), f"above {shown[-1]}"]
        return [*names, MISSING], np.where(missing, len(names), np.searchsorted(cuts, x))

    def descriptors(self) -> Iterator[tuple[str, Floats]]:
        """What to average: a number itself, or an indicator of each level that is not rare; and of being missing."""
        missing = np.isnan(self.x)
        if self.levels is None:
            yield MEAN, self.x
        else:
            for code, level in enumerate(self.levels):
                if not is_small(np.count_nonzero(self.x == code)):
                    yield level, (self.x == code).astype(float)
        if missing.any():
            yield MISSING, missing.astype(float)


def shown_mean(values: Floats, weight: Floats) -> float:
    """The mean of a descriptor, unless too few persons have it."""
    known = ~np.isnan(values)
    return np.nan if is_small(known.sum()) else float(np.average(values[known], weights=weight[known]))


def number_labels(points: Floats) -> list[str]:
    """Whole numbers in full, and the others to as few digits, from four, as tell them apart."""
    for digits in range(4, 18):
        labels = [level_name(point if point % 1 == 0 else float(f"{point:.{digits}g}")) for point in points]
        if len(set(labels)) == len(labels):
            break
    return labels


def read_covariates(
    data: pd.DataFrame,
    names: Sequence[str],
    categorical: Collection[str],
    rows: Ints,
    roles: Mapping[str, str],
) -> tuple[Covariate, ...]:
    """The covariates in some rows. `roles` says what each of the columns is that cannot be a covariate."""
    require_within(len(names), limits.MAX_COVARIATES, "covariates", "Leave some out.")
    require_columns(data, [*names, *categorical])
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Named more than once among the covariates: {listing(repeated)}. Name each once.")
    for name, role in roles.items():
        if name in names:
            raise DataError(f"Column {name!r} is the {role}, so it cannot be a covariate too. Take it off the list.")
    covariates = tuple(Covariate.of(read_covariate(data, name, categorical, rows)) for name in names)
    n_columns = 0
    for covariate in covariates:
        observed = covariate.x[~np.isnan(covariate.x)]
        n_levels = 1 if covariate.levels is None else len(np.unique(observed))
        require_grouping(covariate.name, n_levels, len(observed), limits.MAX_LEVELS)
        n_columns += (n_levels if n_levels > 2 else 1) + (len(observed) < len(rows))
    remedy = "Leave out covariates, or combine their levels."
    require_within(n_columns, limits.MAX_COLUMNS, "numeric covariates and levels of categorical ones", remedy)
    require_within(n_columns * len(rows), limits.MAX_CELLS, "rows times covariates and levels", remedy)
    return covariates


def refuse_stand_in(covariate: Covariate, role: str, name: str, column: Floats, cluster: Ints) -> None:
    """Refuse the outcome or the treatment under another name, or a column that either was made from.

    Rows of one cluster that agree in both columns count once, since a cluster's rows are no separate evidence.
    """
    distinct = group_rows([cluster, covariate.x, column], len(column))[1]
    distinct = distinct[~np.isnan(covariate.x[distinct])]
    order = distinct[np.argsort(covariate.x[distinct], kind="stable")]
    target = column[order]
    # Rows off the commonest value are the evidence: a handful can line up with a covariate by chance.
    if len(target) == 0 or len(target) - np.unique(target, return_counts=True)[1].max() < _ROWS_PER_VALUE:
        return
    steps, new_value = np.diff(target), np.diff(covariate.x[order]) != 0
    if steps[~new_value].any():
        return
    monotone = (steps >= 0).all() or (steps <= 0).all()
    few_values = len(target) >= _ROWS_PER_VALUE * (new_value.sum() + 1)
    # A treatment that is constant within many values more likely shows clusters, which `hidden_clusters` asks about.
    if monotone or (few_values and role == "outcome"):
        raise DataError(
            f"Covariate {covariate.name!r} determines the {role} {name!r} in all "
            f"{counted(int((~np.isnan(covariate.x)).sum()), 'row')} that have it. Take it off the list: "
            "covariates are measured before the treatment, in both arms."
        )
