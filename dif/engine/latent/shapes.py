"""The trait's distribution: a normal one with longer or shorter tails, and perhaps a floor or a ceiling.

A variable t has a density in proportion to

    exp(f(t)) + gamma[0]^2 h(-t) + gamma[1]^2 h(t),    f(t) = -t^2 / 2 + eta[0] B(-t) + eta[1] B(t).

B(t) is near 0 up to a knot, and then grows like half the squared distance from it. So beyond its knot, each tail of f
has the curvature 1 - eta. With eta = 0.9 (1 - exp(-beta)), a large beta makes the tail almost exponential, and a
negative one cuts it short. h is a narrow normal hump far out, for persons with none of the trait or with all of it.
Each parameter moves one feature one way. In families where polynomials bend the density, humps come and go, and the
likelihood has several peaks.

The trait is mu + sigma z, where z = (t - m) / s is t standardised by its own mean and standard deviation. So mu and
sigma keep their meaning. Saved calibrations hold the shapes, beta and gamma, so this family must not change.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from rasch.common.arrays import Floats, Ints

SHAPE_NAMES = ("lower tail", "upper tail", "floor", "ceiling")
TAILS, HUMPS = slice(0, 2), slice(2, 4)
# Where B starts to grow, over what distance it turns the corner, and the largest eta, which below 1 keeps the tails
# finite. With the humps' place and width, these define the family: saved shapes rest on them.
_KNOT, _CORNER, FLATTEST = 0.6, 1.0, 0.9
HUMP_MEAN, HUMP_SD = 4.5, 0.75
# Positions among the derivatives of an integral, of which the first is the integral itself.
_PLAIN, _BY_SHAPES, _BY_TAILS, _BY_HUMPS = 0, slice(1, None), [1, 2], [3, 4]
SIDES = np.array([-1.0, 1.0])
# The values of t over which the moments of exp(f) are summed, and their spacing, which widens in the tails.
_X, _STEP = np.linspace(-3.2, 3.2, 97, retstep=True)
_T, _SPACING = 2 * np.sinh(_X), 2 * np.cosh(_X) * _STEP
# The density is taken as zero where its log is below this: 6.2 standard deviations out, for a normal trait.
_NEGLIGIBLE = -19.0
# A tail that is cut short has the curvature 1 - eta only far out. Where persons lie, it has about this share of it.
_TAIL_CURVATURE = 0.7
# Trial steps may ask for any shape. No maximum lies near these.
_BETA_RANGE = (-8.0, 30.0)


def n_shape_slots(numbers: Ints) -> int:
    """For a model that has the shapes with these positions in `SHAPE_NAMES`."""
    return 0 if not len(numbers) else TAILS.stop if numbers.max() < TAILS.stop else HUMPS.stop


def ramps(t: Floats) -> tuple[Floats, Floats, Floats]:
    """For each side: the distance y beyond the knot, a smooth |y|, and B, the half square of a smooth max(y, 0)."""
    y = SIDES.reshape(2, *[1] * t.ndim) * t - _KNOT
    distance = np.sqrt(y * y + _CORNER**2)
    return y, distance, np.square(y + distance) / 8


@cache
def _moment_terms() -> tuple[Floats, Floats]:
    """At the values _T: each side's B, and the products of two of 1 and those with each of 1, t and t^2."""
    basis = ramps(_T)[2]
    factors = np.vstack([np.ones(len(_T)), basis])
    products = _T ** np.arange(3)[:, None, None, None] * factors[:, None] * factors * _SPACING
    return basis, products.reshape(-1, len(_T))


def _integrals(f: Floats, rates: Floats, humps: Floats) -> Floats:
    """(power, 1 + shape, 1 + shape, distribution): the integrals of 1, t and t^2, and their derivatives in the shapes.

    Position 0 stands for no derivative. `rates` are those of eta in beta, whose own derivatives are minus themselves.
    """
    size, factors = 1 + len(SHAPE_NAMES), np.vstack([np.ones(f.shape[1]), rates])
    sums, body = np.zeros((3, size, size, f.shape[1])), slice(len(factors))
    of_body = (_moment_terms()[1] @ np.exp(np.maximum(f, -200))).reshape(sums[:, body, body].shape)
    sums[:, body, body] = of_body * factors * factors[:, None]
    sums[:, _BY_TAILS, _BY_TAILS] -= sums[:, _PLAIN, _BY_TAILS]
    of_humps = np.sqrt(2 * np.pi) * np.array([[1, 1], SIDES * HUMP_MEAN, [HUMP_MEAN**2 + HUMP_SD**2] * 2])[..., None]
    sums[:, _PLAIN, _PLAIN] += (of_humps * humps**2).sum(axis=1)
    sums[:, _PLAIN, _BY_HUMPS] = 2 * of_humps * humps
    sums[:, _BY_HUMPS, _BY_HUMPS] = 2 * of_humps
    return sums


@dataclass(frozen=True, eq=False)
class Smooth:
    """A function of the shapes, with its derivatives. The last axis runs over distributions."""

    value: Floats
    gradient: Floats
    hessian: Floats

    def __getitem__(self, which: Ints | slice) -> "Smooth":
        return Smooth(self.value[which], self.gradient[:, which], self.hessian[..., which])


def _standardisation(integrals: Floats) -> tuple[Smooth, Smooth, Smooth]:
    """The log of the density's integral, m and log s, by the rule for the derivatives of a ratio."""
    total = integrals[0, _PLAIN, _PLAIN]
    ratios = integrals / total
    moments, slopes, bends = ratios[:, _PLAIN, _PLAIN], ratios[:, _PLAIN, _BY_SHAPES], ratios[:, _BY_SHAPES, _BY_SHAPES]
    # The derivatives of the moments, by power. Those of the total are the zeroth power's.
    first = slopes - moments[:, None] * slopes[0]
    crossed = first[:, None] * slopes[0][:, None]
    second = bends - moments[:, None, None] * bends[0] - crossed - crossed.swapaxes(1, 2)
    mean, square = (Smooth(moments[power], first[power], second[power]) for power in (1, 2))
    variance = square.value - mean.value**2
    gradient = (square.gradient / 2 - mean.value * mean.gradient) / variance
    hessian = (square.hessian / 2 - mean.value * mean.hessian - mean.gradient * mean.gradient[:, None]) / variance
    return (
        Smooth(np.log(total), slopes[0], bends[0] - slopes[0] * slopes[0][:, None]),
        mean,
        Smooth(np.log(variance) / 2, gradient, hessian - 2 * gradient * gradient[:, None]),
    )


@lru_cache(maxsize=16)
def _shaped(values: bytes, size: tuple[int, int]) -> tuple[Floats, Floats, tuple[Smooth, Smooth, Smooth]]:
    """The rates of eta, f at the values _T, and the standardisation. Blocks and cluster nodes ask for the same."""
    shapes, kept = np.zeros((len(SHAPE_NAMES), size[1])), slice(size[0] + 1)
    shapes[: size[0]] = np.frombuffer(values).reshape(size)
    rates = FLATTEST * np.exp(-shapes[TAILS].clip(*_BETA_RANGE))
    f = _moment_terms()[0].T @ (FLATTEST - rates) - _T[:, None] ** 2 / 2
    return rates, f, _standardisation(_integrals(f, rates, shapes[HUMPS])[:, kept, kept])


class TraitDistribution:
    """One distribution for each of some cells. An array of length 1 along the cells' axis serves them all.

    `shapes` is (shape, distinct distribution): no rows for a normal trait, two for its tails, or all four. `shape_of`
    gives each cell's column.
    """

    def __init__(self, mean: Floats, sd: Floats, shapes: Floats, shape_of: Ints | slice = slice(None)) -> None:
        self.mean, self.sd, self.shapes, self._shape_of = mean, sd, shapes[:, shape_of], shape_of
        self.has_humps = len(shapes) == len(SHAPE_NAMES)
        rates, self._f, parts = _shaped(shapes.astype(np.float64).tobytes(), shapes.shape)
        self.normaliser, self.centre, self.log_scale = (part[shape_of] for part in parts)
        self.rates: Floats = rates[:, shape_of]
        self.scale = np.exp(self.log_scale.value)

    def limits(self) -> tuple[Floats, Floats]:
        """The values of the trait between which all but a negligible share of each distribution lies."""
        ends = np.empty((2, self._f.shape[1]))
        for number, f in enumerate(self._f.T):
            peak, least = int(f.argmax()), f.max() + _NEGLIGIBLE
            ends[:, number] = -np.interp(least, f[:peak], _T[:peak]), np.interp(least, f[:peak:-1], _T[:peak:-1])
        ends = ends[:, self._shape_of]
        if self.has_humps:  # one without weight is still covered in part, to show whether it should have some
            heights = np.log(np.maximum(self.shapes[HUMPS] ** 2, 1e-30)) - _NEGLIGIBLE
            ends = np.maximum(ends, HUMP_MEAN + HUMP_SD * np.sqrt(2 * np.maximum(heights, 2)))
        low, high = self.mean + self.sd * (SIDES[:, None] * ends - self.centre.value) / self.scale
        return low, high

    @property
    def hump_shares(self) -> Floats:
        """(side, cell): the shares of persons in the floor and in the ceiling."""
        shares: Floats = np.sqrt(2 * np.pi) * self.shapes[HUMPS] ** 2 / np.exp(self.normaliser.value)
        return shares

    @property
    def narrowest(self) -> Floats:
        """About the standard deviation of the narrowest feature of the density."""
        curvature = np.maximum(_TAIL_CURVATURE * self.rates.max(axis=0), 1)
        if self.has_humps:
            curvature = np.maximum(curvature, 1 / HUMP_SD**2)
        narrowest: Floats = self.sd / self.scale / np.sqrt(curvature)
        return narrowest
