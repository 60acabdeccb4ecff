"""The posterior of one group's gap from the others, when nobody knows which items have DIF.

Item j's difference in easiness, in logits, is

    x[j] = slope[j] (gap + wording[j] agreeing + z[j] centre) + unit (small[j] + z[j] large[j]) + error[j]

with small ~ N(0, tau^2), z ~ Bernoulli(share) and large ~ N(0, spread^2). `unit` is a typical slope, so all the rest is
in standard deviations of the trait. Every item has a little DIF, and a minority, which may lean one way, has much.
The posterior is a sum over a grid of the gap, the centre and the `Habits`. docs/methods/screening.md has the reasons.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rasch.common.arrays import Flags, Floats

# Each value with its prior chance. benchmarks/validation has the error rates that follow from them.
_TAUS = {0.0: 0.30, 0.04: 0.20, 0.08: 0.18, 0.14: 0.16, 0.22: 0.11, 0.35: 0.05}
_SHARES = {0.0: 0.30, 0.1: 0.25, 0.25: 0.25, 0.4: 0.20}
_SPREADS = {0.1: 0.35, 0.25: 0.35, 0.6: 0.30}
_CENTRE_SD = 0.6
_AGREEING_SDS = (0.03, 0.3)  # equally likely: next to none, or as much as between races and modes in the ANES
_WILD = 1e-7  # the density of DIF that no habit explains. An item that far out is ignored.

N_QUANTILES = 200
_LEVELS = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
_N_CENTRES = 16
_NODE_WIDTHS = np.array([0.0, 0.05, 0.2, 0.7])  # around each item's own gap, besides its sampling error
# A second peak makes a camp if it holds this share of the posterior, and the density between falls to half its height.
_CAMP_SHARE, _VALLEY = 0.25, 0.5


@dataclass(frozen=True, eq=False)
class Habits:
    """The ways in which a group's DIF may be distributed, by tau and by kind of minority."""

    taus: Floats
    shares: Floats
    spreads: Floats
    chances: Floats
    """(tau, kind of minority)"""

    @classmethod
    def usual(cls) -> "Habits":
        kinds = [(s, spread, _SHARES[s] * _SPREADS[spread]) for s, spread in product(_SHARES, _SPREADS) if s]
        shares, spreads, chances = np.array([(0.0, 1.0, _SHARES[0.0]), *kinds]).T
        return cls(np.array(list(_TAUS)), shares, spreads, np.outer(list(_TAUS.values()), chances))

    @classmethod
    def of_anchors(cls, n_anchors: int) -> "Habits":
        """Items that the user vouches for have no large DIF, and a single one defines the trait."""
        taus = _TAUS if n_anchors > 1 else {0.0: 1.0}
        return cls(np.array(list(taus)), np.zeros(1), np.ones(1), np.array(list(taus.values()))[:, None])


@dataclass(frozen=True, eq=False)
class ItemDifferences:
    """A group's easiness less the other groups', item by item."""

    values: Floats
    variances: Floats
    """Of their errors, apart from the error that all the items share."""
    slopes: Floats
    in_plain: Floats
    """What the gap in plain scores gains from a logit of each."""
    opposed: Flags
    """All false unless agreeing is allowed for."""
    counted: Flags
    """The items that may carry the link."""


@dataclass(frozen=True, eq=False)
class Quantiles:
    """A distribution, as its mean and the quantiles of the departures from it."""

    mean: float
    variance: float
    quantiles: Floats

    @classmethod
    def of(cls, values: Floats, chances: Floats) -> "Quantiles":
        values, which = np.unique(values.round(9), return_inverse=True)
        chances = np.bincount(which.ravel(), chances.ravel()) / chances.sum()
        mean = float(chances @ values)
        quantiles = np.interp(_LEVELS, chances.cumsum() - chances / 2, values - mean)
        return cls(mean, float(chances @ (values - mean) ** 2), quantiles)


@dataclass(frozen=True, eq=False)
class GapPosterior:
    gap: Quantiles
    without_dif: Quantiles
    """The gap that these persons' plain scores would show if no item had DIF: the gap, plus their mean error."""
    agreeing: float
    habits: Floats
    """The likelihood of each, up to a factor."""
    dif_variances: Floats
    """How far each item is expected to stray from the gap by DIF, in squared logits."""
    camps: Flags | None
    """(camp, item): where there are two peaks, the items that each takes to be free of large DIF."""


def posterior(found: ItemDifferences, habits: Habits, tolerance: float) -> GapPosterior:
    """Items of the two wordings each have a place of their own: the gap plus and minus the agreeing."""
    unit = float(np.sqrt(np.mean(found.slopes[found.counted] ** 2)))
    sides = [_Wording(found, chosen, habits, unit) for chosen in (~found.opposed, found.opposed) if chosen.any()]
    # Arrays are (habit, place of the first wording, place of the second). With one wording, the last has length 1.
    likelihood, errors, variances = (part[:, :, None] for part in sides[0].on_grid)
    gaps, agreeing = sides[0].places[:, None], np.zeros((1, 1))
    if len(sides) == 2:
        other, its_errors, its_variances = (part[:, None] for part in sides[1].on_grid)
        gaps, agreeing = (gaps + sides[1].places) / 2, (gaps - sides[1].places) / 2
        likelihood = likelihood * other * sum(_normal(agreeing, sd**2) for sd in _AGREEING_SDS)
        errors, variances = errors + its_errors, variances + its_variances
    chances = likelihood * habits.chances.reshape(-1, 1, 1)
    chances /= chances.sum()

    def of_items(weights: Floats, tables: list[Floats]) -> Floats:
        """The sums, with these weights, of each wording's (item, habit, place) table."""
        sums = np.empty(len(found.values))
        for axis, side, table in zip((2, 1), sides, tables, strict=False):
            sums[side.items] = np.tensordot(table, weights.sum(axis=axis).astype(np.float32))
        return sums

    gap, camps = Quantiles.of(gaps, chances.sum(axis=0)), None
    if (valley := _valley(gap, tolerance)) is not None:
        peaks = chances * (gaps < valley), chances * (gaps >= valley)
        camps = np.array([of_items(peak / peak.sum(), [side.clean for side in sides]) > 0.5 for peak in peaks])
    return GapPosterior(
        gap=gap,
        without_dif=_normal_mixture(gaps + errors, variances, chances),
        agreeing=float((chances * agreeing).sum()),
        habits=likelihood.sum(axis=(1, 2)).reshape(habits.chances.shape),
        dif_variances=of_items(chances, [side.strays for side in sides]),
        camps=camps,
    )


class _Wording:
    """The items that are worded one way, given each habit and each place at which their clean ones might lie."""

    def __init__(self, found: ItemDifferences, items: Flags, habits: Habits, unit: float) -> None:
        self.items, self._habits, self._unit = items, habits, unit
        self._values, self._variances, self._slopes, self._in_plain = (
            part[items, None, None] for part in (found.values, found.variances, found.slopes, found.in_plain)
        )
        self._counted = found.counted[items, None, None]
        # The posterior narrows with the root of the number of items, and so must the nodes' spacing.
        self.places, self._centres = self._nodes(32 + int(3 * np.sqrt(items.sum()))), self._nodes(_N_CENTRES)
        self._of_centres = _normal(self._centres - self.places[:, None], _CENTRE_SD**2) * np.gradient(self._centres)
        self._of_centres = (self._of_centres + 1e-300) / (self._of_centres + 1e-300).sum(axis=1, keepdims=True)
        log_likelihood, errors, variances, self.clean, self.strays = (
            np.concatenate(parts, axis=-2) for parts in zip(*map(self._given_tau, habits.taus), strict=True)
        )
        likelihood = (np.exp(log_likelihood - log_likelihood.max()) + 1e-100) * np.gradient(self.places)
        self.on_grid = likelihood, errors, variances
        """By habit and place. The last two are the mean and variance of the items' errors, as plain scores sum them."""

    def _nodes(self, n_nodes: int) -> Floats:
        """Quantiles of a sum of boxes around each item's own gap, so that they are close where the items agree."""
        counted = self._counted[:, 0, 0]
        values, variances, slopes = (part[counted, 0] for part in (self._values, self._variances, self._slopes))
        squares = slopes**2 + 1e-6
        middles, reach = values * slopes / squares, 2.5 * np.sqrt(variances / squares + _NODE_WIDTHS**2)
        heights = np.minimum(squares / self._unit**2, 1) ** 2 / reach
        edges = np.ravel([middles - reach, middles + reach])
        order = np.argsort(edges)
        masses = np.maximum(np.ravel([heights, -heights])[order].cumsum()[:-1], 0) * np.diff(edges[order])
        below = np.append(0, masses.cumsum()) / masses.sum()
        return np.interp((np.arange(n_nodes) + 0.5) / n_nodes, below, edges[order])

    def _given_tau(self, tau: float) -> tuple[NDArray[Any], ...]:
        """Arrays are (item, kind of minority, place, centre), less the axes that they do not depend on."""
        share, v = self._habits.shares[:, None], self._variances
        clean = _Component(self._values - self._slopes * self.places, v + (self._unit * tau) ** 2)
        large = _Component(
            self._values - self._slopes * self._centres,
            clean.variances + (self._unit * self._habits.spreads[:, None]) ** 2,
        )
        of_clean, of_large = _single((1 - share) * clean.density * self._counted), share * large.density * self._counted
        densities = (of_clean + np.float32(_WILD))[..., None] + _single(of_large)[:, :, None]
        log_terms = np.log(densities).sum(axis=0, dtype=np.float64)
        peak = log_terms.max(axis=2)
        terms = np.exp(log_terms - peak[..., None]) * self._of_centres
        total = terms.sum(axis=2) + 1e-300

        # Over the centres: each item's chance of being clean, and the derivatives of its log density in its value.
        ratios = np.divide(_single(terms / total[..., None]), densities, out=densities)
        sums = ratios @ _single(np.stack([np.ones_like(of_large), of_large * large.rate, of_large * large.bend], -1))
        is_clean = of_clean * sums[..., 0]
        rate, bend = is_clean * _single(clean.rate) + sums[..., 1], is_clean * _single(clean.bend) + sums[..., 2]
        # Tweedie's formulas give an error's posterior mean and variance from those.
        pull = (self._in_plain * v).ravel()
        errors = np.tensordot(pull, rate, 1)
        variances = pull @ self._in_plain.ravel() + np.tensordot(pull**2, bend - rate**2, 1)
        strays = np.float32((self._unit * tau) ** 2) + np.maximum(1 - is_clean, 0) * _single(clean.residuals**2)
        return peak + np.log(total), errors, np.maximum(variances, 0), is_clean, strays


class _Component:
    """A normal density f of some residuals, with -f' / f and f'' / f."""

    def __init__(self, residuals: Floats, variances: NDArray[Any]) -> None:
        self.residuals, self.variances, self.density = residuals, variances, _normal(residuals, variances)
        self.rate = residuals / variances
        self.bend = self.rate**2 - 1 / variances


def _normal(values: Floats, variance: Floats | float) -> Floats:
    # A floor keeps the arithmetic away from underflow, where it is slow.
    density: Floats = np.exp(-np.minimum(values**2 / variance / 2, 40)) / np.sqrt(variance)
    return density


def _single(values: Floats) -> NDArray[np.float32]:
    """The grid is large, and its logarithms take a quarter of the time in single precision."""
    return values.astype(np.float32)


def _normal_mixture(means: Floats, variances: Floats, chances: Floats) -> Quantiles:
    """Each normal distribution is three points with its first five moments."""
    kept = chances > 1e-4 * chances.max()
    points = means[kept] + np.sqrt(3 * variances[kept]) * np.array([[-1], [0], [1]])
    return Quantiles.of(points, chances[kept] * np.array([[1], [4], [1]]))


def _valley(gap: Quantiles, tolerance: float) -> float | None:
    """The lowest point between two peaks, if there are two. Peaks within the tolerance blur into one."""
    points = np.linspace(gap.quantiles[0], gap.quantiles[-1], 101)
    density = _normal(points[:, None] - gap.quantiles, (tolerance / 2) ** 2 + gap.variance / 100).sum(axis=1)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    low, high = np.quantile(gap.quantiles, [_CAMP_SHARE, 1 - _CAMP_SHARE])
    depth = np.where((low <= points) & (points <= high), density / peaks, 1)
    return gap.mean + float(points[depth.argmin()]) if depth.min() < _VALLEY else None
