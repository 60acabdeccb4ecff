"""Profile-likelihood limits: where the deviance, maximised over the other parameters, has risen by a set amount."""

import math
from collections.abc import Callable

import numpy as np

from dif.engine.blocks import Model
from dif.engine.estimation import Estimate, estimate
from dif.engine.solving.newton import LARGEST_SD
from dif.fitting.solution import Solution, limit_of
from rasch.common.arrays import Flags, Floats
from rasch.common.significance import critical_values

_TOLERANCE = 2e-4  # in the root of the deviance, which itself is good to 0.001
_MOST_LOGITS = 30


def design_effect(solution: Solution, parameter: int) -> float:
    """What a rise in deviance is divided by. A parameter at a boundary has no effect of its own, and takes the mean."""
    if not solution.has_sandwich or solution.fixed[parameter] or solution.limit.directions[parameter].any():
        return solution.design_effect
    design, model = (matrix.among(np.array([parameter])) for matrix in (solution.covariance, solution.model_covariance))
    return float(design[0, 0] / model[0, 0])


def refit(solution: Solution, model: Model, start: Floats, held: Flags) -> Estimate:
    # Zero is a stationary point of every standard deviation, so a free one must start away from it.
    start = np.where(model.is_sd & ~held, np.maximum(start, 0.1), start)
    return estimate(model, solution.problem.settings.method, start, held, like=solution.estimate.likelihood)


def with_sd(solution: Solution, parameter: int, sd: float) -> Estimate:
    """The fit with one standard deviation held."""
    chosen = np.arange(len(solution.parameters)) == parameter
    start = np.where(chosen, sd, solution.parameters)
    return refit(solution, solution.limit.model, start, solution.estimate.held | chosen)


def sd_limits(solution: Solution, parameter: int, level: float) -> tuple[float, float]:
    """NaN where a refit fails, and an infinite upper limit where the deviance never rises enough."""
    sd, target = solution.parameters[parameter], _target(solution, parameter, level)
    guess = target * math.sqrt(solution.model_covariance.diagonal()[parameter]) if sd else 0.5

    def root(value: float) -> tuple[float, float]:
        return _signed_root(solution, with_sd(solution, parameter, value), parameter)

    lower = 0.0
    if sd and root(0.0)[0] > target:
        lower = _crossing(root, target, max(sd - guess, sd / 2), inside=sd, outside=0.0)
    upper = _crossing(root, target, sd + min(guess, 1 + sd), inside=sd, outside=math.inf, far=LARGEST_SD / 2)
    return lower, upper


def infinite_bound(solution: Solution, parameter: int, sign: float, level: float = 0.95) -> float:
    """The finite end of the interval of a parameter whose estimate is infinite, with the given sign."""
    identification, chosen = solution.identification, np.arange(len(solution.parameters)) == parameter
    way_out = solution.limit.directions @ solution.limit.escape
    way_out /= way_out[parameter]

    def start(value: float) -> Floats:
        moved: Floats = solution.parameters + way_out * (value - solution.parameters[parameter])
        return moved

    # Other coefficients may stay infinite while this one is held.
    guess = solution.parameters[parameter] + sign
    design = solution.problem.design
    for _ in range(_MOST_LOGITS):  # an infinite threshold was held anywhere, and must start beyond its neighbour
        if not design.equations(start(guess - sign)).crossed(design.covariates).any():
            break
        guess += sign
    limit = limit_of(solution.problem, identification, start(guess), chosen)
    held, last = limit.pivots | chosen, None

    def root(value: float) -> tuple[float, float]:
        nonlocal last
        last = refit(solution, limit.model, start(value) if last is None else _along(last, parameter, value), held)
        return _signed_root(solution, last, parameter)

    target = _target(solution, parameter, level)
    return _crossing(root, target, guess, inside=sign * math.inf, outside=-sign * math.inf)


def _along(near: Estimate, parameter: int, value: float) -> Floats:
    """Where a neighbouring fit's quadratic puts the maximum once the held parameter has this value."""
    parameters, information = near.optimum.parameters, near.optimum.point.information
    unit = (np.arange(len(parameters)) == parameter).astype(float)
    tangent = unit - information.inverse(near.held).times(information.times(unit[:, None])[:, 0])
    return np.where(near.likelihood.model.is_linear, parameters + tangent * (value - parameters[parameter]), parameters)


def _target(solution: Solution, parameter: int, level: float) -> float:
    """Only a design changes the limits of a variance. Clusters alone leave them to the likelihood."""
    if solution.cluster_robust and solution.problem.model.is_sd[parameter]:
        return float(critical_values(np.inf, level))
    return float(critical_values(solution.df[parameter], level)) * math.sqrt(design_effect(solution, parameter))


def _signed_root(solution: Solution, held: Estimate, parameter: int) -> tuple[float, float]:
    """The square root of the rise in deviance, which is nearly linear in the parameter, and its slope."""
    if not held.optimum.converged:
        return math.nan, math.nan
    root = math.sqrt(max(held.deviance - solution.estimate.deviance, 1e-12))
    return root, -float(held.optimum.point.gradient[parameter]) / root


def _crossing(
    root: Callable[[float], tuple[float, float]],
    target: float,
    value: float,
    *,
    inside: float,
    outside: float,
    far: float = 1e3,
) -> float:
    """Newton's method, kept between a value inside the interval and one outside it, either of which may be infinite."""
    stride = 1.0
    for _ in range(60):
        reached, slope = root(value)
        if math.isnan(reached):
            break
        if reached < target:
            inside, towards = value, outside
        else:
            outside, towards = value, inside
        step = (target - reached) / slope if slope else math.inf
        if abs(reached - target) < _TOLERANCE or abs(outside - inside) < _TOLERANCE / 10:
            return value
        if math.isinf(towards):
            if abs(value) > far:
                return towards
            stride *= 2
            value += math.copysign(min(abs(step), stride) if step * towards > 0 else stride, towards)
        else:
            value = value + step if 0 < step / (towards - value) < 1 else (value + towards) / 2
    return math.nan
