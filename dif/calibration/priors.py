"""The distribution of the trait before a person's answers are known."""

import numpy as np

from dif.design.equations import Equations
from dif.engine.latent.density import density_at
from dif.engine.latent.shapes import TraitDistribution
from rasch.common.arrays import Floats

LEAST_SD = 1e-4
"""A trait without spread is given this much, so that it has a density."""
_MOST_SD = 400.0  # the most that a fit can reach, so that a damaged file cannot overflow
# Answers can pull a person well beyond the usual five standard deviations from the mean.
_REACH = 8.0
# Values of a cluster's effect in each of its standard deviations, besides one for each narrowest feature that it spans.
_EFFECTS_PER_SD, _MOST_EFFECTS = 1.2, 2_000


def person_sd(equations: Equations, values: Floats) -> Floats:
    """By profile, within a cluster."""
    sd: Floats = np.exp(np.clip(equations.spread @ values, np.log(LEAST_SD), np.log(_MOST_SD)))
    return sd


class TraitPriors:
    """For each of some profiles, of a person whose cluster's effect is unknown. `values` is (term, profile)."""

    def __init__(self, equations: Equations, values: Floats) -> None:
        self._mean, sd = equations.mean @ values, person_sd(equations, values)
        self._cluster_sd, self._total_sd = equations.cluster_sd, np.hypot(sd, equations.cluster_sd)
        shapes = equations.distinct_shapes(values) if len(equations.shapes) else None
        self._shaped = None if shapes is None else TraitDistribution(self._mean, sd, *shapes)

    def extent(self) -> tuple[Floats, Floats, Floats]:
        """The lowest and the highest trait that a grid must reach, and the sd of the density's narrowest feature."""
        low, high = self._mean - _REACH * self._total_sd, self._mean + _REACH * self._total_sd
        if self._shaped is None:
            return low, high, self._total_sd
        below, above = (np.hypot(limit - self._mean, _REACH * self._cluster_sd) for limit in self._shaped.limits())
        narrowest = np.hypot(self._shaped.narrowest, self._cluster_sd)
        return np.minimum(low, self._mean - below), np.maximum(high, self._mean + above), narrowest

    def log_density(self, trait: Floats) -> Floats:
        """(node, profile), up to a constant for each profile."""
        if self._shaped is None:
            normal: Floats = -(((trait - self._mean) / self._total_sd) ** 2) / 2
            return normal
        if not self._cluster_sd:
            return density_at(self._shaped, trait).log
        n_effects = min(
            int(2 * _REACH * (_EFFECTS_PER_SD + self._cluster_sd / self._shaped.narrowest.min())), _MOST_EFFECTS
        )
        total = np.array(-np.inf)
        for effect in np.linspace(-_REACH, _REACH, n_effects):
            total = np.logaddexp(total, density_at(self._shaped, trait - self._cluster_sd * effect).log - effect**2 / 2)
        return total
