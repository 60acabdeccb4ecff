"""Newton's method with a line search."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from dif.engine.solving.information import Information
from rasch.common.arrays import Flags, Floats

LARGEST_SD = 25.0
"""Past this the answers are as good as determined by the trait, and the search stops."""
# Far from the optimum the likelihood is not concave in a standard deviation, and a full step can be wild. So one moves
# by at most this much plus half of itself.
_SD_STRIDE = 0.7
# Shares of the tolerance. A step that promises less than the first ends the search, however long it is. One that
# promises less than the second where the information is not definite shows a saddle, which no step will leave.
_NEGLIGIBLE, _STATIONARY = 1e-3, 1e-8
# Once a step promises less than `_CLOSE`, a fall of `_NOISE` in log-likelihood may be no more than quadrature error.
_CLOSE, _NOISE, _ROUNDING = 1e-2, 1e-3, 1e-13


@dataclass(frozen=True, eq=False)
class Point:
    loglik: float
    """Less the penalty, in a model that has one. So are the derivatives."""
    gradient: Floats
    information: Information


class Space(Protocol):
    """What the search must know about the parameters."""

    @property
    def is_sd(self) -> Flags: ...

    @property
    def strides(self) -> Floats:
        """How far each may move in one step."""

    def settled(self, parameters: Floats) -> Floats:
        """The standard form of some values."""


class Objective(Protocol):
    is_objective: bool
    """False where the gradient is a set of estimating equations, and the value need not rise along it."""

    @property
    def model(self) -> Space: ...

    def __call__(self, parameters: Floats) -> Point: ...


@dataclass(frozen=True, eq=False)
class Optimum:
    parameters: Floats
    point: Point
    converged: bool
    iterations: int


def maximise(
    likelihood: Objective,
    start: Floats,
    held: Flags,
    *,
    tolerance: float = 1e-8,
    reach: float = np.inf,
    max_iterations: int = 100,
    max_halvings: int = 40,
    at_start: Point | None = None,
) -> Optimum:
    """Climb until a further step promises less than `tolerance` in deviance. That step is taken on trust.

    The information is that before the last step, which therefore may be limited to a share, `reach`, of the strides.
    The likelihood is even in each standard deviation, so a step may pass through zero, and zero is an ordinary answer.
    `at_start` spares the first evaluation, where an earlier search ended there.
    """
    model, is_sd, strides = likelihood.model, likelihood.model.is_sd, likelihood.model.strides
    parameters, point = start, at_start or likelihood(start)
    for iteration in range(max_iterations + 1):
        inverse = point.information.inverse(held)
        step = inverse.times(point.gradient)
        promised = float(step @ point.gradient)
        step /= max(1.0, (np.abs(step) / np.where(is_sd, _SD_STRIDE + np.abs(parameters) / 2, strides)).max())
        settled = promised < tolerance * _NEGLIGIBLE or (
            promised < tolerance and (np.abs(step) < reach * strides).all()
        )
        if settled and inverse.definite:
            last = replace(point, loglik=point.loglik + float(step @ point.gradient) / 2)
            return Optimum(model.settled(parameters + step), last, True, iteration)
        hopeless = promised < tolerance * _STATIONARY or parameters[is_sd].max(initial=0) > LARGEST_SD
        if hopeless or iteration == max_iterations:
            break
        slack = _NOISE if inverse.definite and promised < _CLOSE else _ROUNDING * abs(point.loglik)
        for _ in range(max_halvings + 1):
            trial = model.settled(parameters + step)
            reached = likelihood(trial)
            if reached.loglik >= point.loglik - slack or not likelihood.is_objective:
                break
            step /= 2
        else:
            break
        parameters, point = trial, reached
    return Optimum(parameters, point, False, iteration)
