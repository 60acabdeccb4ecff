"""Variances from replicate weights: the jackknife, balanced repeated replication (BRR) and the bootstrap.

With T a weighted total and T[r] the same under replicate r, the covariance is c (sum of (T[r] - T)(T[r] - T)'), where
the method gives the constant c. Methods apply this to the likelihood's gradient, so no model is fitted again.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rasch.common.arrays import Floats, Ints, group_rows, ratio, some_of
from rasch.common.errors import DataError
from rasch.common.sampling.totals import Parts, Rows, sums_present

METHODS = ("jk1", "jk2", "jkn", "brr", "bootstrap")
_TOLERANCE = 1.05  # in the standard errors, whose own sampling error is larger than that with up to 200 replicates
_DROPPED = -0.999  # the change of a weight that becomes zero
_PATTERNS_AT_A_TIME = 16_384
_ROWS_TO_INSPECT = 20_000


@dataclass(frozen=True, eq=False)
class Replicates:
    changes: NDArray[np.float32]
    """By pattern and replicate: sqrt(c) (replicate weight / weight - 1), in single precision to save memory.

    Rows whose weights change alike, as most of one PSU's do, share a pattern.
    """
    pattern: Ints
    """Each selected row's."""

    @property
    def independent_rows(self) -> bool:
        return False

    @property
    def n_root_rows(self) -> int:
        return int(self.changes.shape[1])

    def select(self, rows: Rows) -> "Replicates":
        return replace(self, pattern=self.pattern[rows])

    def same_as(self, other: object) -> bool:
        if not isinstance(other, Replicates):
            return False
        mine, theirs = (design.changes[some_of(design.pattern, _ROWS_TO_INSPECT)] for design in (self, other))
        return mine.shape == theirs.shape and np.allclose(mine, theirs, atol=1e-5)

    def df(self, counts: Floats | None) -> int:
        """The number of independent ways in which the replicates change the selected rows' weights."""
        present = np.flatnonzero(np.bincount(self.pattern))
        # With 30 patterns for each replicate, the chance of missing an average PSU is e⁻³⁰.
        changes = self.changes[some_of(present, 30 * self.n_root_rows)].astype(np.float64)
        squares = np.linalg.eigvalsh(changes.T @ changes)
        return min(int((squares > 1e-6 * squares[-1]).sum()), self.n_root_rows - 1)

    def groups_in_one_psu(self, group: Ints) -> Ints:
        """The groups whose weights all rise and fall together, apart from rounding."""
        return np.flatnonzero(self._spread(group) < 1e-5)

    def groups_across_psus(self, group: Ints) -> Ints:
        """Adjustments for nonresponse spread one PSU's changes a little, and two PSUs spread them by about 1/2."""
        return np.flatnonzero(self._spread(group) > 0.1)

    def of_groups(self, group: Ints, weight: Floats) -> "Replicates":
        """With one row for each group, whose weight changes as its total does."""
        means = self._sums(group, weight) / np.bincount(group, weight)[:, None]
        return Replicates(means.astype(np.float32), np.arange(len(means)))

    def covariance(self, parts: Parts, size: int, weights: Floats, counts: Floats | None) -> Floats:
        root = self.root(parts, size, weights, counts, self.n_root_rows)
        return root.T @ root

    def root(self, parts: Parts, size: int, weights: Floats, counts: Floats | None, most_rows: int) -> Floats:
        """A replicate's row is sqrt(c) (T[r] - T). Replicates never share a row."""
        weight = weights if counts is None else weights * counts
        root = np.zeros((self.n_root_rows, size))
        for rows, entries, vectors in parts:
            patterns, sums = sums_present(vectors, self.pattern[rows], weight[rows])
            for start in range(0, len(patterns), _PATTERNS_AT_A_TIME):
                chunk = slice(start, start + _PATTERNS_AT_A_TIME)
                root[:, entries] += self.changes[patterns[chunk]].astype(np.float64).T @ sums[chunk]
        return root

    def _sums(self, group: Ints, weight: Floats) -> Floats:
        """The weighted sums of the rows' changes, by group and replicate."""
        from scipy.sparse import csr_array

        sums: Floats = csr_array((weight, (group, self.pattern)), (group.max() + 1, len(self.changes))) @ self.changes
        return sums

    def _spread(self, group: Ints) -> Floats:
        """For each group, the variance of its rows' changes, summed over the replicates."""
        present = np.flatnonzero(np.bincount(self.pattern))
        selected = Replicates(self.changes[present], np.searchsorted(present, self.pattern))
        squares = np.einsum("ij,ij->i", selected.changes, selected.changes, dtype=np.float64)[selected.pattern]
        sizes, sums = np.bincount(group), selected._sums(group, np.ones(len(group)))
        with np.errstate(invalid="ignore"):
            spread: Floats = np.bincount(group, squares) / sizes - (sums**2).sum(axis=1) / sizes**2
        return spread


def from_ratios(ratios: NDArray[np.float32], used: Ints, method: str, fay: float | None) -> Replicates:
    """`ratios` holds each replicate weight over the row's weight. `used` are the rows with one."""
    inspected = ratios[some_of(used, _ROWS_TO_INSPECT)].astype(np.float64)
    # The weights may have been rescaled as a whole, which changes no estimate.
    level = float(inspected.mean())
    if abs(np.median(inspected.mean(axis=1)) - 1) < 1e-3:
        level = 1.0
    inspected = inspected / level - 1
    _require_centred(inspected)
    constant = _constant(inspected, method, fay)
    # Two rows have the same random combination of their ratios only if all the ratios are the same.
    mixture = np.random.default_rng(0).normal(size=ratios.shape[1])
    pattern, first = group_rows([np.einsum("ij,j->i", ratios, mixture)], len(ratios))
    changes = ratios[first]
    changes -= np.float32(level)
    changes *= np.asarray(np.sqrt(constant) / level, dtype=np.float32)
    return Replicates(changes, pattern)


def _require_centred(changes: Floats) -> None:
    """Under every method, a row's replicate weights average about its weight."""
    by_chance = changes.var(axis=1).mean() / changes.shape[1]
    # Adjustments for nonresponse may move the mean by a tenth, and a bootstrap's luck by three standard errors.
    if (changes.mean(axis=1) ** 2).mean() > 0.1**2 + 3**2 * by_chance:
        raise DataError(
            "The replicate weights do not belong to `weights`: a row's replicate weights should average about its "
            "weight, and these do not. Give the full-sample weight that came with them. If that weight was rescaled "
            "within groups, or the replicates are only multipliers, multiply the replicates to match it."
        )


class _Shown(NamedTuple):
    """What the weights show of the constant c. Under the right one, a PSU's squared changes sum to 1 / c, since the
    variance of a total that comes from that PSU alone is the total's square."""

    least: float
    likeliest: float
    most: float
    method: str
    """The settings that would suit them."""
    by_replicate: Floats | None = None
    """For a jackknife, each replicate's own constant."""


def _constant(changes: Floats, method: str, fay: float | None) -> float | Floats:
    """The constant c of the stated method, once the weights are seen to have it."""
    n = changes.shape[1]
    changes = changes[(changes**2).sum(axis=1) > 1e-9]
    if not len(changes):
        raise DataError("The replicate weights all equal the weights, so they give no standard errors. Check them.")
    # A jackknife drops a row from one replicate at most, and half-samples drop it from many or from none.
    n_dropped = (changes < _DROPPED).sum(axis=1)
    is_jackknife = 2 * (n_dropped == 1).sum() > max((n_dropped > 0).sum(), len(changes) / 2)
    shown = _of_jackknife(changes) if is_jackknife else _of_half_samples(changes)
    if method == "jkn" and shown.by_replicate is not None:
        return shown.by_replicate
    stated: float = {
        "jk2": 0.5 if shown.likeliest < 0.75 else 1.0,  # some surveys give both halves of each pair
        "brr": 1 / (n * (1 - (fay or 0)) ** 2),
        "bootstrap": 1 / ((n - 1) * (1 - (fay or 0)) ** 2),
    }.get(method, (n - 1) / n)
    if _is_within(stated, shown.least, shown.most):
        return stated
    given = f"replicate_method={method!r}" + ("" if fay is None else f" with fay={fay}")
    raise DataError(
        f"The replicate weights do not suit {given}, which would make the standard errors about "
        f"{np.sqrt(stated / shown.likeliest):.2g} times what they should be. They look like those of "
        f"replicate_method={shown.method}. Check the survey's documentation."
    )


def _is_within(constant: float, least: float, most: float) -> bool:
    return least / _TOLERANCE**2 < constant < most * _TOLERANCE**2


def _of_jackknife(changes: Floats) -> _Shown:
    """The rows that a replicate drops are one PSU. Products of two rows' changes leave out each row's adjustments."""
    n = changes.shape[1]
    dropped = (changes < _DROPPED).astype(np.float64)
    sizes, own = dropped.sum(axis=0), (changes**2).sum(axis=1) @ dropped
    between = ((dropped.T @ changes) ** 2).sum(axis=1) - own
    constants = np.where(sizes > 1, ratio(sizes * (sizes - 1), between), ratio(sizes, own))
    mean = float(np.nanmean(constants))
    if _is_within(0.5, mean, mean) or np.nanmin(constants) > (n - 0.5) / n:
        method = '"jk2"'
    else:
        method = '"jk1"' if _is_within((n - 1) / n, mean, mean) else '"jkn"'
    return _Shown(mean, mean, mean, method, np.nan_to_num(constants, nan=mean))


def _of_half_samples(changes: Floats) -> _Shown:
    """With Fay's factor k, the root mean square of a row's changes is 1 - k, and a little more after adjustments.

    Their mean size is not raised by adjustments, and is 1 - k under BRR but less under other methods. So 1 - k lies
    between the two. Weights of zero show that k is 0.
    """
    n = changes.shape[1]
    roots, sizes = np.sqrt((changes**2).mean(axis=1)), np.abs(changes).mean(axis=1)
    if np.mean(changes < _DROPPED) > 0.1:  # without Fay's factor, BRR drops a half and a bootstrap a quarter or more
        sizes = np.minimum(roots, 1.0)
    # A bootstrap's changes are random, so a row's mean square may fall short of the true one by two standard errors.
    highest = np.sqrt(roots**2 + 2 * (changes**2).std(axis=1) / np.sqrt(n))
    # The quartiles pass over rows of odd strata, such as those with three PSUs.
    smallest, largest = np.quantile(sizes, 0.25), np.quantile(highest, 0.75)
    size, root = np.median(sizes), np.median(roots)
    step = size if size > 0.85 * root else root  # their ratio is 1 under BRR, and 0.8 at most under the others
    fay = f"with fay={1 - step:.2g}" if step * _TOLERANCE < 1 else "without fay"
    return _Shown(1 / (n * largest**2), 1 / (n * step**2), 1 / (n * smallest**2), f'"brr" or "bootstrap" {fay}')
