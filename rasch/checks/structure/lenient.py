"""A lenient model of one trait, or of two that correlate, against which the residuals are judged.

Under the Rasch model, unequal slopes would pass for a second dimension; with free slopes and a normal trait, so would
a skewed trait. This model therefore frees both:

    P(score c) ~ exp(log_weights[item, c] + c * slopes[item] * h(u)),

where u is standard normal and h rises along straight segments, each with a steepness of its own. With two sets of
items, each set has its own u. The fit is by marginal maximum likelihood, with weak priors that keep it finite.
"""

from dataclasses import dataclass

import numpy as np

from rasch.checks.structure.grid import BEND_CHANGES, N_BENDS, Grid, grid_for
from rasch.checks.structure.patterns import AnswerPatterns, NotTestable
from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.families.family import Given
from rasch.common.families.partial_credit import PARTIAL_CREDIT
from rasch.common.integration import PatternIntegrals

BEND_SD = 0.4
"""The prior standard deviation of the change in log steepness from one segment to the next."""
_SLOPE_SD, _LOG_WEIGHT_SD = 4.0, 30.0  # beyond any real item's values, so that they act only on an endless estimate
_HIGHEST_CORRELATION = 0.9999
_START_CORRELATION = 0.8
_SETTLED = 0.005  # the squared length of a step, in standard errors
_LONGEST_STEP = 2.0
_MOST_STEPS = 200
_MOST_CONJUGATE_STEPS, _SOLVED = 20, 1e-3
_FRESH_INFORMATION = (0, 3, 10, 20, 40, 80)  # the steps at which it is worked out in full


@dataclass(frozen=True, eq=False)
class TraitEstimate:
    """The model at some parameters: log weights, slopes, log steepnesses and, with two sets, their correlation."""

    parameters: Floats
    slopes: Floats
    bends: Floats
    """How the trait moves with each log steepness, by point."""
    objective: float
    integrals: list[PatternIntegrals]
    """For each set."""
    correlation_scores: Floats
    """The derivative of each pattern's log-likelihood in the correlation: one column, or none with one set."""


class TraitModel:
    def __init__(self, patterns: AnswerPatterns, n_first: int | None = None, bend_sd: float = BEND_SD) -> None:
        """With `n_first`, that many items measure one trait and the others a second."""
        self.patterns, support, n_items = patterns, patterns.support, len(patterns.items)
        self.sets = [slice(0, n_items)] if n_first is None else [slice(0, n_first), slice(n_first, n_items)]
        self.grid: Grid = grid_for(float(np.average(patterns.answered @ support.highest, weights=patterns.weight)))
        self._given = [Given.of(patterns.scores.T[items], patterns.sample.width - 1) for items in self.sets]
        self._slopes = slice(support.size, support.size + n_items)
        self._bends = slice(self._slopes.stop, self._slopes.stop + N_BENDS)
        precision = np.zeros(self._bends.stop + len(self.sets) - 1)
        precision[: support.size], precision[self._slopes] = _LOG_WEIGHT_SD**-2, _SLOPE_SD**-2
        self.prior: Floats = np.diag(precision)
        self.prior[self._bends, self._bends] = BEND_CHANGES.T @ BEND_CHANGES / bend_sd**2

    def start(self) -> Floats:
        """The model that would hold if scores and trait were jointly normal, at each item's item-rest correlation."""
        patterns, support = self.patterns, self.patterns.support
        weight, answers = patterns.weight, patterns.totals.sum(axis=1)
        mean = weight @ patterns.points / answers
        deviations = (patterns.points - mean) * patterns.answered
        sd = np.sqrt(weight @ deviations**2 / answers)
        rest = np.hstack(
            [deviations[:, items].sum(axis=1, keepdims=True) - deviations[:, items] for items in self.sets]
        )
        rest *= patterns.answered
        item_rest = ratio(weight @ (deviations * rest), sd * np.sqrt(answers * (weight @ rest**2)), 0)
        loading = np.clip(1.2 * item_rest, -0.85, 0.85)
        distance = (np.arange(patterns.sample.width) - mean[:, None]) / sd[:, None]
        logs = np.log(patterns.totals + 0.1) - (loading**2 / (1 - loading**2))[:, None] * distance**2 / 2
        log_weights = logs[support.free] - logs[support.item, support.lowest[support.item]]
        slopes = np.clip(loading / (sd * (1 - loading**2)), -3, 3)
        correlation = np.full(len(self.sets) - 1, _START_CORRELATION)
        return np.concatenate([log_weights, slopes, np.zeros(N_BENDS), correlation])

    def at(self, parameters: Floats) -> TraitEstimate:
        patterns, support, slopes = self.patterns, self.patterns.support, parameters[self._slopes]
        trait, bends = self.grid.bent(parameters[self._bends])
        steps = support.log_weights(parameters[: support.size]).T[..., None]
        log_prior = np.log(self.grid.weights)[:, None] if len(self.sets) == 1 else 0.0
        integrals = [
            PatternIntegrals(
                given, PARTIAL_CREDIT.curves(steps[:, items], slopes[items, None], trait[:, None]), log_prior
            )
            for items, given in zip(self.sets, self._given, strict=True)
        ]
        loglik, change = sum(part.loglik for part in integrals), np.zeros((0, len(patterns.weight)))
        if len(self.sets) == 2:  # each set's prior is what the other's answers say about its trait
            (first, second), (weights, derivative) = integrals, self.grid.joint(parameters[-1])
            change = np.einsum("gn,gn->n", first.posterior, derivative @ second.posterior)[None]
            priors = weights @ second.posterior, weights @ first.posterior
            marginal, _ = map(PatternIntegrals.reweigh, integrals, priors)
            loglik, change = loglik + np.log(marginal), change / marginal
        objective = float(patterns.weight @ loglik - parameters @ self.prior @ parameters / 2)
        return TraitEstimate(parameters, slopes, bends, objective, integrals, change.T)

    def gradient(self, estimate: TraitEstimate) -> Floats:
        """The sum of the `scores`, which is quicker to take over the patterns first."""
        patterns, by_category = self.patterns, self.patterns.totals.copy()
        excess = np.empty((len(patterns.items), len(self.grid.points)))  # the points less those expected
        for items, part in zip(self.sets, estimate.integrals, strict=True):
            weighted = part.posterior.T * patterns.weight[:, None]
            answers = patterns.answered.T[items] @ weighted
            excess[items] = part.given.points @ weighted - answers * part.curves.expected[..., 0]
            by_category[items] -= (part.curves.p[..., 0] * answers).sum(axis=2).T
        parts = [
            by_category[patterns.support.free],
            excess @ estimate.integrals[0].curves.theta[:, 0],
            estimate.slopes @ excess @ estimate.bends,
            patterns.weight @ estimate.correlation_scores,
        ]
        gradient: Floats = np.concatenate(parts) - self.prior @ estimate.parameters
        return gradient

    def scores(self, estimate: TraitEstimate) -> Floats:
        """Each pattern's part in the gradient of all the parameters."""
        support, n_patterns = self.patterns.support, len(self.patterns.weight)
        scores = np.zeros((len(estimate.parameters), n_patterns))
        for items, part in zip(self.sets, estimate.integrals, strict=True):
            curves, in_set = part.curves, slice(*np.searchsorted(support.item, [items.start, items.stop]))
            by_item = part.item_scores(True, np.empty((curves.n_steps + 1, *part.given.scores.shape)))
            scores[in_set] = by_item[support.score[in_set] - 1, support.item[in_set] - items.start]
            scores[self._slopes][items] = by_item[-1]
            expected = part.given.over_answered(curves.expected * curves.slopes[:, None])
            scores[self._bends] += estimate.bends.T @ (
                part.posterior * (curves.slopes.T @ part.given.points - expected)
            )
        scores[self._bends.stop :] = estimate.correlation_scores.T
        return scores.T

    def slope_scores(self, estimate: TraitEstimate) -> Floats:
        return self.scores(estimate)[:, self._slopes]

    def information(self, scores: Floats) -> Floats:
        """From the outer products of the patterns' scores, which need no second derivatives."""
        scaled = scores * np.sqrt(self.patterns.weight)[:, None]
        information: Floats = scaled.T @ scaled + self.prior + 1e-6 * np.eye(len(self.prior))
        return information

    def fit(self) -> TraitEstimate:
        """Newton steps, with BFGS updates of the information between the steps at which it is worked out afresh."""
        estimate = self.at(self.start())
        gradient, information = self.gradient(estimate), self.prior
        for count in range(_MOST_STEPS):
            if count in _FRESH_INFORMATION:
                information = self.information(self.scores(estimate))
            free = self._free(estimate.parameters, gradient)
            step = np.zeros(len(gradient))
            step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
            if gradient @ step < _SETTLED or (moved := self._line_search(estimate, step)) is None:
                return estimate
            moved_gradient = self.gradient(moved)
            information = _updated(information, moved.parameters - estimate.parameters, gradient - moved_gradient)
            estimate, gradient = moved, moved_gradient
        raise NotTestable("the model that the answers are compared with did not converge")

    def influence(self, estimate: TraitEstimate) -> Floats:
        """How far each pattern moves the correlation, for each unit of its weight.

        That takes one row of the inverse Hessian. The outer products will not do for it: where the model does not
        hold, they can halve a standard error. They serve to precondition conjugate gradients, in which each product
        with the Hessian is a difference of two gradients.
        """
        scores, gradient = self.scores(estimate), self.gradient(estimate)
        inverse = np.linalg.inv(self.information(scores))
        residual, row = np.eye(len(inverse))[-1], np.zeros(len(inverse))
        direction, size = inverse[-1], inverse[-1, -1]
        for _ in range(_MOST_CONJUGATE_STEPS):
            nudge = 1e-6 / np.abs(direction).max()
            product = (gradient - self.gradient(self.at(estimate.parameters + nudge * direction))) / nudge
            if (curvature := direction @ product) <= 0:  # as can happen where the correlation is at its bound
                row = inverse[-1]
                break
            row, residual = row + size / curvature * direction, residual - size / curvature * product
            previous, size = size, residual @ inverse @ residual
            if size < _SOLVED * inverse[-1, -1]:
                break
            direction = inverse @ residual + size / previous * direction
        influence: Floats = scores @ row
        return influence

    def _free(self, parameters: Floats, gradient: Floats) -> Ints:
        """All the parameters, but for a correlation that presses against its bound."""
        at_bound = len(self.sets) == 2 and abs(parameters[-1]) >= _HIGHEST_CORRELATION
        pressing = at_bound and parameters[-1] * gradient[-1] > 0
        return np.arange(len(parameters) - 1 if pressing else len(parameters))

    def _line_search(self, estimate: TraitEstimate, step: Floats) -> TraitEstimate | None:
        step = step * min(1.0, _LONGEST_STEP / np.abs(step[self._slopes.start :]).max(initial=1e-9))
        for _ in range(15):
            parameters = estimate.parameters + step
            correlation = parameters[self._bends.stop :]
            np.clip(correlation, -_HIGHEST_CORRELATION, _HIGHEST_CORRELATION, out=correlation)
            if (moved := self.at(parameters)).objective > estimate.objective:
                return moved
            step = step / 2
        return None


def _updated(information: Floats, step: Floats, fall: Floats) -> Floats:
    """The BFGS update, from a step and the fall in the gradient along it."""
    if (curvature := step @ fall) <= 1e-10:
        return information
    expected = information @ step
    updated: Floats = information + np.outer(fall, fall / curvature) - np.outer(expected, expected / (step @ expected))
    return updated
