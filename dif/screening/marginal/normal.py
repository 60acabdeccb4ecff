"""Each group's trait, restated as the normal one that would give the same scores.

Where many persons are at the floor or the ceiling, a flexible shape leaves a group's mean and spread almost open. The
answers do determine the mean and the variance of the expected score T(theta), which is flat where no item reaches. So
a group's place is that of the normal trait with

    E_normal[T] = E_fitted[T]    and    Var_normal[T] = Var_fitted[T].

A normal trait is its own match. `dif.fit` finds its normal trait by likelihood instead, which here would take another
fit. The equations' derivatives give the sampling error, by the delta method.
"""

from dataclasses import dataclass

import numpy as np

from dif.engine.cells import Role
from dif.engine.latent.density import density_at
from dif.engine.latent.shapes import TraitDistribution
from dif.fitting.solution import Solution
from rasch.common.arrays import Floats
from rasch.common.integration import normalise

_REACH = 8.0  # standard deviations that the grid covers, which leaves room for a match wider than the fitted trait
_MOST_NODES = 1_000
_MOST_STEPS, _LONGEST_STEP, _SETTLED = 40, 0.5, 1e-7  # Newton's steps, in standard deviations and in their logs


@dataclass(frozen=True, eq=False)
class Match:
    """What the normal trait adds to the fitted one's mean and to the log of its standard deviation."""

    changes: Floats
    jacobian: Floats
    """(change, parameter)"""


class NormalMatcher:
    def __init__(self, solution: Solution, parameters: Floats) -> None:
        design = solution.problem.design
        self._entries, self._n_parameters = design.entries, len(parameters)
        self._equations = design.equations(parameters).shifted(design.logit_weights(solution.way_out))

    def match(self, covariates: Floats, asked: Floats) -> Match:
        """For the group with these covariates. T weights each item by its slope, times `asked`."""
        equations, column = self._equations, covariates[:, None]
        if not len(equations.shapes):
            return Match(np.zeros(2), np.zeros((2, self._n_parameters)))
        fitted = TraitDistribution(np.zeros(1), equations.sds(column), equations.shapes @ column)
        theta = _grid(fitted, float(np.abs(equations.slopes @ covariates).max()))
        score, by_items = self._expected_score(theta, covariates, asked)
        density = density_at(fitted, theta[:, None])
        target, changes = _Moments(score, density.log[:, 0], density.scores()[..., 0]), np.zeros(2)
        for _ in range(_MOST_STEPS):
            sd = fitted.sd[0] * np.exp(changes[1])
            z = (theta - changes[0]) / sd
            normal = _Moments(score, -(z**2) / 2, np.array([z / sd, z**2]))
            influence = np.linalg.pinv(normal.by_trait)
            step = influence @ (target.values - normal.values)
            length = np.abs(step / [sd, 1]).max()
            changes += step / max(length / _LONGEST_STEP, 1)
            if length < _SETTLED:
                break
        of_trait = influence @ target.by_trait - np.eye(2, len(target.by_trait.T))
        of_items = by_items @ (influence @ (target.by_score - normal.by_score)).T
        return Match(changes, self._in_parameters(of_items, of_trait.T, covariates))

    def _expected_score(self, theta: Floats, covariates: Floats, asked: Floats) -> tuple[Floats, Floats]:
        """T at the nodes, and its (number, item, node) derivatives: in the slope for number 0, and else in a step."""
        curves = self._equations.curves(covariates[:, None], theta[:, None])
        means, weights = curves.expected[..., 0], asked[:, None] * curves.slopes
        by_slope = weights * curves.expected_by_slope[..., 0] + asked[:, None] * means
        by_steps = weights * curves.expected_by_steps[..., 0]
        return (weights * means).sum(axis=0), np.concatenate([by_slope[None], by_steps])

    def _in_parameters(self, of_items: Floats, of_trait: Floats, covariates: Floats) -> Floats:
        """From (number, item, change) and (trait slot, change) derivatives to (change, parameter) ones.

        A chance of guessing moves both traits' scores so nearly alike that it counts for nothing here.
        """
        entries = self._entries
        on_items, by_entry = entries.on_items, np.empty((len(entries.role), 2))
        by_entry[on_items] = of_items[entries.number[on_items], entries.item[on_items]]
        by_entry[~on_items] = of_trait[(entries.role - Role.MEAN + entries.number)[~on_items]]
        amounts = entries.value * covariates[entries.covariate] * (entries.role != Role.OWN)
        return np.array([np.bincount(entries.parameter, amounts * row, self._n_parameters) for row in by_entry.T])


def _grid(trait: TraitDistribution, steepest: float) -> Floats:
    """Even nodes, closer together than any feature of the trait's density or of an item's curve."""
    reach = max(float(np.abs(trait.limits()).max()), _REACH * trait.sd[0])
    spacing = 0.7 * min(trait.narrowest[0], 1 / steepest)
    return np.linspace(-reach, reach, min(int(2 * reach / spacing) + 2, _MOST_NODES))


class _Moments:
    """The mean and variance of T under a log density, whose (slot, node) derivatives are `scores`."""

    def __init__(self, score: Floats, log_density: Floats, scores: Floats) -> None:
        chances = normalise(log_density)[1]
        deviations = score - score @ chances
        variance = deviations**2 @ chances
        self.values = np.array([score @ chances, variance])
        self.by_trait = np.array([deviations, deviations**2 - variance]) * chances @ scores.T
        self.by_score = np.array([chances, 2 * deviations * chances])
