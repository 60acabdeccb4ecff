"""Standardised loadings and omega: a fit in the terms of factor analysis. docs/methods/fit.md has the mathematics."""

import numpy as np
import pandas as pd

from dif.design.equations import Equations
from dif.fitting.moments import N_NODES, shifted_probabilities, trait_nodes
from dif.fitting.solution import Solution
from rasch.checks.classical import median_length
from rasch.common.arrays import Floats, ratio
from rasch.common.curves import moments
from rasch.common.errors import listing
from rasch.common.integration import normal_weights

# The standard deviation of the normal distribution whose curve lies closest to the logistic one (Haley's constant).
_LOGISTIC_SD = 1.702
# That of a slope of 8 logits per standard deviation. Nine answers in ten then follow from the trait alone.
_AT_BOUNDARY = 0.978
_VALUES_AT_A_TIME = 2_000_000


def standardised_loadings(normal: Solution, factors: pd.DataFrame | None) -> pd.DataFrame:
    """For the fit with a normal trait, and over all the persons whose group has a finite mean.

    `factors` is the fit's table of them.
    """
    problem, equations = normal.problem, normal.finite_equations
    covariates, weights = problem.design.covariates, problem.profile_weights * (normal.trait_limits() == 0)
    shares, means = ratio(weights, weights.sum()), equations.mean @ covariates
    sd = np.sqrt(shares @ (equations.sds(covariates) ** 2 + (means - shares @ means) ** 2) + equations.cluster_sd**2)
    items, names = pd.Index(problem.settings.items, name="item"), list(problem.settings.factors)
    average, slopes = covariates @ shares[:, None], np.zeros((len(items), 1 + len(names)))
    slopes[:, :1] = equations.slopes @ average * sd
    if factors is not None:
        rows = items.get_indexer(factors.index)
        slopes[rows, 1 + problem.design.factor_of[rows]] = factors["estimate"]
    steepness = np.linalg.norm(slopes, axis=1)
    whole = steepness / np.hypot(steepness, _LOGISTIC_SD)
    if problem.settings.model != "graded" and (ordered := equations.top_scores > 1).any():
        whole[ordered] = _polyserial(equations, average, steepness)[ordered]
    loadings = slopes * ratio(whole, steepness, 0)[:, None]
    loadings[(problem.sample.answer_counts > 0).sum(axis=0) < 2] = np.nan
    return pd.DataFrame(loadings, items, ["trait", *names])


def _polyserial(equations: Equations, person: Floats, steepness: Floats) -> Floats:
    """Partial credit has no continuous answer behind it. This is the loading of one that would give the item the same
    shares of answers, and the same covariance with its traits."""
    from scipy.special import ndtri

    z = np.linspace(-6, 6, N_NODES)
    p = shifted_probabilities(equations, person, (equations.mean @ person)[None], np.outer(steepness, z))[:, :, 0]
    thresholds = ndtri((p @ normal_weights(z)).cumsum(axis=0)[:-1].clip(0, 1))
    most = np.exp(-(thresholds**2) / 2).sum(axis=0) / np.sqrt(2 * np.pi)
    return ratio(moments(p)[0] @ (z * normal_weights(z)), most).clip(0, 1)


def boundary_notes(loadings: pd.DataFrame) -> list[str]:
    items = listing(map(repr, loadings.index[(loadings**2).sum(axis=1) > _AT_BOUNDARY**2]))
    text = f"The loading of {items} is at its boundary of 1: the answers follow from the trait almost without error."
    return [text] if items else []


def omega(solution: Solution) -> float:
    """The share of the plain score's variance that is the main trait's, at the median person's length."""
    problem, asked = solution.problem, solution.problem.sample.answer_counts.sum(axis=0) > 0
    equations = solution.finite_equations.with_items(asked)
    shares, sums = problem.profile_weights / problem.profile_weights.sum(), np.zeros(3)
    stride = max(_VALUES_AT_A_TIME // (equations.possible.size * N_NODES), 1)
    for start in range(0, len(shares), stride):
        covariates = problem.design.covariates[:, start : start + stride]
        theta, weights = trait_nodes(equations, covariates)
        true, error = np.sum([moments(part) for part in equations.curves(covariates, theta).independent_parts()], 0)
        sums += (np.stack([true, true**2, error]) * weights).sum(axis=1) @ shares[start : start + stride]
    mean, square, error = sums
    length = median_length(problem.sample.n_answered, problem.sample.overall_weights)
    true = max(square - mean**2, 0.0)
    return float(true / (true + error * asked.sum() / length))
