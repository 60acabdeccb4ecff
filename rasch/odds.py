"""Odds ratios between binary items, overall or within groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rasch import limits
from rasch.cml.sample import ConditionalSample, read_sample
from rasch.cml.sufficient import take_rows
from rasch.common.arrays import Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted
from rasch.common.grouping import Groups, distinct_names, read_groups
from rasch.common.results import Result
from rasch.common.sampling import DesignKeywords, SamplingColumns, takes_design

_COLUMNS = ("item", "other", "odds_ratio", "lower", "upper", "log_odds_ratio", "se", "p_value", "n_persons")
_SIGNS = np.array([1.0, -1.0, -1.0, 1.0])[:, None]  # of the cells 00, 01, 10 and 11 in the log odds ratio
_PAIRS_AT_ONCE = 32


@dataclass(frozen=True, eq=False, repr=False)
class OddsRatios(Result):
    """Odds ratios between pairs of binary items.

    Attributes
    ----------
    table
        One row for each group and pair of items that someone in it answered. `se` is that of the log odds ratio.
    by
        The grouping columns.
    weighted
        Whether the ratios and their intervals follow a sampling design.
    notes
        Who was left out, and which ratios are missing or infinite.
    """

    table: pd.DataFrame
    by: tuple[str, ...]
    weighted: bool
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return "Odds ratios between items, with 95% intervals", [self.table]


@takes_design
def odds_ratios(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    by: str | Iterable[str] | None = None,
    missing: str = "keep",
    **design: Unpack[DesignKeywords],
) -> OddsRatios:
    """The odds ratio of each pair of 0/1 items in each combination of the `by` columns, or in the whole sample.

    `missing`, `counts`, `weights`, `strata`, `psu`, `blank_psu`, `person`, `replicates`, `replicate_method` and `fay`
    are as in `fit`.
    """
    sample = read_sample(data, items, "rasch", None, missing, SamplingColumns(**design))
    if len(sample.items) < 2:
        raise DataError(f"An odds ratio needs two items, but only {sample.items[0]!r} was given.")
    columns = as_names(by)
    groups = read_groups(data, columns, sample.sampling.persons) if columns else Groups([()], [sample.rows])
    n_ratios = len(groups.rows) * len(sample.items) * (len(sample.items) - 1) // 2
    require_within(n_ratios, limits.MAX_ODDS_RATIOS, "odds ratios", "Use fewer items or groups.")
    names, parts = distinct_names(columns, _COLUMNS), []
    for levels, rows in zip(groups.levels, groups.rows, strict=True):
        group = sample.select(rows)
        parts.append(dict(zip(names, levels, strict=True)) | _ratios(group.select(group.usable(missing))))
    table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    if table.empty:
        raise DataError("Nobody answered two of the items. Check the items, the weights and the setting `missing`.")
    counts_of = {
        "No row is given for {} that nobody answered.": n_ratios - len(table),
        "An empty cell makes the odds ratio 0 or infinite for {}. The finite bound adds half a person to each cell, "
        "and there is no test.": np.isinf(table["log_odds_ratio"]).sum(),
        "There is no odds ratio for {} in which an item does not vary.": table["odds_ratio"].isna().sum(),
        "There is no interval for {} whose sampling units do not vary.": (table["se"] == 0).sum(),
    }
    notes = [text.format(counted(count, "pair")) for text, count in counts_of.items() if count]
    if weighted := sample.sampling.design_based:
        notes.append("Odds ratios and intervals follow the sampling design. The numbers of persons are unweighted.")
    return OddsRatios(table, names, weighted, (*groups.notes, *notes))


def _ratios(sample: ConditionalSample) -> dict[str, Any]:
    first, second = np.triu_indices(len(sample.items), 1)
    cells = persons = _cell_totals(sample, sample.weight)[:, first, second]
    if sample.sampling.design_based:
        counts = sample.sampling.counts
        persons = _cell_totals(sample, np.ones(len(sample.rows)) if counts is None else counts)[:, first, second]
    answered = persons.any(axis=0)
    first, second, cells, persons = first[answered], second[answered], cells[:, answered], persons[:, answered]
    full = cells.all(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = (_SIGNS * np.log(cells)).sum(axis=0)
    padded = cells + 0.5 * ~full
    centre, se = (_SIGNS * np.log(padded)).sum(axis=0), np.sqrt((1 / padded).sum(axis=0))
    if sample.sampling.design_based:
        se[full] = _design_errors(sample, first[full], second[full], cells[:, full])
    spread = np.where(se > 0, se, np.nan)
    margin = sample.sampling.critical_value() * spread
    lower, upper = np.minimum(centre - margin, estimate), np.maximum(centre + margin, estimate)
    names, p_value = pd.Index(sample.items), np.where(full, sample.sampling.p_values(centre / spread), np.nan)
    values = (names[first], names[second], np.exp(estimate), np.exp(lower), np.exp(upper), estimate)
    n_persons = persons.sum(axis=0).astype(np.int64)
    return dict(zip(_COLUMNS, (*values, np.where(full, se, np.nan), p_value, n_persons), strict=True))


def _cell_totals(sample: ConditionalSample, weight: Floats) -> Floats:
    """By cell of the two-by-two table, item and item."""
    n_items = len(sample.items)
    totals = np.zeros((2 * n_items, 2 * n_items))
    for rows in sample.chunks(np.arange(len(weight))):
        scores = take_rows(sample.scores, rows)
        indicators = np.hstack([scores == 0, scores == 1]).astype(np.float64)
        totals += (indicators.T * weight[rows]) @ indicators
    return totals.reshape(2, n_items, 2, n_items).transpose(0, 2, 1, 3).reshape(4, n_items, n_items)


def _design_errors(sample: ConditionalSample, first: Ints, second: Ints, cells: Floats) -> Floats:
    """By linearisation: a person moves the log odds ratio by plus or minus one over their cell's total."""
    influence = np.vstack([_SIGNS / cells, np.zeros(len(first))])
    variances = np.empty(len(first))
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        pairs = np.arange(start, min(start + _PAIRS_AT_ONCE, len(first)))
        left, right = sample.scores[:, first[pairs]], sample.scores[:, second[pairs]]
        cell = np.where((left | right) < 0, 4, 2 * left + right)
        rows = np.flatnonzero(cell.min(axis=1) < 4)
        variances[pairs] = np.diag(sample.sampling.covariance([(rows, influence[cell[rows], pairs])]))
    return np.sqrt(np.where(variances > 1e-20, variances, 0))
