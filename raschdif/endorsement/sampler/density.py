"""The log posterior and its gradient at an unconstrained position.

Each step has a forward function, which returns its log prior and Jacobian, and a `_back` function, which carries the
gradient from its outputs to its inputs. A name with `d_` is the gradient with respect to that quantity.

numba files its cache under a function's name and line, and fails on one that names an argument's class which is gone.
An upgrade leaves the old cache in place, so if a class in layout.py is renamed, rename or move every `entry` too.
"""

import math

import numpy as np

from rasch.common.arrays import Floats
from raschdif.endorsement.sampler.layout import FREE, POSITIVE, RespondentPatterns, Structure
from raschdif.endorsement.sampler.likelihood import entry, kernel, log_likelihood

GAP_STEP = 0.25
"""The gap between cut points is GAP_STEP * softplus: logarithmic near zero, linear above."""

Blocks = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


@kernel
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@kernel
def _expit(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@kernel
def _blocks(model: Structure, vector: Floats) -> Blocks:
    """Views of the coefficients, pool means, pool variances, slopes, cut points and source variances."""
    a = len(model.pool)
    b, c = a + len(model.pool_sd), a + 2 * len(model.pool_sd)
    d, e = c + len(model.slope_kind), len(vector) - model.n_sources
    return vector[:a], vector[a:b], vector[b:c], vector[c:d], vector[d:e], vector[e:]


@kernel
def _offsets(model: Structure, raw: Floats) -> Floats:
    """What the unit covariates and shares add to each coefficient's prior mean."""
    offsets = np.zeros(len(raw))
    for n, value in enumerate(model.offset_values):
        offsets[model.offset_places[n, 0]] += value * raw[model.offset_places[n, 1]]
    return offsets


@kernel
def _pool_moments(model: Structure, offsets: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The precision and centre of each pool's mean given its variance, were the guesses the likelihood."""
    precision, centre = np.zeros(len(model.pool_sd)), np.zeros(len(model.pool_sd))
    for i, p in enumerate(model.pool):
        if p >= 0:
            weight = model.guess_precision[i] / (1 + model.guess_precision[i] * variances[p])
            precision[p] += weight
            centre[p] += weight * (model.guess[i] - offsets[i])
    for p in range(len(model.pool_sd)):
        precision[p] += 1 / model.pool_sd[p] ** 2
        centre[p] /= precision[p]
    return precision, centre


@kernel
def _pools(model: Structure, position: Floats, natural: Floats) -> float:
    """Coefficients and pool means, as standard scores around their approximate posterior given the pool's variance.

    Unlike centring or non-centring, this removes the funnel whether a unit has ten answers or ten thousand.
    """
    raw, raw_means, raw_variances, _, _, _ = _blocks(model, position)
    coefficients, means, variances, _, _, _ = _blocks(model, natural)
    log_prior = 0.0
    for p, q in enumerate(raw_variances):
        variances[p] = (model.pool_upper * _expit(q)) ** model.pool_power
        log_prior -= _softplus(q) + _softplus(-q)
    offsets = _offsets(model, raw)
    precision, centre = _pool_moments(model, offsets, variances)
    for p in range(len(model.pool_sd)):
        means[p] = centre[p] + raw_means[p] / math.sqrt(precision[p])
        log_prior -= ((means[p] / model.pool_sd[p]) ** 2 + math.log(precision[p])) / 2
    for i, p in enumerate(model.pool):
        if p < 0:
            coefficients[i] = raw[i]
            log_prior -= (raw[i] / model.coefficient_sd[i]) ** 2 / 2
            continue
        shrink = 1 / (1 + model.guess_precision[i] * variances[p])
        prior_mean = means[p] + offsets[i]
        deviation = (1 - shrink) * (model.guess[i] - prior_mean) + math.sqrt(variances[p] * shrink) * raw[i]
        coefficients[i] = prior_mean + deviation
        log_prior += (math.log(shrink) - deviation**2 / variances[p]) / 2
    return log_prior


@kernel
def _pools_back(model: Structure, position: Floats, natural: Floats, d_natural: Floats, gradient: Floats) -> None:
    raw, _, raw_variances, _, _, _ = _blocks(model, position)
    coefficients, means, variances, _, _, _ = _blocks(model, natural)
    d_coefficients, d_means, d_variances, _, _, _ = _blocks(model, d_natural)
    d_raw, d_raw_means, d_raw_variances, _, _, _ = _blocks(model, gradient)
    offsets, d_offsets = _offsets(model, raw), np.zeros(len(raw))
    precision, centre = _pool_moments(model, offsets, variances)
    for i, p in enumerate(model.pool):
        if p < 0:
            d_raw[i] = d_coefficients[i] - raw[i] / model.coefficient_sd[i] ** 2
            continue
        variance, prior_mean = variances[p], means[p] + offsets[i]
        shrink = 1 / (1 + model.guess_precision[i] * variance)
        weight, sd = model.guess_precision[i] * shrink, math.sqrt(variance * shrink)
        deviation = coefficients[i] - prior_mean
        d_deviation = d_coefficients[i] - deviation / variance
        d_raw[i] = d_deviation * sd
        d_offsets[i] = d_coefficients[i] - d_deviation * (1 - shrink)
        d_means[p] += d_offsets[i]
        d_variances[p] += ((deviation / variance) ** 2 - weight) / 2
        d_variances[p] += d_deviation * shrink * (weight * (model.guess[i] - prior_mean) + raw[i] * shrink / (2 * sd))
    for p in range(len(model.pool_sd)):
        d_means[p] -= means[p] / model.pool_sd[p] ** 2
        d_raw_means[p] = d_means[p] / math.sqrt(precision[p])
    for i, p in enumerate(model.pool):
        if p >= 0:
            weight = model.guess_precision[i] / (1 + model.guess_precision[i] * variances[p])
            moved = model.guess[i] - offsets[i] - (centre[p] + means[p]) / 2
            d_variances[p] -= weight**2 * (d_means[p] * moved - 0.5) / precision[p]
            d_offsets[i] -= d_means[p] * weight / precision[p]
    for p, q in enumerate(raw_variances):
        d_raw_variances[p] = d_variances[p] * model.pool_power * variances[p] * _expit(-q) + 1 - 2 * _expit(q)
    for n, value in enumerate(model.offset_values):
        d_raw[model.offset_places[n, 1]] += value * d_offsets[model.offset_places[n, 0]]


@kernel
def _items(data: RespondentPatterns, model: Structure, position: Floats, natural: Floats) -> float:
    """Slopes and ordered cut points. Cut points are sampled over sqrt(1 + slope^2), which the margins determine."""
    _, _, _, raw_slopes, raw_cuts, _ = _blocks(model, position)
    _, _, _, slopes, cuts, _ = _blocks(model, natural)
    log_prior = 0.0
    for j, q in enumerate(raw_slopes):
        kind = model.slope_kind[j]
        slopes[j] = math.exp(q) if kind == POSITIVE else q if kind == FREE else 1.0
        log_prior += q if kind == POSITIVE else 0.0 if kind == FREE else -q * q / 2
        log_prior -= (slopes[j] / model.slope_sd) ** 2 / 2
        stretch = math.sqrt(1 + slopes[j] ** 2)
        for group in range(0, len(cuts), data.cut_start[-1]):
            first, end = group + data.cut_start[j], group + data.cut_start[j + 1]
            cuts[end - 1] = stretch * raw_cuts[end - 1]
            for c in range(end - 2, first - 1, -1):
                cuts[c] = cuts[c + 1] - stretch * GAP_STEP * _softplus(raw_cuts[c])
                log_prior -= _softplus(-raw_cuts[c])
            log_prior += (end - first) * math.log(stretch)
    for cut in cuts:
        log_prior -= (cut / model.cut_sd) ** 2 / 2
    return log_prior


@kernel
def _items_back(
    data: RespondentPatterns, model: Structure, position: Floats, natural: Floats, d_natural: Floats, gradient: Floats
) -> None:
    _, _, _, raw_slopes, raw_cuts, _ = _blocks(model, position)
    _, _, _, slopes, cuts, _ = _blocks(model, natural)
    _, _, _, d_slopes, d_cuts, _ = _blocks(model, d_natural)
    _, _, _, d_raw_slopes, d_raw_cuts, _ = _blocks(model, gradient)
    for j, slope in enumerate(slopes):
        stretch = math.sqrt(1 + slope**2)
        d_slope = d_slopes[j] - slope / model.slope_sd**2
        for group in range(0, len(cuts), data.cut_start[-1]):
            end, running = group + data.cut_start[j + 1], 0.0
            for c in range(group + data.cut_start[j], end):
                d_cut = d_cuts[c] - cuts[c] / model.cut_sd**2
                d_slope += (d_cut * cuts[c] + 1) * slope / stretch**2
                running += d_cut * stretch
                share = _expit(raw_cuts[c])
                d_raw_cuts[c] = running if c == end - 1 else 1 - share - running * GAP_STEP * share
        kind = model.slope_kind[j]
        d_raw_slopes[j] = d_slope * slope + 1 if kind == POSITIVE else d_slope if kind == FREE else -raw_slopes[j]


@kernel
def _omegas(model: Structure, position: Floats, natural: Floats) -> float:
    """Each source's variance, on (0, upper): linear in the position but for the ends. The control's is zero."""
    raw, omega2 = _blocks(model, position)[5], _blocks(model, natural)[5]
    log_prior: float = -(raw[0] ** 2) / 2
    for s in range(1, len(raw)):
        over = raw[s] - model.omega_upper / model.omega_step[s]
        omega2[s] = model.omega_step[s] * (_softplus(raw[s]) - _softplus(over))
        log_prior -= _softplus(-raw[s]) + _softplus(over)
    return log_prior


@kernel
def _omegas_back(model: Structure, position: Floats, d_natural: Floats, gradient: Floats) -> None:
    raw, d_omega2, d_raw = _blocks(model, position)[5], _blocks(model, d_natural)[5], _blocks(model, gradient)[5]
    d_raw[0] = -raw[0]
    for s in range(1, len(raw)):
        low, high = _expit(raw[s]), _expit(raw[s] - model.omega_upper / model.omega_step[s])
        d_raw[s] = d_omega2[s] * model.omega_step[s] * (low - high) + 1 - low - high


@kernel
def _location(model: Structure, coefficients: Floats) -> float:
    """The respondents' mean ideal point, from which the answers measure every other."""
    location = 0.0
    for unit, share in enumerate(model.unit_share):
        location += share * coefficients[unit]
    return location


@kernel
def _flattened(model: Structure, coefficients: Floats) -> Floats:
    """The coefficients at which the likelihood is read."""
    flattened, distance = coefficients.copy(), np.empty(len(model.anchor))
    for i in range(len(distance)):
        distance[i] = coefficients[i] - model.anchor[i]
    for i in range(len(distance)):
        moved = 0.0
        for k in range(len(distance)):
            moved += model.flattening[i, k] * distance[k]
        flattened[i] = model.anchor[i] + moved
    return flattened


@kernel
def _flattened_back(model: Structure, d_coefficients: Floats) -> None:
    """In place: the gradient with respect to the flattened coefficients becomes that of the coefficients."""
    d_flattened = d_coefficients.copy()
    for i in range(len(model.anchor)):
        d_coefficients[i] = 0.0
    for i in range(len(model.anchor)):
        for k in range(len(model.anchor)):
            d_coefficients[k] += model.flattening[i, k] * d_flattened[i]


@kernel
def _site_means(data: RespondentPatterns, model: Structure, coefficients: Floats, slopes: Floats) -> Floats:
    n_units, covariates = len(model.unit_share), data.cell_covariates
    n_columns, effects = covariates.shape[1], coefficients[model.n_sources * n_units :]
    location = _location(model, coefficients)
    means = np.empty(len(data.site_source))
    for cell, unit in enumerate(data.cell_unit):
        ideal = coefficients[unit] - location if model.unit_ideals else 0.0
        for m in range(n_columns):
            ideal += covariates[cell, m] * effects[m]
        for m in range(data.cell_chances.shape[1]):
            ideal += data.cell_chances[cell, m] * effects[np.uint64(model.n_sources * n_columns + m)]
        for site in range(data.site_start[cell], data.site_start[cell + 1]):
            source, policy, support = data.site_source[site], data.site_policy[site], 0.0
            if source > 0:
                support = coefficients[source * n_units + unit]
                for m in range(n_columns):
                    support += covariates[cell, m] * effects[np.uint64(source * n_columns + m)]
            means[site] = ideal - support if policy >= 0 and slopes[policy] < 0 else ideal + support
    return means


@kernel
def _site_means_back(
    data: RespondentPatterns,
    model: Structure,
    slopes: Floats,
    d_means: Floats,
    d_location: float,
    d_coefficients: Floats,
) -> None:
    n_units, covariates = len(model.unit_share), data.cell_covariates
    n_columns, d_effects = covariates.shape[1], d_coefficients[model.n_sources * n_units :]
    for cell, unit in enumerate(data.cell_unit):
        d_ideal = 0.0
        for site in range(data.site_start[cell], data.site_start[cell + 1]):
            source, policy = data.site_source[site], data.site_policy[site]
            d_ideal += d_means[site]
            if source > 0:
                d_support = -d_means[site] if policy >= 0 and slopes[policy] < 0 else d_means[site]
                d_coefficients[source * n_units + unit] += d_support
                for m in range(n_columns):
                    d_effects[np.uint64(source * n_columns + m)] += covariates[cell, m] * d_support
        for m in range(n_columns):
            d_effects[m] += covariates[cell, m] * d_ideal
        for m in range(data.cell_chances.shape[1]):
            d_effects[np.uint64(model.n_sources * n_columns + m)] += data.cell_chances[cell, m] * d_ideal
        if model.unit_ideals:
            d_coefficients[unit] += d_ideal
            d_location -= d_ideal
    for unit, share in enumerate(model.unit_share):
        d_coefficients[unit] += share * d_location


@entry
def constrain(data: RespondentPatterns, model: Structure, position: Floats) -> tuple[float, Floats]:
    """The log prior with its Jacobian, and the model's own parameters in the order of the position."""
    natural = np.zeros(len(position))
    log_prior = _pools(model, position, natural) + _items(data, model, position, natural)
    return log_prior + _omegas(model, position, natural), natural


@entry
def log_posterior(data: RespondentPatterns, model: Structure, position: Floats) -> tuple[float, Floats]:
    """The log posterior up to a constant, and its gradient. An impossible position has minus infinity."""
    log_prior, natural = constrain(data, model, position)
    d_natural, gradient = np.zeros(len(position)), np.zeros(len(position))
    coefficients, _, _, slopes, cuts, omega2 = _blocks(model, natural)
    d_coefficients, _, _, d_slopes, d_cuts, d_omega2 = _blocks(model, d_natural)
    flattened = _flattened(model, coefficients)
    means = _site_means(data, model, flattened, slopes)
    d_means = np.zeros(len(means))
    value = log_prior + log_likelihood(data, means, slopes, cuts, omega2, d_means, d_slopes, d_cuts, d_omega2)
    if not math.isfinite(value):
        return -math.inf, gradient
    # The answers say nothing of the location, so it is held near zero.
    location = _location(model, flattened)
    _site_means_back(data, model, slopes, d_means, -model.location_precision * location, d_coefficients)
    _flattened_back(model, d_coefficients)
    _pools_back(model, position, natural, d_natural, gradient)
    _items_back(data, model, position, natural, d_natural, gradient)
    _omegas_back(model, position, d_natural, gradient)
    return value - model.location_precision * location**2 / 2, gradient
