"""Correlations in the population of units, from each unit's own answers.

The posterior cannot be used for this. Its prior takes the variables to be unrelated, and it is too wide where a region
has few units. Each unit's unpooled estimate is its true value plus an error of known variance, which can be subtracted.
"""

from dataclasses import dataclass

import numpy as np

from rasch.common.arrays import Floats, Ints
from raschdif.endorsement.data.population import TargetPopulation
from raschdif.endorsement.sampler.model import SupportModel

FEWEST_UNITS = 3
LEAST_RELIABILITY = 0.1
"""Units that seem to differ less than this, beyond their errors, are taken to differ this much."""


@dataclass(frozen=True, eq=False)
class UnitVariable:
    """A value for each unit, and the combination of the unit's levels whose error it shares."""

    values: Floats
    contrasts: Floats
    """By unit and source. All zero for a variable that is known."""


@dataclass(frozen=True, eq=False)
class UnpooledLevels:
    """By unit: its ideal point and its support for each actor, at the peak of the likelihood, on the model's scale."""

    estimates: Floats
    errors: Floats
    """The covariance of each unit's estimates over repeated surveys."""
    uncertainty: Floats
    """The same, but large where the unit has no answers to go by and its estimate is merely zero."""

    def variable(self, contrasts: Floats) -> UnitVariable:
        return UnitVariable((self.estimates * contrasts).sum(axis=1), contrasts)


def unpooled_levels(model: SupportModel, population: TargetPopulation) -> UnpooledLevels:
    from raschdif.endorsement.sampler.geometry import PEAK_PRIOR_SD, likelihood_peak
    from raschdif.endorsement.sampler.working_model import working_model

    peak, n_sources, n_units = likelihood_peak(model), model.structure.n_sources, len(population.shares)
    effects = peak["effects"].reshape(n_sources, population.covariates.shape[1])
    estimates = peak["levels"].reshape(n_sources, n_units).T + population.covariates @ effects.T

    working = working_model(model, peak, model.survey.units.codes)
    levels = working.design[:, : n_sources * n_units]
    entries = (levels.T @ levels.multiply(model.weights[working.person][:, None])).tocoo()
    information = np.zeros((n_units, n_sources, n_sources))  # no answer involves two units
    information[entries.row % n_units, entries.row // n_units, entries.col // n_units] = entries.data
    if model.unit_cuts:  # the cut points take the place of the ideal point, and must be estimated like it
        control = working.ideal_shift
        by_source = (levels.T @ (model.weights[working.person] * control)).reshape(n_sources, n_units).T
        information[:, 0], information[:, :, 0] = by_source, by_source
        unit = model.survey.units.codes[working.person]
        information[:, 0, 0] = np.bincount(unit, model.weights[working.person] * control**2)
    uncertainty = np.linalg.inv(information + np.eye(n_sources) / PEAK_PRIOR_SD**2).astype(float)
    errors = uncertainty @ information @ uncertainty
    if len(model.structure.anchor):  # weights or clusters stretch the errors
        places = np.arange(n_units)[:, None] + n_units * np.arange(n_sources)
        stretch = np.linalg.inv(model.structure.flattening)[places[:, :, None], places[:, None, :]]
        errors, uncertainty = (stretch @ matrices @ stretch.swapaxes(1, 2) for matrices in (errors, uncertainty))
    return UnpooledLevels(estimates, errors, uncertainty)


def population_correlation(
    levels: UnpooledLevels, first: UnitVariable, second: UnitVariable, region: Ints, interval: float
) -> dict[str, float]:
    """The `estimate`, `lower` and `upper`, over the units that have both variables."""
    from scipy.special import stdtr, stdtrit

    known = np.isfinite(first.values + second.values)
    values = np.column_stack([first.values, second.values])[known]
    contrasts = np.stack([first.contrasts, second.contrasts], axis=1)[known]
    errors, uncertainty = (contrasts @ m[known] @ contrasts.swapaxes(1, 2) for m in (levels.errors, levels.uncertainty))
    error_variances, uncertain_variances = (np.diagonal(m, axis1=1, axis2=2) for m in (errors, uncertainty))

    weights = np.full(len(values), 1 / len(values))
    for _ in range(3):  # each unit counts by its precision, which depends on how much the units truly differ
        observed, from_errors = _moments(values, errors, weights)
        true_variances = np.diag(observed - from_errors)
        weights = 1 / (true_variances + uncertain_variances).prod(axis=1)
        weights /= weights.sum()
    observed, from_errors = _moments(values, errors, weights)
    scale = np.sqrt(np.diag(observed).prod())
    attenuated = float(np.clip((observed - from_errors)[0, 1] / scale, -0.9999, 0.9999))
    attenuation = np.sqrt(np.diag(observed - from_errors).prod()) / scale

    # The number of independent units of equal precision over which a correlation would vary as much as this one.
    variances = true_variances + error_variances
    count = (weights @ variances).prod() / (weights**2 @ (variances.prod(axis=1) + errors[:, 0, 1] ** 2))
    count = max(count * _independent_share(values, region[known]), FEWEST_UNITS)
    # With sqrt(df) sinh(z - estimate) taken as Student's t, zero is excluded exactly when the usual t test rejects.
    df, centre, reach = count - 2, np.arctanh(abs(attenuated)), np.arctanh(min(attenuation, 1 - 1e-12))
    # Dividing by a small attenuation can pass 1. The estimate is the median of the part that a correlation can reach.
    median = stdtr(df, np.sqrt(df) * np.sinh(np.array([-reach, reach]) - centre)).mean()
    quantiles = stdtrit(df, np.array([(1 - interval) / 2, max(median, 1e-300), (1 + interval) / 2]))
    found = np.clip(np.tanh(centre + np.arcsinh(quantiles / np.sqrt(df))) / attenuation, -1, 1)
    # The attenuation is an estimate too, so the interval never rules out the attenuated value.
    held = np.copysign(1, attenuated) * np.append(found, abs(attenuated))
    return {"estimate": held[1], "lower": held.min(), "upper": held.max()}


def _moments(values: Floats, errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted covariance of the values, and the part of it that their errors are expected to make."""
    centred = values - weights @ values
    observed, from_errors = (centred.T * weights) @ centred, np.tensordot(weights * (1 - weights), errors, axes=1)
    most = (1 - LEAST_RELIABILITY) * np.diag(observed)
    shrinkage = np.sqrt(most / np.maximum(np.diag(from_errors), most))
    return observed, from_errors * np.outer(shrinkage, shrinkage)


def _independent_share(values: Floats, region: Ints) -> float:
    """Dutilleul's (1993) effective number of units over their number. It is below 1 if both variables go by region."""
    region = np.unique(region, return_inverse=True)[1]
    sizes, n = np.bincount(region), len(region)
    if len(sizes) in (1, n):
        return 1.0
    # With C the centring matrix and B the indicator of sharing a region, these are the traces of CB and of CBCB.
    trace = n - sizes @ sizes / n
    trace_of_square = sizes @ sizes - 2 * np.sum(sizes**3) / n + (sizes @ sizes / n) ** 2
    variances = []
    for variable in values.T:  # within and between regions, by analysis of variance
        means = np.bincount(region, variable) / sizes
        within = np.sum((variable - means[region]) ** 2) / (n - len(sizes))
        between = (sizes @ (means - variable.mean()) ** 2 - (len(sizes) - 1) * within) / trace
        variances.append([within, max(between, 0)])
    first, second = np.array(variances)
    traces = np.array([[n - 1, trace], [trace, trace_of_square]])
    return float((1 + (first @ traces[0]) * (second @ traces[0]) / (first @ traces @ second)) / n)
