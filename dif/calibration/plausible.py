"""`dif.plausible_values`: random draws of each person's trait, for later analyses."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dif.calibration.grids import posteriors
from dif.calibration.learning import require_converged
from dif.calibration.reading import scoring_equations, term_values
from dif.design.equations import Equations
from dif.fitting.reported import Reported
from dif.fitting.results import Fit
from dif.fitting.solution import Solution
from dif.problem import MAX_DENSE
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.bounds import require_within
from rasch.common.errors import DataError, require_whole
from rasch.common.replications import generator

MAX_DRAWS = 1_000
MAX_PLAUSIBLE_VALUES = 200_000_000
"""Rows times draws."""
# A draw is spread evenly around its node. On a grid this much finer, that adds under 1% to a posterior's variance.
_FINENESS = 4


def plausible_values(fit: Fit, *, draws: int = 10, seed: int = 0) -> pd.DataFrame:
    """Draw each person's trait given their answers and the model's covariates: columns pv1, pv2 and so on.

    Analyse each column in turn, and combine the results by Rubin's rules. Every variable of that analysis must be
    among the fit's `trait` terms, or its relation to the trait comes out too weak. Each column has its own draw of the
    model's parameters, so that the spread between the columns carries their uncertainty too.

    The index is that of the data. A row that was left out, or whose group has no finite trait mean, is NaN.

    Parameters
    ----------
    draws
        The number of values for each person.
    seed
        The same seed gives the same values.
    """
    require_converged(fit)
    solution = fit._reported.normal
    problem, sample = solution.problem, solution.problem.sample
    require_whole("draws", draws, 1)
    require_within(draws, MAX_DRAWS, "plausible values for each person", "Ten to fifty are enough.")
    require_within(draws * len(problem.data), MAX_PLAUSIBLE_VALUES, "plausible values in all", "Use fewer draws.")
    if sample.counts.max() > 1:
        raise DataError(
            "Each person needs plausible values of their own, but with `counts` a row is several persons. Repeat each "
            "row as often as its count says, and fit again."
        )
    root, rows = _covariance_root(fit._reported), np.flatnonzero(sample.used)
    table = np.full((len(problem.data), draws), np.nan, order="F")
    values = term_values(scoring_equations(solution).terms, problem.profiles)
    for number, column in enumerate(table.T):
        rng = generator(seed, number)
        change = root @ rng.standard_normal(root.shape[1])
        equations = scoring_equations(solution, change)
        given = _given_clusters(solution, replace(equations, shapes=equations.shapes[:0]), values, change, rng)
        for some, integrals in posteriors(*given, sample.answers.scores, _FINENESS):
            column[rows[some]] = integrals.draw(rng)
    table[rows[solution.trait_limits()[problem.profiles.of_row] != 0]] = np.nan
    return pd.DataFrame(table, problem.data.index, [f"pv{number}" for number in range(1, draws + 1)])


def _covariance_root(reported: Reported) -> Floats:
    """A matrix that turns standard normal draws into draws of the parameters' errors."""
    size = len(reported.parameters)
    require_within(size, MAX_DENSE, "parameters behind plausible values", "Fit fewer groups at a time.")
    variances, directions = np.linalg.eigh(reported.times_normal_covariance(np.eye(size)))
    # The symmetric root, unlike the eigenvectors, is the same on every machine.
    root: Floats = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return root


def _given_clusters(
    solution: Solution, equations: Equations, values: Floats, change: Floats, rng: np.random.Generator
) -> tuple[Equations, Floats, Ints]:
    """Draw each cluster's effect, and make it one more term of the trait's mean. Gives each row's profile too."""
    problem, effects = solution.problem, solution.estimate.clusters
    profile, clusters = problem.profiles.of_row, problem.sample.clusters
    if clusters is None or effects is None:
        return equations, values, profile
    means = effects.means.copy()
    for members, parameters, slopes in effects.rows.parts(effects.slopes):
        means[members] += slopes @ change[parameters]
    drawn = rng.normal(means, np.sqrt(effects.variances))
    combination, first = group_rows([profile, clusters.of_row], len(profile))
    wider = equations.with_more_terms([()])
    wider = replace(wider, mean=np.append(equations.mean, 1.0), cluster_sd=0.0)
    return wider, np.vstack([values[:, profile[first]], drawn[clusters.of_row[first]]]), combination
