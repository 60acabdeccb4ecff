"""Wald tests that each item's parameters are the same in every group."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch import limits
from rasch.cml.existence import calibrate
from rasch.cml.sample import Calibration, ConditionalSample
from rasch.cml.shared import shared_by
from rasch.cml.support import Support
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import as_names
from rasch.common.errors import DataError, listing, require_items
from rasch.common.grouping import Groups
from rasch.common.majority import majority_size, rank_by_majority, with_agreeing
from rasch.common.significance import holm

_LEAST_TO_CHOOSE = 4  # of three items, some two always agree best


class _Test(NamedTuple):
    statistic: float = np.nan
    df: int = 0
    z: float = np.nan
    p_value: float = np.nan


def wald(fitted: Calibration, groups: Groups, anchors: str | Iterable[str] | None) -> pd.DataFrame:
    """Each group is fitted alone, and centred on the anchors."""
    sample = fitted.sample
    index = pd.Index(sample.items, name="item")
    named = None if anchors is None else as_names(anchors)
    require_items("anchors", named or (), sample.items)
    fits, names = _group_fits(sample, groups)
    estimated = np.array([fit.solution.support.estimated for fit in fits]).reshape(len(fits), len(index))
    shared = shared_by([fit.solution.support for fit in fits], sample)
    compared = Support(shared.categories.used & (estimated.sum(axis=0) > 1)[:, None])
    candidates = compared.estimated & shared.items
    if candidates.sum() < 2:
        note = "Not testable: it takes two groups that can be fitted, and two items finite in all."
        return pd.DataFrame([_Test()] * len(index), index=index).assign(p_holm=np.nan, note=note, anchor=False)

    comparison = _Comparison(sample, fits, compared, candidates)
    if named is None:
        anchored = comparison.majority()
    elif not (anchored := candidates & index.isin(named)).any():
        raise DataError(f"anchors must name an item that has an estimate in every group: {listing(index[candidates])}.")
    table = pd.DataFrame([comparison.test(item, anchored) for item in range(len(index))], index=index)
    notes = []
    for item, p_value in enumerate(table["p_value"]):
        present = {name for name, has_estimate in zip(names, estimated[:, item], strict=True) if has_estimate}
        sentences = ["Not testable."] if np.isnan(p_value) else []
        if absent := [level for (level,) in groups.levels if level not in present]:
            sentences.append(f"No finite estimate in {listing(absent)}.")
        elif np.isnan(p_value) and anchored[item] and anchored.sum() == 1:
            sentences.append("It is the only anchor.")
        notes.append(" ".join(sentences))
    return table.assign(p_holm=holm(table["p_value"].to_numpy()), note=notes, anchor=anchored)


class _Comparison:
    """The groups' thresholds, or under a rating scale their difficulties, between the categories that all use."""

    def __init__(
        self, sample: ConditionalSample, fits: Sequence[Calibration], compared: Support, candidates: Flags
    ) -> None:
        self._sample, self._candidates = sample, candidates
        items = np.flatnonzero(compared.estimated)
        whole_items = items, compared.lowest[items], compared.highest[items]
        self._item: Ints
        self._item, lower, upper = compared.steps() if sample.families is None else whole_items
        # Each quantity's share in its item's difficulty.
        self._share = (upper - lower) / (compared.highest - compared.lowest)[self._item]
        supports = [fit.solution.support for fit in fits]
        self._estimated = np.array([support.estimated for support in supports])
        self._sizes = np.array([fit.sample.sampling.n_records for fit in fits], dtype=np.float64)
        contrasts = [support.slopes(self._item, lower, upper) for support in supports]
        self._estimates = np.array([rows @ fit.solution.parameters for fit, rows in zip(fits, contrasts, strict=True)])
        self._covariance = _covariance(sample, fits, contrasts)

    def majority(self) -> Flags:
        """The tightest majority of the candidates, and every other that agrees with it."""
        n_candidates, items = int(self._candidates.sum()), np.arange(len(self._candidates))
        if n_candidates < _LEAST_TO_CHOOSE:
            return self._candidates
        eligible = self._candidates[self._item]
        values, item = self._estimates[:, eligible], self._item[eligible]
        ranking = rank_by_majority(values, np.outer(self._sizes, np.ones(len(item))), item, self._sample.items)
        tightest = np.isin(items, ranking[: majority_size(n_candidates)])
        return with_agreeing(
            tightest, self._candidates, lambda some: (self.test(k, tightest).p_value for k in items[some])
        )

    def test(self, item: int, anchors: Flags) -> _Test:
        groups, quantities = np.flatnonzero(self._estimated[:, item]), np.flatnonzero(self._item == item)
        if not len(quantities):
            return _Test()
        anchors_mean = self._share * anchors[self._item] / anchors.sum()
        centred = (quantities[:, None] == np.arange(len(self._item))) - anchors_mean
        blocks = centred @ self._covariance @ centred.T
        if blocks.ndim == 3:  # the groups are independent
            blocks = np.eye(len(blocks))[:, :, None, None] * blocks
        covariance = blocks[np.ix_(groups, groups)].swapaxes(1, 2).reshape(len(groups) * len(quantities), -1)
        return _equality(self._estimates[groups] @ centred.T, covariance, self._sample)


def _group_fits(sample: ConditionalSample, groups: Groups) -> tuple[list[Calibration], list[str]]:
    fits, names = [], []
    for (level,), rows in zip(groups.levels, groups.rows, strict=True):
        try:
            fits.append(calibrate(sample.select(rows)))
        except DataError:
            continue  # each item's note names the group
        names.append(level)
    return fits, names


def _covariance(sample: ConditionalSample, fits: Sequence[Calibration], contrasts: Sequence[Floats]) -> Floats:
    """Of the quantities that the contrasts give: a matrix for each group or, if groups share PSUs, for each two."""
    if sample.sampling.independent_rows:
        return np.array([rows @ fit.covariance @ rows.T for fit, rows in zip(fits, contrasts, strict=True)])

    size = len(contrasts[0])
    require_within(len(fits) * size, limits.MAX_DESIGN_RESIDUALS, "estimates to compare", "Use fewer groups.")
    blocks = []
    for g, (fit, rows) in enumerate(zip(fits, contrasts, strict=True)):
        positions = np.searchsorted(sample.rows, fit.sample.rows)
        influence = fit.solution.covariance @ rows.T * (fit.sample.weight.sum() / sample.weight[positions].sum())
        blocks.append(_influences(fit, positions, slice(g * size, (g + 1) * size), influence))
    joint = sample.sampling.covariance_of_parts(chain(*blocks), len(fits) * size)
    return np.ascontiguousarray(joint.reshape(len(fits), size, len(fits), size).swapaxes(1, 2))


def _influences(
    fit: Calibration, positions: Ints, entries: slice, influence: Floats
) -> Iterator[tuple[Ints, slice, Floats]]:
    return ((positions[rows], entries, gradients @ influence) for rows, gradients in fit.gradients(fit.informative))


def _equality(estimates: Floats, covariance: Floats, sample: ConditionalSample) -> _Test:
    """The test of equal rows of estimates. There is none if their differences have no full covariance."""
    from scipy.special import chdtrc, fdtrc

    n_groups, n_steps = estimates.shape
    contrast = np.kron(np.column_stack([np.ones(n_groups - 1), -np.eye(n_groups - 1)]), np.eye(n_steps))
    difference, spread = contrast @ estimates.ravel(), contrast @ covariance @ contrast.T
    df, sampling = len(difference), sample.sampling
    if np.linalg.matrix_rank(spread, tol=1e-14 + 1e-10 * spread.max(), hermitian=True) < df or (
        sampling.design_based and sampling.df < df
    ):
        return _Test()
    statistic = float(difference @ np.linalg.solve(spread, difference))
    z = float(difference.sum() / np.sqrt(spread.sum())) if n_groups == 2 else np.nan
    if not sampling.design_based:
        return _Test(statistic, df, z, float(chdtrc(df, statistic)))
    denominator = sampling.df - df + 1  # Hotelling's, as the covariance is estimated from that many units
    return _Test(statistic, df, z, float(fdtrc(df, denominator, statistic * denominator / (df * sampling.df))))
