"""Shrinking a fit's slopes further towards equal, as far as the slopes themselves suggest.

`dif.fit` allows for slopes as unequal as real scales have, whatever the data. Where they are nearly equal, their error
then costs the screen a fifth of its power. So the spread of the slopes is estimated here, and the fit is updated to a
prior of that spread in one Newton step, which is exact for a quadratic likelihood.
"""

from dataclasses import dataclass

import numpy as np

from dif.design.priors import SLOPE_SD
from dif.engine.solving.information import Inverse
from dif.fitting.sandwich import Sandwich
from dif.fitting.solution import Solution
from rasch.common.arrays import Floats, Ints

_VARIANCES = SLOPE_SD**2 * (np.arange(1, 401) / 400) ** 2


@dataclass(frozen=True, eq=False)
class CorrectedEstimates:
    """Parameters whose covariance is V + gain @ correction.T + correction @ gain.T, for a fit's covariance V."""

    parameters: Floats
    _covariance: Inverse | Sandwich
    _gain: Floats
    _correction: Floats

    @classmethod
    def unchanged(cls, parameters: Floats, covariance: Inverse | Sandwich) -> "CorrectedEstimates":
        nothing = np.zeros((len(parameters), 0))
        return cls(parameters, covariance, nothing, nothing)

    @classmethod
    def shrunk(cls, solution: Solution) -> "CorrectedEstimates":
        parameters, slopes = solution.parameters, solution.problem.design.parameters_of("slope")
        slopes = slopes[~solution.fixed[slopes]]
        if len(slopes) < 3 or solution.problem.settings.slopes != "auto":
            return cls.unchanged(parameters, solution.covariance)
        # The slopes' deviations from their mean, along the directions in which their errors are independent.
        deviations = np.zeros((len(parameters), len(slopes)))
        deviations[slopes] = np.eye(len(slopes)) - 1 / len(slopes)
        with_model = solution.model_covariance.times(deviations)
        posterior, directions = np.linalg.eigh(deviations.T @ with_model)
        kept = (posterior > 1e-9 * posterior.max()) & (posterior < 0.99 * SLOPE_SD**2)
        posterior, directions = posterior[kept], directions[:, kept]
        deviations, with_model = deviations @ directions, with_model @ directions
        found, with_design = parameters @ deviations, solution.covariance.times(deviations)
        among = deviations.T @ with_design
        effect = max(float(np.trace(among) / posterior.sum()), 1.0) if kept.any() else 1.0

        unshrunk = 1 / (1 - posterior / SLOPE_SD**2)
        spread = _slope_variance(found * unshrunk, effect * posterior * unshrunk)
        added = 1 / max(1 / spread - 1 / SLOPE_SD**2, 1e-9)  # the variance of the further prior
        gain = with_model / (posterior + added / effect)
        correction = gain @ (among + added * np.eye(len(among))) / 2 - with_design
        return cls(parameters - gain @ found, solution.covariance, gain, correction)

    def times_covariance(self, vectors: Floats) -> Floats:
        update = self._gain @ (self._correction.T @ vectors) + self._correction @ (self._gain.T @ vectors)
        return self._covariance.times(vectors) + update

    def covariance_among(self, parameters: Ints) -> Floats:
        update = self._gain[parameters] @ self._correction[parameters].T
        return self._covariance.among(parameters) + update + update.T


def _slope_variance(deviations: Floats, errors: Floats) -> float:
    """Its posterior mean under a flat prior. The most likely value is often zero on a short scale, which is unsafe."""
    variances = errors + _VARIANCES[:, None]
    log_likelihood = -(np.log(variances) + deviations**2 / variances).sum(axis=1) / 2
    return float(np.average(_VARIANCES, weights=np.exp(log_likelihood - log_likelihood.max()) * np.sqrt(_VARIANCES)))
