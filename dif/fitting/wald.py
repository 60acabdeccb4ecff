"""Wald tests of a fit's parameters, whether they are estimated freely or shrunk, and under any design."""

import numpy as np

from dif.fitting.reported import Reported
from dif.fitting.solution import Solution
from rasch.common.arrays import Floats, Ints
from rasch.common.significance import TestResult, rao_scott

_LEAST_TOTAL = 1e-3  # of a shrunk statistic's weights. A smaller one is within the fit's own tolerance.
_NO_EVIDENCE = "the answers say next to nothing about it"


def coefficient_test(name: str, reported: Reported, parameters: Ints) -> TestResult:
    """The test that some of a fit's listed coefficients, which no prior pulls, are zero."""
    values, model = reported.parameters[parameters], reported.covariance(parameters, by_design=False)
    varying = reported.covariance(parameters) if reported.fitted.has_sandwich else None
    return _test(name, reported.fitted, parameters, values, model, varying, np.zeros_like(model))


def wald_test(name: str, solution: Solution, parameters: Ints, contrasts: Floats | None = None) -> TestResult:
    """The test that slopes or shapes, or these (contrast, parameter) combinations of them, are zero.

    A prior on the parameters pulls them towards that hypothesis, so under it they vary less than their covariance says.
    """
    contrasts = np.eye(len(parameters)) if contrasts is None else contrasts
    vectors = np.zeros((len(solution.parameters), len(contrasts)))
    vectors[parameters] = contrasts.T
    moved = solution.model_covariance.times(vectors)
    values, model = contrasts @ solution.parameters[parameters], vectors.T @ moved
    from_priors = _prior_part(solution, parameters, moved)
    if not from_priors.any() and not solution.has_sandwich:
        return _test(name, solution, parameters, values, model, None, from_priors)
    varying = vectors.T @ solution.covariance.times(vectors) - from_priors
    return _test(name, solution, parameters, values, model, varying, from_priors)


def _prior_part(solution: Solution, parameters: Ints, moved: Floats) -> Floats:
    """What the priors on these parameters add to the covariance of some contrasts. `moved` is it times those."""
    root = solution.prior_root[solution.prior_root[:, parameters].any(axis=1)] @ moved
    return np.asarray(root.T @ root)


def _test(
    name: str,
    solution: Solution,
    parameters: Ints,
    values: Floats,
    model: Floats,
    varying: Floats | None,
    from_priors: Floats,
) -> TestResult:
    """`varying` is the values' covariance under the hypothesis, unless that is the `model`'s."""
    try:
        statistic = float(values @ np.linalg.solve(model, values))
    except np.linalg.LinAlgError:
        return TestResult.not_testable(name, "the estimates have no standard errors")
    if varying is None:
        return TestResult.chi_square(name, statistic, len(values))
    effects = np.linalg.solve(model, varying).astype(np.float64)
    if solution.has_sandwich:
        unshrunk = len(values) - np.trace(np.linalg.solve(model, from_priors))
        return shrunk_rao_scott(name, statistic, len(values), effects, solution.joint_df(parameters), unshrunk)
    return shrunk_chi_square(name, statistic, len(values), np.trace(effects), np.einsum("ij,ji->", effects, effects))


def shrunk_rao_scott(
    name: str, statistic: float, df: int, effects: Floats, design_df: float, total: float
) -> TestResult:
    """Shrinkage lowers the `effects` too, and is no design effect. `total` is their sum if there were no design."""
    if not total > _LEAST_TOTAL:
        return TestResult.not_testable(name, _NO_EVIDENCE)
    note = "" if total == df else "Scaled up, as the parameters are shrunk."
    return rao_scott(name, statistic * (df / total), df, effects * (df / total), design_df, note)


def shrunk_chi_square(name: str, statistic: float, df: int, total: float, squares: float) -> TestResult:
    """For a statistic that is a sum of chi-squares with weights below 1, given the sums of those and of their squares.

    The p-value is from the multiple of a chi-square that has the same mean and variance (Satterthwaite).
    """
    from scipy.special import chdtrc

    if not total > _LEAST_TOTAL or not squares > 0:
        return TestResult.not_testable(name, _NO_EVIDENCE)
    statistic, effective = max(statistic, 0.0), total**2 / squares
    p_value = float(chdtrc(effective, statistic * total / squares))
    note = f"The parameters are shrunk, so p is from {squares / total:.2f} times a chi-square on {effective:.1f} df."
    return TestResult(name, statistic, df, p_value, "scaled chi-square", note)


def equal_slopes_test(solution: Solution) -> TestResult:
    name, slopes = "Equal slopes", solution.problem.design.parameters_of("slope")
    if not len(slopes):
        return TestResult.not_testable(name, "the model takes the slopes to be equal")
    slopes = slopes[~solution.fixed[slopes]]
    if len(slopes) < 2:
        return TestResult.not_testable(name, "fewer than two items have answers that vary")
    return wald_test(name, solution, slopes, np.diff(np.eye(len(slopes)), axis=0))


def normal_shape_test(solution: Solution) -> TestResult:
    name, shapes = "Normal trait", solution.problem.design.parameters_of("shape")
    if not len(shapes):
        return TestResult.not_testable(name, "the model takes the trait to be normal")
    return wald_test(name, solution, shapes)
