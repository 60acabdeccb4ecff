"""Person estimates, which depend only on the items answered and the raw score, and how reliable they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial

from rasch.cml.sample import Calibration
from rasch.cml.sufficient import CellBlock, Cells, Statistics, reduce
from rasch.cml.support import Support
from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.conversion import Norm
from rasch.common.curves import category_probabilities, moments, trait_range

METHODS = ("warm", "ml")

_VALUES_AT_A_TIME = 1 << 15  # which stay in the cache, where nearly every person has their own set of answered items
_NEIGHBOURS = np.arange(-3, 4)
_INTERPOLATION = np.linalg.inv(polynomial.polyvander(_NEIGHBOURS, 6))
_LOG_SDS = (-7.0, 3.2)  # of the trait: from 0.001 logits, which is no spread, to 25, where every score is extreme
# Standard normal values of the trait, close enough for an error of 1/20 of its standard deviation.
_GRID = np.linspace(-6, 6, 201)


@dataclass(frozen=True, eq=False)
class Traits:
    """By cell. An ML estimate is infinite at an extreme score, and any estimate is NaN without an answer."""

    estimate: Floats
    se: Floats
    log_kernel: Floats
    """The part of the log-likelihood that depends on the trait."""


@dataclass(frozen=True, eq=False)
class Persons:
    fitted: Calibration
    log_weights: Floats

    @cached_property
    def scores(self) -> Scores:
        sample = self.fitted.sample
        return usable_scores(sample.scores, self.fitted.solution.support, sample.possible)

    @cached_property
    def reduced(self) -> tuple[Statistics, Ints]:
        sample = self.fitted.sample
        return sample.reduced if self.scores is sample.scores else reduce(self.scores, sample.width, sample.weight)

    @cached_property
    def warm(self) -> Traits:
        return estimate_traits(self.log_weights, self.reduced[0].cells, warm=True)

    @cached_property
    def ml(self) -> Traits:
        return estimate_traits(self.log_weights, self.reduced[0].cells, warm=False)

    @cached_property
    def answered(self) -> Cells:
        """The cells with an answer to some estimated item."""
        return self.reduced[0].cells.take(np.flatnonzero(np.isfinite(self.warm.estimate)))

    @cached_property
    def norm(self) -> Norm:
        estimates = self.warm.estimate[np.isfinite(self.warm.estimate)]
        start = float(np.average(estimates, weights=self.answered.weight))
        return _normal_trait(self.log_weights, self.answered, start)

    @cached_property
    def joint_loglik(self) -> float:
        statistics, used = self.reduced[0], self.log_weights > -np.inf
        return float(statistics.totals[used] @ self.log_weights[used] + statistics.cells.weight @ self.warm.log_kernel)

    @cached_property
    def level(self) -> Ints:
        """Each row's raw score or, where answers are missing, the score on all items that its estimate implies."""
        statistics, cell = self.fitted.sample.reduced
        if len(statistics.cells.sets) == 1:
            return statistics.cells.score[cell]
        grid = np.linspace(*trait_range(self.log_weights), 1000)
        expected = moments(category_probabilities(self.log_weights, grid)[0])[0].sum(axis=1)
        trait = np.nan_to_num(self.ml.estimate)
        levels: Ints = np.rint(np.interp(trait, grid, expected)).astype(np.int64)
        return levels[self.reduced[1]]


def usable_scores(scores: Scores, support: Support, possible: Flags) -> Scores:
    """The answers as the person estimates see them.

    An answer beyond an item's categories in use counts as the nearest of them. An answer in an unused category between
    those, or to an item without an estimate, counts as missing.
    """
    changed = np.flatnonzero((support.used != possible).any(axis=1))
    if len(changed):
        scores = scores.copy(order="F")
    for item in changed:
        nearest = np.clip(np.arange(possible.shape[1]), support.lowest[item], support.highest[item])
        table = np.append(np.where(support.used[item, nearest] & support.estimated[item], nearest, -1), -1)
        scores[:, item] = table[scores[:, item]]
    return scores


def estimate_traits(log_weights: Floats, cells: Cells, *, warm: bool) -> Traits:
    """Maximise the likelihood or, for Warm's estimate, the likelihood times the root of the information.

    Warm's criterion can have several peaks, so the highest is found on a grid and refined on the polynomial through
    the seven nearest points. That is good to about 1e-7, and costs matrix products only.
    """
    support = Support(log_weights > -np.inf)
    spacing = min(0.1, 0.15 / (support.highest - support.lowest).max())
    low, high = trait_range(log_weights)
    grid = spacing * np.arange(np.floor(low / spacing) - 3, np.ceil(high / spacing) + 4)
    probabilities, log_norms = category_probabilities(log_weights, grid)
    variances = moments(probabilities)[1]
    estimate, se, log_kernel = np.empty((3, len(cells.set)))
    for block in cells.blocks:
        tables = log_norms.T[block.items], variances.T[block.items]
        nearest, kernel_near, information_near = _search(grid, *tables, block, cells.score[block.cells], warm=warm)
        offset = _peak(kernel_near + information_near / 2 if warm else kernel_near)
        estimate[block.cells] = nearest + spacing * offset
        se[block.cells] = np.exp(-polynomial.polyval(offset, information_near, tensor=False) / 2)
        log_kernel[block.cells] = polynomial.polyval(offset, kernel_near, tensor=False)
    if not warm:
        for scores, limit in ((support.lowest, -np.inf), (support.highest, np.inf)):
            extreme = cells.score == (cells.sets @ scores)[cells.set]
            estimate[extreme], se[extreme] = limit, np.inf
    silent = ~(cells.sets @ support.estimated)[cells.set]
    estimate[silent] = se[silent] = np.nan
    return Traits(estimate, se, log_kernel)


def _search(
    grid: Floats, log_norms: Floats, variances: Floats, block: CellBlock, scores: Ints, *, warm: bool
) -> tuple[Floats, Floats, Floats]:
    """Each cell's best grid point, and the polynomials around it of the log-likelihood and of the log information."""
    penalty = 1e-10 * grid if warm else np.zeros(len(grid))  # ties go down
    penalty[:3] = penalty[-3:] = np.inf
    best, (kernels, informations) = np.empty(len(scores)), np.empty((2, len(_NEIGHBOURS), len(scores)))
    size = max(_VALUES_AT_A_TIME // len(grid), 1)
    for some in (slice(start, start + size) for start in range(0, len(scores), size)):
        set_of_cell = block.set[some] - block.set[some][0]
        sets = block.sets[block.set[some][0] :][: set_of_cell[-1] + 1]
        kernel = scores[some, None] * grid
        kernel -= (sets @ log_norms)[set_of_cell]
        log_information = np.log(np.maximum(sets @ variances, 1e-300))
        criterion = kernel + (log_information / 2 - penalty)[set_of_cell] if warm else kernel - penalty
        near = criterion.argmax(axis=1) + _NEIGHBOURS[:, None]
        best[some] = grid[near[3]]
        kernels[:, some] = kernel[np.arange(len(kernel)), near]
        informations[:, some] = log_information[set_of_cell, near]
    return best, _INTERPOLATION @ kernels, _INTERPOLATION @ informations


def _peak(coefficients: Floats) -> Floats:
    """Where each column's polynomial is highest, within one grid step."""
    slope = coefficients[1:] * np.arange(1, 7)[:, None]
    bend = slope[1:] * np.arange(1, 6)[:, None]
    offset = np.zeros(coefficients.shape[1])
    for _ in range(4):
        curvature = np.minimum(polynomial.polyval(offset, bend, tensor=False), -1e-14)
        offset = np.clip(offset - polynomial.polyval(offset, slope, tensor=False) / curvature, -1, 1)
    return offset


def separation_reliability(persons: Persons) -> float:
    finite = np.isfinite(persons.ml.estimate)
    weight, estimate = persons.reduced[0].cells.weight[finite], persons.ml.estimate[finite]
    n_persons = persons.fitted.sample.sampling.select(finite[persons.reduced[1]]).n_persons
    spread = np.average((estimate - np.average(estimate, weights=weight)) ** 2, weights=weight)
    error = np.average(persons.ml.se[finite] ** 2, weights=weight) * (n_persons - 1) / n_persons
    return float(1 - error / spread) if spread > error else 0.0


def marginal_reliability(persons: Persons) -> float:
    """The share of a normal trait's variance that the answers explain."""
    mean, sd = persons.norm
    return max(1 - float(_posterior_means(persons.log_weights, persons.answered, mean, np.log(sd))[3]), 0.0)


def _normal_trait(log_weights: Floats, cells: Cells, start: float) -> Norm:
    """The mean and standard deviation of a normal trait, by maximum likelihood at the given thresholds."""
    from scipy.optimize import minimize

    def objective(at: Floats) -> tuple[float, Floats]:
        means = _posterior_means(log_weights, cells, *at)
        return -means[0], -means[1:3]

    bounds = [(None, None), _LOG_SDS]
    mean, log_sd = minimize(objective, (start, 0.0), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return Norm(float(mean), float(np.exp(log_sd)))


def _posterior_means(log_weights: Floats, cells: Cells, mean: float, log_sd: float) -> Floats:
    """Per person: the log-likelihood, its slopes in the mean and the log sd, and the posterior's share of variance."""
    deviations = np.exp(log_sd) * _GRID
    probabilities, log_norms = category_probabilities(log_weights, mean + deviations)
    expected, sums = moments(probabilities)[0], np.zeros(4)
    for block in cells.blocks:
        score = cells.score[block.cells, None]
        logs = score * (mean + deviations) - (block.sets @ log_norms.T[block.items])[block.set] - _GRID**2 / 2
        peak = logs.max(axis=1, keepdims=True)
        posterior = np.exp(logs - peak)
        total = posterior.sum(axis=1, keepdims=True)
        posterior /= total
        residuals = posterior * (score - (block.sets @ expected.T[block.items])[block.set])
        variance = posterior @ _GRID**2 - (posterior @ _GRID) ** 2
        by_cell = [(peak + np.log(total))[:, 0], residuals.sum(axis=1), residuals @ deviations, variance]
        sums += by_cell @ cells.weight[block.cells]
    return sums / float(cells.weight.sum())
