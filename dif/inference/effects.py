"""Does the DIF matter? Its effect on the gaps between groups and on expected scores."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dif.design.distribution import groupings
from dif.design.equations import Equations
from dif.design.layout import Layout
from dif.design.settings import columns_of
from dif.fitting.moments import N_NODES, trait_nodes
from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import Solution, solve
from dif.fitting.summary import summarise
from dif.formula import Factor
from dif.problem import Problem
from rasch.common.arrays import Flags, Floats
from rasch.common.bounds import require_grouping
from rasch.common.columns import Categories
from rasch.common.covariates import Variable
from rasch.common.errors import DataError
from rasch.common.results import Result

# Values of the trait, in standard deviations from a person's mean, among which the largest difference is sought.
_MIDDLE = np.linspace(-2.5, 2.5, 51)
_VALUES_AT_A_TIME = 1_000_000
_SIDES = ("up to", "above")


@dataclass(frozen=True, eq=False, repr=False)
class Impact(Result):
    """What a model's DIF does to the comparison of groups.

    Attributes
    ----------
    gaps
        By trait term: with_dif, with_dif_se, without_dif, without_dif_se, change, and change_in_sds (of the trait).
        The last is for one standard deviation of any number in the term, so that the terms can be ranked.
    scores
        By group: n_persons, the expected sum score with_dif and without_dif at the same trait, their difference, and
        the largest_difference within 2.5 standard deviations of the group's mean. Scores count from 0, over all items.
        A numeric DIF column forms two groups, at its median. Terms that do not interact are reported one by one.
    notes
        What "without DIF" means, and why a number is missing.
    """

    gaps: pd.DataFrame
    scores: pd.DataFrame
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return "The effect of DIF on group gaps and expected scores", [self.gaps, self.scores]


def impact(fit: Fit) -> Impact:
    """Refit without the DIF terms to see how the gaps move, and remove them from the fit to see how scores do."""
    solution = solution_of(fit)
    problem = solution.problem
    if not fit.dif:
        raise DataError("The model has no DIF terms, so there is no effect to report. Give `dif`.")
    plain = summarise(solve(problem.with_dif(None)), bounds=False)
    with_dif, without = (
        each.coefficients[each.coefficients.kind == "trait"].set_index("term") for each in (fit, plain)
    )
    sd = np.sqrt(fit._reported.normal.person_variance + solution.equations.cluster_sd**2)
    steps = [math.prod(_usual_step(problem, factor) for factor in fit.terms[term]) for term in with_dif.index]
    gaps = pd.DataFrame(
        {
            "with_dif": with_dif.estimate,
            "with_dif_se": with_dif.se,
            "without_dif": without.estimate,
            "without_dif_se": without.se,
            "change": with_dif.estimate - without.estimate,
            "change_in_sds": (with_dif.estimate - without.estimate) * steps / (sd or np.nan),
        }
    )
    scores = _expected_scores(solution)
    notes = [
        "Without DIF, every group has the item parameters of the reference levels, with a two-valued column at its "
        "lower value and any other numeric column at its mean."
    ]
    if not np.isfinite(gaps.to_numpy()).all() or scores.isna().to_numpy().any():
        notes.append("Values are missing where a coefficient has no finite estimate, or the trait has no variance.")
    if not (fit.converged and plain.converged):
        notes.append("A fit did not converge. Do not use these numbers.")
    return Impact(gaps, scores, tuple(notes))


def _usual_step(problem: Problem, factor: Factor) -> float:
    """From one group to another, or one standard deviation of a number."""
    variable = problem.profiles.variables[factor.column]
    if variable.is_grouping:
        return 1.0 if variable.levels is not None else float(np.ptp(variable.values))
    return float(np.sqrt(np.cov(variable.values, aweights=problem.profile_weights, bias=True)))


def _expected_scores(solution: Solution) -> pd.DataFrame:
    problem, design, sample = solution.problem, solution.problem.design, solution.problem.sample
    profiles, weights = problem.profiles, problem.profile_weights
    columns = list(dict.fromkeys(entry.factors for entry in design.coefficients if entry.kind == "dif"))
    grouped = {name: _as_groups(profiles.variables[name], weights) for name in columns_of(columns)}
    found = groupings(columns, replace(profiles, variables=grouped))
    for _, names in found:
        require_grouping(" and ".join(grouped), len(names), sample.sampling.n_persons)
    both = (solution.finite_equations, _without_dif(solution))
    curves = np.stack([_sum_scores(equations, design.covariates) for equations in both])
    # A sum over all items is unknown for a group that was never asked one of them.
    for direction in solution.identification.directions.T:
        with_dif = design.logit_weights(direction)
        without = _at_baseline(design, with_dif, design.logit_weights(direction, _is_dif(design)))
        for curve, moved in zip(curves, (with_dif[1], without[1]), strict=True):
            curve[:, (np.abs(moved[moved.any(axis=1)] @ design.covariates) > 1e-6).any(axis=0)] = np.nan
    tables = []
    for group, names in found:
        totals = np.array([[np.bincount(group, values * weights) for values in curve] for curve in curves])
        with_dif, without = totals / np.bincount(group, weights)
        differences = with_dif - without
        table = {
            "n_persons": np.bincount(group[profiles.of_row], sample.counts).astype(int),
            "with_dif": with_dif[0],
            "without_dif": without[0],
            "difference": differences[0],
            "largest_difference": differences[1:][np.abs(differences[1:]).argmax(axis=0), np.arange(len(names))],
        }
        tables.append(pd.DataFrame(table, pd.Index(names, name="group")))
    return pd.concat(tables)


def _as_groups(variable: Variable, weights: Floats) -> Variable:
    """DIF by a number cancels out over the whole sample, so the number is cut at its median."""
    if variable.is_grouping:
        return variable
    values, position = np.unique(variable.values, return_inverse=True)
    cumulative = np.bincount(position, weights).cumsum()
    cut = values[min(int(np.searchsorted(cumulative, cumulative[-1] * (0.5 - 1e-12))), len(values) - 2)]
    codes, levels = (variable.values > cut).astype(np.intp), [f"{variable.name} {side} {cut:g}" for side in _SIDES]
    return Variable(variable.name, codes, Categories(codes, tuple(levels), tuple(levels)))


def _is_dif(design: Layout) -> Flags:
    return np.isin(design.kinds, ("dif", "slope_dif"))


def _at_baseline(design: Layout, with_dif: Floats, without: Floats) -> Floats:
    """Weights on the design's columns in which every DIF term is held at the baseline person's value."""
    held = without.copy()
    held[..., 0] += (with_dif - without) @ design.baseline
    return held


def _without_dif(solution: Solution) -> Equations:
    design, fitted = solution.problem.design, solution.finite_equations
    is_dif = _is_dif(design)
    plain = design.equations(solution.parameters, is_dif).shifted(design.logit_weights(solution.way_out, is_dif))
    steps, slopes = _at_baseline(design, fitted.steps, plain.steps), _at_baseline(design, fitted.slopes, plain.slopes)
    return replace(fitted, steps=steps, slopes=slopes)


def _sum_scores(equations: Equations, covariates: Floats) -> Floats:
    """(1 + point, profile): the expected sum score over the trait's distribution, then at each point of `_MIDDLE`."""
    stride, pieces = max(_VALUES_AT_A_TIME // (N_NODES * equations.possible.size), 1), []
    for some in np.split(covariates, range(stride, covariates.shape[1], stride), axis=1):
        theta, weights = trait_nodes(equations, some)
        middle = equations.mean @ some + np.hypot(equations.sds(some), equations.cluster_sd) * _MIDDLE[:, None]
        at_nodes, at_points = (equations.curves(some, each).expected.sum(axis=0) for each in (theta, middle))
        pieces.append(np.vstack([(at_nodes * weights).sum(axis=0), at_points]))
    return np.hstack(pieces)
