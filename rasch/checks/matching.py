"""The rest of a test as a measure of the trait, and how groups with the same trait differ in what they choose.

Persons with equal rest scores do not have equal traits: by regression to the mean, those of the abler group are abler.
So the difference in an option's share, Δy, is adjusted by the slope b of that share on the true rest, as in regression
with errors in variables (Fuller 1987). With x the rest, e its error variance, and x and y centred within each group,

    difference = Δy - b Δx,    b = Σ w x y / Σ w (x² - e).

The weights w add up to 1 in each group. An option's curve bends, and b must be its slope midway between the two.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rasch.common.arrays import Flags, Floats, Ints, ratio
from rasch.common.choices import Choices
from rasch.common.sampling import Sampling


@dataclass(frozen=True, eq=False)
class Performance:
    """Each person's scores, less the easiness of their items."""

    scores: NDArray[np.int8]
    """Items by rows, with -1 for none."""
    easiness: Floats
    n_scores: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, scores: NDArray[np.int8], weight: Floats) -> "Performance":
        """Easiness is fitted by least squares as score = person + item, since a booklet may go to abler persons."""
        n_scores = (scores >= 0).sum(axis=0).astype(float)
        normal, totals = np.zeros((len(scores), len(scores))), np.zeros(len(scores))
        for start in range(0, len(weight), 10_000):
            rows = slice(start, start + 10_000)
            given, values = 1.0 * (scores[:, rows] >= 0), 1.0 * scores[:, rows].clip(0)
            each = 1 / np.maximum(n_scores[rows], 1)
            normal += np.diag(given @ weight[rows]) - (given * weight[rows] * each) @ given.T
            totals += (values - given * values.sum(axis=0) * each) @ weight[rows]
        easiness = np.linalg.lstsq(normal, totals, rcond=1e-10)[0].astype(float)
        sums, squares = np.zeros((2, len(weight)))
        for item, easy in zip(scores, easiness, strict=True):
            residuals = np.where(item >= 0, item - easy, 0)
            sums += residuals
            squares += residuals**2
        return cls(scores, easiness, n_scores, sums, squares)

    def rest(self, item: int, rows: Ints) -> tuple[Floats, Floats]:
        """The mean over the other items, and its error variance. They take one other item and two, or are NaN."""
        given = self.scores[item, rows] >= 0
        own, n = np.where(given, self.scores[item, rows] - self.easiness[item], 0), self.n_scores[rows] - given
        mean = ratio(self.sums[rows] - own, n)
        return mean, ratio(self.squares[rows] - own**2 - n * mean**2, n * (n - 1))


def option_differences(
    items: Mapping[str, Choices], scores: NDArray[np.int8], focal: Ints, reference: Ints, sampling: Sampling
) -> Iterator[tuple[str, str, int, int, float, float, float]]:
    """By item and option: the persons in each of two groups, and the difference with its standard error and p-value.

    `scores` is items by rows, with the keyed `items` first. Only the items that both groups were given match them.
    """
    rows = np.concatenate([focal, reference])
    is_focal, scores = np.arange(len(rows)) < len(focal), scores[:, rows]
    weight = np.ones(len(rows)) if sampling.weight is None else sampling.weight[rows]
    scores[(scores[:, is_focal] < 0).all(axis=1) | (scores[:, ~is_focal] < 0).all(axis=1)] = -1
    performance = Performance.of(scores, weight)
    for position, (name, item) in enumerate(items.items()):
        rest, error = performance.rest(position, np.arange(len(rows)))
        used = (item.chosen[rows] >= 0) & np.isfinite(error)
        if not ((used & is_focal).any() and (used & ~is_focal).any()):
            continue
        sides = [sampling.select(rows[used & side]) for side in (is_focal, ~is_focal)]
        chose = np.eye(len(item.names))[item.chosen[rows[used]]]
        estimates, se = _matched(chose, rest[used], error[used], is_focal[used], rows[used], sampling, weight[used])
        if any(side.in_one_psu() for side in sides):
            se[:] = np.nan
        with_fewer_psus = min(sides, key=lambda side: side.df) if sampling.design_based else sampling
        p_values = with_fewer_psus.p_values(ratio(estimates, se))
        for k, option in enumerate(item.names):
            yield name, option, sides[0].n_persons, sides[1].n_persons, estimates[k], se[k], p_values[k]


def _matched(
    chose: Floats, rest: Floats, error: Floats, focal: Flags, rows: Ints, sampling: Sampling, weight: Floats
) -> tuple[Floats, Floats]:
    """For each option, the focal group's share less the other's at the same trait, and its standard error.

    `chose` is rows by options. `rows` gives the places of these rows in `sampling`, and `weight` their weights.
    """
    sides = np.array([~focal, focal]) * weight
    sizes, side = sides.sum(axis=1), focal.astype(int)
    shares, means = sides @ chose / sizes[:, None], sides @ rest / sizes
    y, x, gap = chose - shares[side], rest - means[side], means[1] - means[0]
    true_squares, in_mean = x**2 - error, 1 / sizes[side]
    if not (spread := (weight * in_mean) @ true_squares) > 0:  # the rest is all error, and matches nobody
        return np.full(chose.shape[1], np.nan), np.full(chose.shape[1], np.nan)
    slopes = (weight * in_mean * x) @ y / spread
    residuals, in_gap = y - np.outer(x, slopes), np.where(focal, in_mean, -in_mean)
    in_slopes = x[:, None] * y - np.outer(true_squares, slopes)
    in_slopes -= (sides @ in_slopes / sizes[:, None])[side]
    influence = residuals * in_gap[:, None] - in_slopes * in_mean[:, None] * gap / spread
    variances = np.diag(sampling.covariance([(rows, influence)])) if sampling.design_based else weight @ influence**2
    # A small group in which nobody chose an option shows no variance. Equal shares would give it the pooled one.
    squared_weights = weight if sampling.weights is None else weight * sampling.weights[rows]
    pooled = weight @ residuals**2 / weight.sum() * (squared_weights @ in_gap**2)
    return shares[1] - shares[0] - slopes * gap, np.sqrt(np.maximum(variances, pooled))
