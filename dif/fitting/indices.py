"""The limited-information test of fit C2, and the indices that follow from it. docs/methods/fit.md has the mathematics.

With the margins' residuals r and derivatives D, both standardised by the margins' covariance, the statistic is what is
left of r'r after regressing r on D. So its distribution is the same whether or not the estimates are shrunk.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dif.design.variance_groups import SMALLEST_GROUP
from dif.fitting.margins import Margins
from dif.fitting.sandwich import design_root
from dif.fitting.solution import Solution
from dif.fitting.wald import shrunk_chi_square
from dif.problem import MAX_DENSE, Problem
from rasch.cml.routing import find_routing
from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Floats, Ints, members
from rasch.common.bounds import require_within
from rasch.common.doubts.declarations import if_as_coded
from rasch.common.errors import DataError
from rasch.common.sampling import Sampling
from rasch.common.sampling.totals import Parts
from rasch.common.significance import TestResult, rao_scott_from_sums

INDICES = ("statistic", "df", "p_value", "rmsea", "rmsea_lower", "rmsea_upper", "srmsr", "cfi", "tli", "scaling")
_MOST_IN_GROUP, _MOST_MARGINS, _MOST_VALUES = 4_000, 20_000, 500_000_000
# A count that is expected m times adds 2 + 1 / m to the statistic's variance, where the chi-square allows for 2. So a
# margin is left out if, given the others, it varies less than a count with this expectation.
_LEAST_EXPECTED = 0.2
# The step for derivatives, in parameters of the size of a logit. A direction that moves the margins by less than a
# millionth of what the strongest does is within their error.
_STEP, _NULL = 1e-7, 1e-12
_RMSEA_ENDS = (0.95, 0.05)  # the customary 90% interval


def fit_indices(solution: Solution) -> "pd.Series[float]":
    problem = solution.problem
    if problem.settings.method != "adaptive":
        raise DataError(f"The bias of method={problem.settings.method!r} would pass for misfit. Leave `method` out.")
    if not solution.converged:
        raise DataError("The model did not converge, so its fit cannot be tested.")
    groups = [Margins(solution, rows) for rows in _group_rows(problem)]
    _require_size(problem, groups)
    _refuse_routing(problem)
    misfit = _misfit(solution, groups)
    test, df = misfit.test, misfit.test.df

    counts = np.concatenate([group.pair_counts for group in groups])
    observed, expected = np.hstack([[group.correlations(sums) for sums in group.sums] for group in groups])
    varies = np.isfinite(observed + expected)
    srmsr = np.sqrt(np.average((observed - expected)[varies] ** 2, weights=counts[varies]))
    # If the items were independent, so would their correlations be, each with a variance of one over its count.
    baseline, baseline_df = counts[varies] @ observed[varies] ** 2 / misfit.scaling, varies.sum()
    excess = max(test.statistic - df, 0.0)
    cfi = 1 - excess / max(baseline - baseline_df, excess) if excess else 1.0
    tli = (baseline / baseline_df - test.statistic / df) / (baseline / baseline_df - 1)

    n_persons = sum(group.pair_counts.mean() for group in groups if len(group.pair_counts))
    noncentralities = np.array([excess, *(_noncentrality(test.statistic, df, end) for end in _RMSEA_ENDS)])
    rmsea = np.sqrt(noncentralities * misfit.scaling * len(groups) / (df * max(n_persons - 1, 1)))
    values = [test.statistic, df, test.p_value, *rmsea, srmsr, cfi, tli, misfit.scaling]
    return pd.Series(values, INDICES, dtype=float, name="C2")


def _group_rows(problem: Problem) -> list[Ints]:
    """The rows of each combination of the model's categorical and two-valued columns, with the small ones pooled."""
    profiles = problem.profiles
    group = profiles.groups([name for name, column in profiles.variables.items() if column.is_grouping])[0]
    group = group[profiles.of_row]
    is_small = np.bincount(group, problem.sample.counts) < SMALLEST_GROUP
    kept, group = np.unique(np.where(is_small[group], -1, group), return_inverse=True)
    return members(group, len(kept))


def _require_size(problem: Problem, groups: Sequence[Margins]) -> None:
    sizes = np.array([len(group.counts) for group in groups])
    what, remedy = "answers and pairs of items to test the fit by", "Test a shorter scale, or fewer groups at a time."
    require_within(sizes.max(), _MOST_IN_GROUP, f"{what} in one group", remedy)
    require_within(sizes.sum(), _MOST_MARGINS, f"{what} in all the groups", remedy)
    require_within(sizes @ [len(group.rows) for group in groups], _MOST_VALUES, f"{what}, times the rows", remedy)
    require_within(problem.n_parameters, MAX_DENSE, "parameters in a model whose fit is tested", remedy)


def _refuse_routing(problem: Problem) -> None:
    """The likelihood allows for a route that follows earlier answers, but the margins do not."""
    answers, sampling = problem.sample.answers, problem.sample.sampling
    rows = np.flatnonzero(problem.sample.used)
    sample = ConditionalSample(answers.items, answers.codes, problem.settings.model, answers.scores, sampling, rows)
    if routing := find_routing(problem.data, sample):
        raise DataError(
            f"This looks like a routed or adaptive test: {routing.evidence}. The model allows for that, but the test "
            f"of its fit would take it for misfit. {if_as_coded('the answers did not decide it', routing.item)}"
        )


class Misfit(NamedTuple):
    test: TestResult
    scaling: float
    """What the statistic was divided by, to give it the mean of its chi-square."""


def _misfit(solution: Solution, groups: Sequence[Margins]) -> Misfit:
    from scipy.linalg import solve_triangular
    from scipy.linalg.lapack import dpstrf

    problem, sampling = solution.problem, _sampling(solution.problem)
    sizes = np.cumsum([0, *(len(group.counts) for group in groups)])
    root = np.zeros((0, sizes[-1]))
    if sampling.design_based:
        root = design_root(sampling, _residuals(groups, sampling, sizes), sizes[-1])

    # Sums of squares and products of the standardised columns: the parameters, the design's root, and the residuals.
    n_parameters, n_margins = problem.n_parameters, 0
    others = n_parameters + np.arange(len(root) + 1)
    products = np.zeros((others[-1] + 1,) * 2)
    for group, start, (moved, derivatives) in zip(groups, sizes, _derivatives(solution, groups), strict=False):
        factor, order, rank, _ = dpstrf(group.covariance(), tol=_LEAST_EXPECTED, lower=True)
        columns = np.vstack([*derivatives, root[:, start : start + len(order)], np.subtract(*group.sums)])
        standardised = solve_triangular(factor[:rank, :rank], columns.T[order[:rank] - 1], lower=True)
        products[np.ix_(*[np.append(moved, others).astype(int)] * 2)] += standardised.T @ standardised
        n_margins += rank

    in_margins, beyond = _parameters(solution, groups)
    left, rank = _regressed(products, in_margins, np.append(beyond, others))
    if (df := n_margins - rank) < 1:
        raise DataError(
            "The model can reproduce every item's answers and every two items' correlation, so no degrees of freedom "
            "are left to test its fit. That takes four items, or three with equal slopes, and more with guessing."
        )
    # Estimating the other parameters still shrinks the residuals in a few directions (Chernoff and Lehmann).
    of_beyond, of_design = slice(len(beyond)), slice(len(beyond), -1)
    taken = np.linalg.eigvals(left[of_beyond, of_beyond] @ solution.model_covariance.among(beyond)).real.clip(0, 1)
    total, squares = df - taken.sum(), df - (taken * (2 - taken)).sum()
    test = shrunk_chi_square("C2", left[-1, -1], df, total, squares)
    if sampling.design_based and test.df:
        effects = left[of_design, of_design] * total / df
        total, squares = np.trace(effects), (effects**2).sum() * df * squares / total**2
        design_df = sampling.df if sizes[-1] <= MAX_DENSE else min(sampling.df, len(root))
        test = rao_scott_from_sums("C2", left[-1, -1], df, (total, squares), design_df, "")
    if not test.df:
        raise DataError(f"The model's fit. {test.note}")
    return Misfit(replace(test, statistic=max(left[-1, -1], 0) * df / total), total / df)


def _sampling(problem: Problem) -> Sampling:
    """Persons of one cluster are not independent, so without a design the clusters are the PSUs."""
    sample = problem.sample
    if sample.clusters is None or sample.sampling.design_based:
        return sample.sampling
    return replace(problem.settings.sampling, psu=sample.clusters.name).read(problem.data).select(sample.used)


def _residuals(groups: Sequence[Margins], sampling: Sampling, starts: Ints) -> Parts:
    """Each person's, rescaled so that the design's weights become the group's."""
    assert sampling.weight is not None
    for group, start in zip(groups, starts, strict=False):
        rescaling = group.weights / sampling.weight[group.rows]
        for rows, observed, expected in group.by_person():
            yield group.rows[rows], start + np.arange(len(group.counts)), (observed - expected) * rescaling[rows, None]


def _derivatives(solution: Solution, groups: Sequence[Margins]) -> list[tuple[list[int], list[Floats]]]:
    """For each group: the parameters that reach it, and the derivatives of its expected sums in each."""
    design = solution.problem.design
    found: list[tuple[list[int], list[Floats]]] = [([], []) for _ in groups]
    at_limit, used = design.logit_weights(solution.way_out), np.array([group.used_columns for group in groups])
    totals = [group.totals(solution.finite_equations) for group in groups]
    for parameter in np.flatnonzero(~solution.fixed).tolist():
        moved = solution.parameters.copy()
        moved[parameter] += _STEP
        equations = design.equations(moved).shifted(at_limit)
        columns = design.entries.covariate[design.entries.parameter == parameter]
        for number in np.flatnonzero(used[:, columns if len(columns) else [0]].any(axis=1)).tolist():
            found[number][0].append(parameter)
            found[number][1].append((groups[number].totals(equations) - totals[number]) / _STEP)
    return found


def _parameters(solution: Solution, groups: Sequence[Margins]) -> tuple[Floats, Ints]:
    """The (parameter, direction) movements that the margins determine, and the parameters that lie beyond them.

    Those are the trait's shape, the clusters' variance, and the terms that vary within a group. The margins say little
    of them, so a regression on them would spend degrees of freedom on arbitrary directions.
    """
    design, varying = solution.problem.design, np.any([group.varying_columns for group in groups], axis=0)
    beyond = np.arange(len(solution.parameters)) >= design.n_parameters
    beyond[design.parameters_of("shape")] = True
    beyond[design.entries.parameter[varying[design.entries.covariate]]] = True
    directions, slopes = np.diag(~beyond).astype(np.float64), design.parameters_of("slope")
    if len(slopes):  # they cannot all grow at once
        unit = solution.parameters[slopes] * ~solution.fixed[slopes]
        directions[np.ix_(slopes, slopes)] -= np.outer(unit, unit) / (unit @ unit)
    return directions, np.flatnonzero(beyond)


def _regressed(products: Floats, directions: Floats, kept: Ints) -> tuple[Floats, int]:
    """The products of the kept columns' residuals on some combinations of the first columns, and the rank of those."""
    first = slice(len(directions))
    values, vectors = np.linalg.eigh(directions.T @ products[first, first] @ directions)
    spanned = values > _NULL * values[-1]
    explained = products[kept, first] @ directions @ (vectors[:, spanned] / np.sqrt(values[spanned]))
    return products[np.ix_(kept, kept)] - explained @ explained.T, int(spanned.sum())


def _noncentrality(statistic: float, df: float, below: float) -> float:
    """That of the chi-square which has this share below the statistic, or 0 if even the central one has less."""
    from scipy.special import chdtr, chndtr

    if chdtr(df, statistic) <= below:
        return 0.0
    low, high = 0.0, float(np.sqrt(statistic) + 3) ** 2
    for _ in range(50):  # to the last digits, and in less time than scipy.optimize takes to load
        middle = (low + high) / 2
        low, high = (middle, high) if chndtr(statistic, df, middle) > below else (low, middle)
    return low
