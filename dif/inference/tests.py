"""Tests and intervals that go beyond a fit's own table."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from dif.design.coefficients import find
from dif.design.priors import USUAL_SDS
from dif.fitting.intervals import infinite_bound, sd_limits, with_sd
from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import Solution, solve
from dif.fitting.wald import coefficient_test, wald_test
from dif.inference.likelihood_ratio import between, holding, of_restriction, require_likelihood
from rasch.common.columns import as_names
from rasch.common.errors import DataError, listing, require_share
from rasch.common.significance import TestResult, critical_values

_NOT_NORMAL = (
    "The trait is not normal. The test is of its own variances, and not of those shown, which are the best normal "
    "trait's and can differ between groups that differ only in their means."
)


def variance_intervals(fit: Fit, *, level: float = 0.95) -> pd.DataFrame:
    """Each variance with its interval at this `level`: estimate, lower, upper, note.

    Intervals come from the profile likelihood. Where a model has slopes or a shape, those of the persons' variances
    come from the standard error of the log instead.
    """
    solution = _profiled(fit, level)
    problem = solution.problem
    limits = [sd_limits(solution, parameter, level) for parameter in np.flatnonzero(problem.model.is_sd).tolist()]
    if problem.design.log_spread:
        reported = fit._reported
        jacobian = reported.normal.sd_jacobian(problem.shown_groups.covariates).T
        sds = reported.normal.sds[: jacobian.shape[1]]
        errors = np.sqrt((jacobian * reported.times_normal_covariance(jacobian)).sum(axis=0)) / sds
        factors = np.exp(critical_values(solution.df[problem.design.spreads].min(), level) * errors)
        # Below the usual spreads a prior holds the estimate up, so a limit there says nothing against zero.
        lowest = np.where(problem.settings.is_penalised & (sds / factors < USUAL_SDS[0]), 0.0, sds / factors)
        limits = [*zip(lowest, sds * factors, strict=True), *limits]
    lower, upper = np.array(limits).T ** 2
    note = np.where(np.isnan(lower) | np.isnan(upper), "The model did not converge near a limit.", "")
    return pd.DataFrame({"estimate": fit.variances, "lower": lower, "upper": upper, "note": note})


def profile_bound(fit: Fit, name: str, *, level: float = 0.95) -> float:
    """The finite end of the profile interval, at this `level`, of the infinite coefficient with this `name`."""
    solution = _profiled(fit, level)
    design = solution.problem.design
    [position] = find([name], design.names[: design.n_listed])
    estimate = fit.coefficients.estimate.iloc[position]
    if not math.isinf(estimate):
        raise DataError(f"The coefficient {name!r} is not infinite. Its interval is in the fit's coefficients.")
    return float(
        infinite_bound(solution, design.parameter[position], np.sign(estimate), level) / design.scale[position]
    )


def _profiled(fit: Fit, level: float) -> Solution:
    require_likelihood(solution_of(fit), "The model")
    require_share("level", level, 0.95)
    if level < 0.5:
        raise DataError(f"level is the interval's coverage, from 0.5 to 1, not {level!r}. Did you mean {1 - level:g}?")
    return fit._solution


def cluster_test(fit: Fit) -> TestResult:
    """The likelihood-ratio test that the cluster variance is zero, with the chi-square mixture of a boundary."""
    solution, name = solution_of(fit), "Cluster variance against zero"
    require_likelihood(solution, "The model")
    if fit.cluster is None:
        return TestResult.not_testable(name, "the model has no clusters")
    omega = solution.problem.model.cluster_sd
    assert omega is not None
    restricted = with_sd(solution, omega, 0.0) if solution.parameters[omega] else solution.estimate
    tested = np.arange(len(solution.parameters)) == omega
    return of_restriction(name, restricted, solution, 1, lambda: holding(solution, tested), boundary=True)


def equal_variances_test(fit: Fit) -> TestResult:
    """The test that all persons have one trait variance: Wald's in a penalised model, else the likelihood ratio."""
    solution, name = solution_of(fit), "Equal trait variances"
    require_likelihood(solution, "The model")
    problem = solution.problem
    differences = problem.design.parameters_of("spread")[1:]
    if not len(differences) and len(problem.variance_groups.names) == 1:
        return TestResult.not_testable(name, "the model has one trait variance")
    if not problem.settings.is_penalised:
        return between(name, solve(problem.changed(variance_by=None)), solution)
    test = wald_test(name, solution, differences)
    return replace(test, note=f"{test.note} {_NOT_NORMAL}".strip()) if fit.normal_shape.p_value < 0.05 else test


def wald(fit: Fit, names: str | Iterable[str]) -> TestResult:
    """The joint Wald test that the coefficients with these `names` are zero."""
    solution = solution_of(fit)
    design = solution.problem.design
    positions = find(as_names(names), design.names[: design.n_listed])
    name = f"Wald test of {listing(design.names[position] for position in positions)}"
    status = fit.coefficients.status.iloc[positions]
    if (status != "estimated").any() or not positions:
        return TestResult.not_testable(name, "it needs coefficients with finite estimates")
    return coefficient_test(name, fit._reported, np.unique(design.parameter[positions]))
