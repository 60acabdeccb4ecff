"""The log density of a distribution from `shapes`, whose notation this follows, and its derivatives."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dif.engine.latent.shapes import FLATTEST, HUMP_MEAN, HUMP_SD, HUMPS, SIDES, TAILS, TraitDistribution, ramps
from rasch.common.arrays import Floats

# The trait's slots. The last two are lists, so that a pair of them picks a matrix's diagonal.
_MEAN, _SPREAD, _SHAPES = 0, 1, slice(2, None)
_TAILS, _HUMPS = (list(range(_SHAPES.start + part.start, _SHAPES.start + part.stop)) for part in (TAILS, HUMPS))


class Density:
    """A normal trait's log density at some nodes, and its derivatives in the trait's slots: mu and log sigma."""

    def __init__(self, trait: TraitDistribution, theta: Floats) -> None:
        self._trait = trait
        self._z = (theta - trait.mean) / trait.sd
        self._t = trait.centre.value + trait.scale * self._z
        self.log: Floats = self._kernel() + (trait.log_scale.value - trait.normaliser.value - np.log(trait.sd))

    def _kernel(self) -> Floats:
        """The log density in t, but for its constant."""
        return -(self._t**2) / 2

    @cached_property
    def _slope(self) -> Floats:
        """The kernel's derivative in t."""
        return -self._t

    def _bend(self) -> Floats:
        """Its second derivative in t."""
        return np.full_like(self._t, -1.0)

    @cached_property
    def _movement(self) -> tuple[Floats, Floats]:
        """(slot, cell) arrays p and q: at a fixed theta, t moves with each slot at the rate p + q z."""
        trait = self._trait
        p, q = np.zeros((2, _SHAPES.start + len(trait.shapes), self._z.shape[1]))
        p[_MEAN], q[_SPREAD] = -trait.scale / trait.sd, -trait.scale
        if len(trait.shapes):
            p[_SHAPES], q[_SHAPES] = trait.centre.gradient, trait.scale * trait.log_scale.gradient
        return p, q

    def _through_t(self, derivative: Floats) -> Floats:
        """(slot, node, cell): from a derivative in t to those in the slots."""
        p, q = self._movement
        derivatives: Floats = q[:, None] * self._z
        derivatives += p[:, None]
        derivatives *= derivative
        return derivatives

    def scores(self) -> Floats:
        """(slot, node, cell)"""
        scores = self._through_t(self._slope)
        scores[_SPREAD] -= 1
        return scores

    def hessian(self, expect: Callable[[Floats], Floats]) -> Floats:
        """(slot, slot, cell), summed over the nodes by `expect`, which takes (function, node, cell) arrays.

        Its weights must add up to zero, since the terms that are the same at all nodes are left out.
        """
        half = self._half_hessian(expect)
        hessian: Floats = half + half.transpose(1, 0, 2)
        return hessian

    def _half_hessian(self, expect: Callable[[Floats], Floats]) -> Floats:
        """With its transpose, this makes k'' t_r t_s + k' t_rs, for the kernel k and any two slots r and s."""
        trait, z, (p, q), second = self._trait, self._z, self._movement, self._bend()
        bend, bend_z, bend_zz, slope, slope_z = expect(
            np.stack([second, second * z, second * z * z, self._slope, self._slope * z])
        )
        half: Floats = (p * bend + q * bend_z) * p[:, None] / 2 + (p * bend_z + q * bend_zz) * q[:, None] / 2
        half[_MEAN, _SPREAD] -= slope * p[_MEAN]
        half[_SPREAD, _SPREAD] -= slope_z * q[_SPREAD] / 2
        if len(trait.shapes):
            log_scale = trait.log_scale
            half[_MEAN, _SHAPES] += slope * p[_MEAN] * log_scale.gradient
            half[_SPREAD, _SHAPES] -= slope_z * q[_SHAPES]
            scale_hessian = trait.scale * (log_scale.hessian + log_scale.gradient * log_scale.gradient[:, None])
            half[_SHAPES, _SHAPES] += (slope * trait.centre.hessian + slope_z * scale_hessian) / 2
        return half


class ShapedDensity(Density):
    """The same with the shapes as further slots. The kernel is the log of a sum: the body exp(f) and a hump."""

    def _kernel(self) -> Floats:
        f = self._by_eta(self._basis) - self._t**2 / 2
        if not self._trait.has_humps:
            return f
        return np.logaddexp(f, self._log_hump + np.log(np.maximum(self._gamma**2, 1e-30)))

    @cached_property
    def _ramps(self) -> tuple[Floats, Floats, Floats]:
        return ramps(self._t)

    @property
    def _basis(self) -> Floats:
        return self._ramps[2]

    def _by_eta(self, sides: Floats) -> Floats:
        lower, upper = FLATTEST - self._trait.rates
        total: Floats = lower * sides[0] + upper * sides[1]
        return total

    @cached_property
    def _sides(self) -> Floats:
        """(side, node, cell): 1 where that side's hump is the nearer."""
        return np.stack([self._t < 0, self._t >= 0]).astype(np.float64)

    @cached_property
    def _gamma(self) -> Floats:
        lower, upper = self._trait.shapes[HUMPS]
        gamma: Floats = np.where(self._t < 0, lower, upper)
        return gamma

    @cached_property
    def _log_hump(self) -> Floats:
        log_hump: Floats = -(((np.abs(self._t) - HUMP_MEAN) / HUMP_SD) ** 2) / 2 - np.log(HUMP_SD)
        return log_hump

    @cached_property
    def _hump_ratio(self) -> Floats:
        """h over the sum. Times gamma squared, it is the hump's share."""
        trait = self._trait
        kernel = self.log - (trait.log_scale.value - trait.normaliser.value - np.log(trait.sd))
        return np.exp(np.minimum(self._log_hump - kernel, 70))

    @cached_property
    def _body_share(self) -> Floats | float:
        return np.maximum(1 - self._gamma**2 * self._hump_ratio, 0) if self._trait.has_humps else 1.0

    @cached_property
    def _basis_slopes(self) -> Floats:
        slopes: Floats = self._basis / self._ramps[1] * (2 * SIDES[:, None, None])
        return slopes

    @cached_property
    def _body_slope(self) -> Floats:
        return self._by_eta(self._basis_slopes) - self._t

    @cached_property
    def _slope_gap(self) -> Floats:
        """The derivative of log h in t, less that of f."""
        gap: Floats = (np.copysign(HUMP_MEAN, self._t) - self._t) / HUMP_SD**2 - self._body_slope
        return gap

    @cached_property
    def _slope(self) -> Floats:
        return (
            self._body_slope + (1 - self._body_share) * self._slope_gap if self._trait.has_humps else self._body_slope
        )

    def _bend(self) -> Floats:
        """Without the part that comes from the shares' moving, which `_half_hessian` adds for all slots at once."""
        beyond, distance, basis = self._ramps
        of_body = self._by_eta(2 * basis * (2 - beyond / distance) / distance**2) - 1
        return self._body_share * of_body - (1 - self._body_share) / HUMP_SD**2

    @cached_property
    def _in_tails(self) -> Floats:
        """The derivatives of f in beta."""
        return self._trait.rates[:, None] * self._basis

    def scores(self) -> Floats:
        trait, scores = self._trait, super().scores()
        of_shapes = scores[_SHAPES]
        of_shapes += (trait.log_scale.gradient - trait.normaliser.gradient)[:, None]
        of_shapes[TAILS] += self._body_share * self._in_tails
        if self._trait.has_humps:
            of_shapes[HUMPS] += self._sides * (2 * self._gamma * self._hump_ratio)
        return scores

    def _half_hessian(self, expect: Callable[[Floats], Floats]) -> Floats:
        """The log of a sum has its parts' second derivatives, averaged, plus the covariance of their first ones."""
        trait, (p, q), half = self._trait, self._movement, super()._half_hessian(expect)
        with_t = self._basis_slopes * trait.rates[:, None] * self._body_share
        half[_TAILS] += expect(with_t)[:, None] * p + expect(with_t * self._z)[:, None] * q
        half[_TAILS, _TAILS] -= expect(self._body_share * self._in_tails) / 2
        if not self._trait.has_humps:
            return half
        half[_HUMPS, _HUMPS] -= expect(self._sides * self._hump_ratio)
        # The hump's first derivatives less the body's, times gamma.
        gaps = self._through_t(self._gamma * self._slope_gap)
        gaps[_TAILS] -= self._gamma * self._in_tails
        gaps[_HUMPS] += 2 * self._sides
        weighted = gaps * (self._body_share * self._hump_ratio)
        for slot, gap in enumerate(gaps):  # the upper triangle, whose diagonal the transpose will double
            products = expect(weighted[slot:] * gap)
            products[0] /= 2
            half[slot, slot:] += products
        return half


def density_at(trait: TraitDistribution, theta: Floats) -> Density:
    """`theta` is (node, cell)."""
    return (ShapedDensity if len(trait.shapes) else Density)(trait, theta)


def standard_distribution(shapes: Floats, n_nodes: int = 201) -> tuple[Floats, Floats]:
    """For (shape, distribution) shapes: evenly spaced (node, distribution) values of z, and their probabilities."""
    trait = TraitDistribution(np.zeros(1), np.ones(1), shapes)
    z = np.linspace(*trait.limits(), n_nodes)
    weights = np.exp(density_at(trait, z).log)
    return z, weights / weights.sum(axis=0)
