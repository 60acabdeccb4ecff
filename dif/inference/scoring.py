"""Each person's trait under a fitted model."""

import numpy as np
import pandas as pd

from dif.calibration.reading import scoring_equations, term_values
from dif.calibration.scorer import posterior_moments
from dif.engine.estimation import converged_quadrature
from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import Solution
from rasch.common.arrays import Floats


def posterior_means(fit: Fit) -> pd.DataFrame:
    """Each person's trait given their answers and covariates: estimate and se, NaN for rows that were left out.

    The index is that of the data. The estimate is infinite for a group whose trait coefficient is.
    """
    solution = solution_of(fit)
    problem = solution.problem
    values = np.full((len(problem.data), 2), np.nan)
    rows = np.flatnonzero(problem.sample.used)
    if problem.sample.clusters is None:  # as a calibration does it, so that the two agree exactly
        equations = scoring_equations(solution)
        terms, scores = term_values(equations.terms, problem.profiles), problem.sample.answers.scores
        values[rows] = posterior_moments(equations, terms, problem.profiles.of_row, scores).T
    else:
        values[rows] = joint_moments(solution)
    unbounded = solution.trait_limits()[problem.profiles.of_row]
    values[rows[unbounded != 0]] = np.column_stack([unbounded, np.full(len(rows), np.nan)])[unbounded != 0]
    return pd.DataFrame(values, problem.data.index, ["estimate", "se"])


def joint_moments(solution: Solution) -> Floats:
    """Each fitted row's posterior mean and sd by the fit's own quadrature, which learns from the whole cluster."""
    quadrature = converged_quadrature(solution.limit.model, solution.parameters, solution.estimate.likelihood)
    values = np.full((solution.problem.sample.sampling.n_rows, 2), np.nan)
    for block, moments in zip(quadrature.model.blocks, quadrature.trait_posteriors(solution.parameters), strict=True):
        values[block.rows] = np.column_stack(moments)[block.row_cells]
    values[:, 0] += solution.problem.design.origin(solution.parameters)
    return values
