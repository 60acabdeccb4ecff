"""A solution's equations in terms alone, so that they apply to any persons."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dif.calibration.priors import LEAST_SD
from dif.design.covariates import Profiles
from dif.design.equations import Equations
from dif.fitting.solution import Solution
from dif.formula import Factor, Term
from dif.problem import Problem
from rasch.common.arrays import Floats


def scoring_equations(solution: Solution, change: Floats | float = 0.0) -> Equations:
    """At the estimates, or `change` away from them, with the items' infinite coefficients as good as infinite."""
    design, coding = solution.problem.design, solution.problem.variance_groups.coding
    way_out = design.logit_weights(solution.way_out, omit=design.kinds == "trait")
    equations = design.equations(solution.parameters + change).shifted(way_out)
    n_terms, trait = len(design.terms), np.vstack([equations.spread, equations.shapes])
    if not equations.log_spread:
        trait[0, n_terms:] = np.log(np.maximum(np.abs(trait[0, n_terms:]), LEAST_SD))
    # Each variance group's term is the indicator of its values, and the constant stands for the others.
    constant = trait[:, n_terms + (coding.others or 0)]
    by_term: dict[Term, Floats] = dict(zip(design.terms, trait.T, strict=False))
    by_term[()] = by_term[()] + constant
    for values, group in coding.members.items():
        if (difference := trait[:, n_terms + group] - constant).any():
            term = tuple(map(Factor, coding.columns, values))
            by_term[term] = by_term.get(term, 0.0) + difference
    equations = equations.with_more_terms(list(by_term)[n_terms:])
    log_sd, *shapes = np.array(list(by_term.values())).T
    shape_table = np.reshape(shapes, (len(shapes), len(by_term)))
    return replace(equations, spread=log_sd, log_spread=True, shapes=shape_table, cluster_sd=abs(equations.cluster_sd))


def linear_part(problem: Problem, direction: Floats) -> Equations:
    """The easiness and the trait's mean, which a direction in the parameters moves in proportion."""
    design = problem.design
    steps = design.logit_weights(direction, omit=design.kinds == "trait")
    return replace(design.equations(direction), steps=steps).with_more_terms([])


def term_values(terms: Sequence[Term], profiles: Profiles) -> Floats:
    """(term, profile). A level of a numeric column is the indicator of that value."""
    values = np.ones((len(terms), profiles.n_profiles))
    for row, term in zip(values, terms, strict=True):
        for factor in term:
            variable = profiles.variables[factor.column]
            if variable.levels is None and factor.level is not None:
                row *= variable.values == float(factor.level)
            else:
                row *= profiles.column([factor])
    return values
