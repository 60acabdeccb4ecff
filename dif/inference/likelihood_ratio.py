"""The likelihood-ratio test of a restriction: ordinary, at a boundary, of shrunk parameters, or under a design."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dif.engine.classic.separation import movers
from dif.engine.estimation import Estimate
from dif.fitting.sandwich import Sandwich
from dif.fitting.solution import Solution
from dif.fitting.wald import shrunk_chi_square, shrunk_rao_scott
from dif.inference.nesting import embedding, placement
from dif.problem import MAX_DENSE, Problem
from rasch.common.arrays import Flags, Floats
from rasch.common.errors import DataError
from rasch.common.significance import TestResult

# Each deviance is good to about 0.001.
_ROUNDING = 0.01


@dataclass(frozen=True, eq=False)
class Restriction:
    """What the smaller model takes away from the larger."""

    n_contrasts: int
    """Those of its degrees of freedom that have a finite estimate and a variance."""
    times: Callable[[Floats], Floats]
    """Multiplies by the part of the larger model's covariance that the restriction removes."""
    tested: Flags
    """The parameters that it bears on."""


def require_likelihood(solution: Solution, who: str) -> None:
    if solution.problem.settings.method == "pql":
        raise DataError(
            f"{who} was fitted by penalised quasi-likelihood, which has no likelihood to compare or profile. "
            'Fit it with method="adaptive" or "laplace".'
        )


def between(name: str, small: Solution, large: Solution) -> TestResult:
    """For models that are known to be nested."""
    df = large.identification.n_parameters - small.identification.n_parameters
    boundary = small.problem.sample.clusters is None and large.problem.sample.clusters is not None
    shrunk = _shrunk_and_tested(small.problem, large.problem)
    return of_restriction(name, small.estimate, large, df, lambda: _restriction(small, large), boundary, shrunk)


def _shrunk_and_tested(small: Problem, large: Problem) -> Flags:
    """The larger model's parameters of each kind that it shrinks, and of which it has more than the smaller."""
    settings, tested = large.settings, np.zeros(large.n_parameters, dtype=bool)
    shrinks = {"slope": settings.slopes == "auto", "shape": True, "spread": settings.spread_follows_trait}
    for kind in (kind for kind, is_shrunk in shrinks.items() if is_shrunk):
        parameters, fewer = (
            each.design.spreads if kind == "spread" else each.design.parameters_of(kind) for each in (large, small)
        )
        tested[parameters] = len(parameters) > len(fewer)
    return tested


def of_restriction(
    name: str,
    restricted: Estimate,
    large: Solution,
    df: int,
    restriction: Callable[[], Restriction],
    boundary: bool = False,
    shrunk: Flags | None = None,
) -> TestResult:
    """`boundary` says that a cluster variance is set to zero, and `shrunk` marks tested parameters with a prior."""
    statistic = restricted.deviance - large.estimate.deviance
    priors = np.asarray(large.prior_root[:, slice(0) if shrunk is None else shrunk].any(axis=1))
    if df < 1:
        return TestResult.not_testable(name, "the two models are the same")
    if not (restricted.optimum.converged and large.converged):
        return TestResult.not_testable(name, "a model did not converge")
    # With tested priors, the larger model may pay for more than it gains.
    if statistic < -_ROUNDING and not priors.any():
        return TestResult.not_testable(name, "the larger model fits worse, so it stopped at a local maximum")
    if boundary and df == 1 and large.sds[-1] == 0:
        statistic = 0.0
    # Where the hypothesis is that clusters do not matter, only a design calls for a correction.
    corrected = large.design_based or (large.cluster_robust and not boundary)
    removed = restriction() if corrected or priors.any() else None
    effects = np.zeros(0) if removed is None else _effects(large, removed, priors, df, corrected)

    def test(df: int) -> TestResult:
        if removed is None:
            return TestResult.chi_square(name, statistic, df)
        if corrected:
            total = _effects(large, removed, priors, df, False)[:df].sum() if priors.any() else df
            return shrunk_rao_scott(name, statistic, df, effects[:df], large.joint_df(removed.tested), total)
        return shrunk_chi_square(name, statistic, df, effects[:df].sum(), np.square(effects[:df]).sum())

    result = test(df)
    if not boundary:
        return result
    one_less = test(df - 1).p_value if df > 1 else float(statistic <= 0)
    note = f"A variance of zero is a boundary, so p is the mean of those on {df - 1} and {df} df. {result.note}".strip()
    return replace(result, p_value=(result.p_value + one_less) / 2, reference=f"{result.reference} mixture", note=note)


def holding(large: Solution, tested: Flags) -> Restriction:
    """The restriction that holds some of the model's parameters."""
    within = large.estimate.optimum.point.information.inverse(large.fixed | tested)
    slopes = large.problem.design.parameters_of("slope")
    n_contrasts = int((tested & ~large.fixed).sum()) - int(len(slopes) > 0 and tested[slopes].all())
    return Restriction(
        n_contrasts, lambda vectors: large.model_covariance.times(vectors) - within.times(vectors), tested
    )


def _restriction(small: Solution, large: Solution) -> Restriction:
    from scipy.linalg import null_space

    placed, size = placement(small, large), len(large.parameters)
    assert placed is not None
    tested = np.abs(placed) < 1e-6
    if (~tested).sum() == len(small.parameters) and (
        size > MAX_DENSE or not movers(large.limit.directions)[tested].any()
    ):
        return holding(large, tested)
    if size > MAX_DENSE:
        raise DataError(
            f"Under a design or clusters, models with more than {MAX_DENSE:,} parameters can be compared only if the "
            "smaller simply lacks some of the larger's coefficients. Give both the same codings and anchors."
        )
    slopes = np.zeros((size, 1))
    of_slopes = large.problem.design.parameters_of("slope")
    slopes[of_slopes, 0] = large.parameters[of_slopes]  # they cannot all grow at once
    untested = np.hstack([embedding(small, large), large.limit.directions, np.eye(size)[:, large.fixed], slopes])
    contrasts = null_space(untested.T, rcond=1e-7)
    moved = large.model_covariance.times(contrasts)
    return Restriction(
        contrasts.shape[1],
        lambda vectors: moved @ np.linalg.solve(contrasts.T @ moved, moved.T @ vectors),
        np.abs(contrasts).max(axis=1, initial=0) > 1e-6,
    )


def _effects(large: Solution, restriction: Restriction, priors: Flags, df: int, corrected: bool) -> Floats:
    """The weights of the chi-squares that the statistic is a sum of, rising. `priors` marks rows of the priors' root.

    They are the eigenvalues of the tested contrasts' covariance under the hypothesis, over the model's covariance.
    """
    # A contrast that is infinite, or a variance at zero, has no effect of its own and takes the mean of the others.
    if not restriction.n_contrasts:
        return np.full(df, large.design_effect if corrected else 1.0)

    def largest_eigenvalues(root: Floats) -> Floats:
        values = np.append(np.zeros(restriction.n_contrasts), np.linalg.eigvalsh(root @ restriction.times(root.T)))
        return np.sort(values)[-restriction.n_contrasts :]

    if corrected and isinstance(large.covariance, Sandwich):
        root = large.covariance.root
        return largest_eigenvalues(root[~np.append(np.zeros(len(root) - len(priors), dtype=bool), priors)])
    return 1 - largest_eigenvalues(large.prior_root[priors])[::-1]
