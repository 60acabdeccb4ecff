"""The columns that describe a design, read and checked: clusters, blocks, chances of treatment and weights."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.columns import Categories, categories, numbers, require_columns, value_counts
from rasch.common.errors import DataError, counted, listing
from rasch.common.sampling import read_sampling
from raschdif.heterogeneity.data.assignment import renumbered
from raschdif.heterogeneity.data.columns import TrialColumns
from raschdif.heterogeneity.data.levels import named_level

_MOST_SURPRISE = 6.0
"""Standard errors by which the arms may depart from the stated chances before those are refused."""


def require_design_columns(data: pd.DataFrame, columns: TrialColumns) -> None:
    require_columns(data, columns.design_columns)
    if columns.treatment in columns.outcome_columns:
        raise DataError(
            f"Column {columns.treatment!r} is both the outcome and the treatment. Name two different columns."
        )
    for name, role in columns.roles.items():
        if name in columns.design_columns:
            raise DataError(
                f"Column {name!r} is the {role}, so it cannot also be the clusters, blocks, propensity or weights."
            )


def require_filled(data: pd.DataFrame, name: str, role: str, rows: Flags) -> None:
    if n_blank := int((categories(data, name).codes[rows] < 0).sum()):
        raise DataError(f"The {role} column {name!r} is blank in {counted(n_blank, 'row')}. Fill or drop them.")


def read_clusters(data: pd.DataFrame, cluster: str | None) -> Ints:
    """A code for each row's cluster. A row without one is its own."""
    alone = np.arange(len(data))
    if cluster is None:
        return alone
    codes = categories(data, cluster).codes
    return np.where(codes < 0, -1 - alone, codes)


def read_blocks(data: pd.DataFrame, names: Sequence[str]) -> Ints:
    """A code for each row's combination of the columns, or -1 if one of them is blank."""
    codes = [categories(data, name).codes for name in names]
    return np.where(np.min(codes, axis=0) < 0, -1, group_rows(codes, len(data))[0])


def read_weights(data: pd.DataFrame, weights: str | None, rows: Flags) -> Floats:
    """The sampling weights, which average 1. Only `rows` need one: the others get 1 in place of a blank or a zero."""
    weight = np.ones(len(data))
    if weights is not None and rows.any():
        rows = rows | (pd.to_numeric(data[weights], errors="coerce") > 0).to_numpy(bool, na_value=False)
        weight[rows] = read_sampling(data.loc[rows, [weights]], weights=weights).weights
    return weight


def read_chances(
    data: pd.DataFrame, columns: TrialColumns, arms: Categories, pair: tuple[int, int], rows: Flags, cluster: Ints
) -> Floats:
    """Each row's chance of the control arm, and beneath it that of the treated one. Only `rows` may not have NaN."""
    chances = np.array(_stated_chances(data, columns, arms, pair, rows))
    is_known = np.asarray(((chances > 0) & (chances < 1)).all(axis=0))
    known = is_known & np.isin(arms.codes, pair)
    # An arm with more blanks has fewer of the rows that can be checked.
    control, treated = (chances[k, known] * is_known[arms.codes == arm].mean() for k, arm in enumerate(pair))
    given_pair = treated / (control + treated)
    _refuse_implausible_chances(given_pair, arms.codes[known] == pair[1], cluster[known], columns.chance_columns)
    return np.where(is_known, chances, np.nan)


def _stated_chances(
    data: pd.DataFrame, columns: TrialColumns, arms: Categories, pair: tuple[int, int], rows: Flags
) -> tuple[Floats, Floats]:
    if isinstance(columns.propensity, Mapping):
        by_arm = {named_level(arms, arm, columns.treatment): name for arm, name in columns.propensity.items()}
        if absent := [repr(arms.levels[arm]) for arm in pair if arm not in by_arm]:
            raise DataError(f"propensity names no column for the arm {listing(absent)}. Give one for every arm.")
        control, treated = (_chances(data, by_arm[arm], rows) for arm in pair)
        return control, treated
    if len(arms.levels) > 2:
        example = dict.fromkeys(arms.levels[:2], "...")
        raise DataError(
            f"{columns.treatment!r} has {len(arms.levels)} arms, so propensity needs a column for each arm's chance, "
            f"as in {example}."
        )
    treated = _chances(data, columns.chance_columns[0], rows)
    return 1 - treated, treated


def _chances(data: pd.DataFrame, name: str, rows: Flags) -> Floats:
    chance = numbers(data, name)
    used = chance[rows]
    if n_blank := int(np.isnan(used).sum()):
        raise DataError(f"The propensity column {name!r} is blank in {counted(n_blank, 'row')}. Fill or drop them.")
    if len(impossible := used[(used <= 0) | (used >= 1)]):
        raise DataError(
            f"The propensity column {name!r} must hold chances above 0 and below 1, but has "
            f"{value_counts(impossible)}. Divide percentages by 100, and drop persons whose arm was certain."
        )
    return chance


def _refuse_implausible_chances(chance: Floats, treated: Flags, cluster: Ints, names: Sequence[str]) -> None:
    """Refuse chances that the arms belie, such as the chance of being a control, or of the arm that a row was given."""
    middle = np.median(chance)
    for rows in (chance < middle, chance == middle, chance > middle):
        if not rows.any():
            continue
        # The largest variance that clusters can give: that of assigning each one whole.
        variance = np.square(np.bincount(renumbered(cluster[rows]), np.sqrt(chance * (1 - chance))[rows])).sum()
        if abs(np.sum(treated[rows] - chance[rows])) > _MOST_SURPRISE * np.sqrt(variance):
            raise DataError(
                f"By {listing(map(repr, names))}, {chance[rows].mean():.0%} of {counted(rows.sum(), 'row')} should be "
                f"treated, but {treated[rows].mean():.0%} are. propensity must hold each row's chance of being "
                "treated, whichever arm it was given. If rows were dropped by arm, give `blocks` instead."
            )
