"""Where the search for a model's maximum starts."""

import numpy as np

from dif.design.priors import hump_parameters
from dif.engine.classic.separation import Limit
from dif.engine.classic.start import first_guess, steepening_of
from dif.problem import Problem
from rasch.common.arrays import Floats

# No floor at all is a stationary point of the likelihood, and so is no factor. The search starts away from both.
_FIRST_HUMP, _FIRST_FACTOR_SLOPE = 0.25, 0.7
_EMPTY_COUNT = 0.5  # persons added to every answer, as in the empirical logit, so that each step starts finite


def starting_values(problem: Problem, limit: Limit) -> Floats:
    """From the ordinary logit, whose coefficients and variances are all flattened alike by the trait that it lacks."""
    model, design = problem.model, problem.design
    person_sd, cluster_sd = first_guess(limit.linear, limit.start)
    start, kept = limit.start, limit.pivots
    if (easiness := design.family.easiness_for(_shares(problem))) is not None:
        start, stretch = _in_family(problem, start, easiness)
        person_sd, cluster_sd, kept = stretch * person_sd, stretch * cluster_sd, np.zeros_like(kept)
    steepening = steepening_of(person_sd**2 + cluster_sd**2)
    start = np.where(kept, start, steepening * start)
    start[model.is_sd] = steepening * person_sd
    start[design.parameters_of("slope")] = 1
    start[design.parameters_of("spread")[:1]] = np.log(steepening * person_sd)
    start[hump_parameters(design, first=1)] = _FIRST_HUMP
    start[design.parameters_of("factor")] = _FIRST_FACTOR_SLOPE
    if model.cluster_sd is not None:
        start[model.cluster_sd] = steepening * cluster_sd
    return start


def _shares(problem: Problem) -> Floats:
    """(score, item): each answer's share of the item's."""
    counts = problem.sample.answer_counts
    padded = counts + _EMPTY_COUNT * (np.arange(len(counts))[:, None] <= problem.design.top_scores)
    shares: Floats = padded / padded.sum(axis=0)
    return shares


def _in_family(problem: Problem, logit: Floats, easiness: Floats) -> tuple[Floats, float]:
    """The average person gets this easiness, and nobody any DIF, so that the steps start in order.

    The trait keeps its effects on the expected score, which takes a stretch of its unit. That is returned too.
    """
    design, start = problem.design, np.zeros_like(logit)
    exists = np.arange(len(easiness))[:, None] < design.top_scores
    steps = np.vstack([np.zeros(exists.shape[1]), np.where(exists, easiness, -np.inf).cumsum(axis=0)])
    curves = design.family.curves(steps[..., None], np.ones((exists.shape[1], 1)), np.zeros((1, 1)))
    stretch, traits = float(curves.variance.sum() / curves.expected_by_easiness.sum()), design.parameters_of("trait")
    start[traits] = stretch * logit[traits]
    average = np.average(design.equations(start).mean @ design.covariates, weights=problem.profile_weights)
    for position in np.flatnonzero((design.kinds == "item") & (design.parameter >= 0)):
        first = design.coefficients[position].loadings[0]
        start[design.parameter[position]] = easiness[first.number - 1, first.item] - average
    return start, stretch
