"""The result of fitting one DIF model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dif.fitting.indices import fit_indices
from dif.fitting.loadings import omega
from dif.fitting.reported import Reported
from dif.fitting.solution import Solution
from dif.formula import Term
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted
from rasch.common.results import Result
from rasch.common.significance import TestResult
from rasch.common.witness import Witness


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A mixed-logit model of answers. Coefficients are easiness: a positive one makes a high answer more likely.

    Attributes
    ----------
    coefficients
        By name: estimate, se, z, p_value, lower and upper (95%), difficulty, kind, item, term and status. `kind` is
        "item", "trait", "dif", "slope_dif" or "style". `status` is "estimated", "separated" (an infinite estimate,
        with a profile bound and no Wald test), "not estimable" or "fixed" (at zero, by a constraint). The trait's
        terms, like `variances`, are those of the normal trait that best reproduces the answers.
    slopes
        By item: estimate and se. Their root mean square is 1. Under `slope_dif` they are the reference group's.
    loadings
        By item: standardised loadings in the whole sample, on the main "trait" and then on each factor.
    guessing
        By item: the chance of a right answer without knowing it, as estimate and se; or None in a model without it.
        A chance that was given has no se.
    factors
        For the items that have one: its name (factor), and the item's slope on it in logits per standard deviation
        (estimate, se); or None in a model without factors. A slope that is at_boundary, of zero or infinity, has no se.
    variances
        Of the trait: "person" or one for each group, then the cluster column's. Where the trait has several terms that
        are not crossed, there is one for each level of each.
    shape
        For the same groups: the trait's skewness and excess kurtosis, which are 0 for a normal trait.
    ends
        "floor" and "ceiling", each if the scores pile up there and the trait's shape therefore allows for it.
    equal_slopes, normal_shape
        Wald tests of the two assumptions of the Rasch model with a normal trait. If neither rejects, that model would
        have described these answers too.
    deviance
        Minus twice the log-likelihood, plus the penalty for shrunk slopes, spreads, shapes and guessing, if any.
    n_parameters, effective_parameters
        The count, and what AIC and BIC charge for: the count times the mean design effect, which is 1 unless the
        fit is `weighted` or `cluster_robust`.
    aic, bic
        BIC takes the number of answers as n.
    n_persons, n_answers, n_dropped
        The persons and answers that were used, and the persons that were not.
    items, anchors
        All the items, and those without DIF terms.
    trait, dif, slope_dif
        The formulas as fitted. An item's `slope_dif` terms are in its `dif` too.
    terms
        The factors of each entry in the coefficients' `term` column.
    reference
        Each category's reference level.
    constraints, model, method, cluster
        As given to `dif.fit`.
    slope_model, shape_model
        The options `slopes` and `shape` as fitted.
    spread_model
        What the trait's variance goes by: the trait's "terms", variance "groups", or nothing ("one").
    weighted
        Whether standard errors and tests come from a sample design.
    cluster_robust
        Whether they come from the differences between the clusters instead, and so allow items to vary between those.
    icc, cluster_effects
        The clusters' share of the trait's unexplained variance; and by cluster: n_persons, estimate, se, lower, upper.
    converged, iterations, nodes
        How the search ended, and the quadrature nodes per person, which are 1 for the other methods.
    notes
        What was left out, and why a number is missing or infinite.
    """

    coefficients: pd.DataFrame
    slopes: pd.DataFrame
    loadings: pd.DataFrame
    guessing: pd.DataFrame | None
    factors: pd.DataFrame | None
    variances: pd.Series
    shape: pd.DataFrame
    ends: tuple[str, ...]
    equal_slopes: TestResult
    normal_shape: TestResult
    deviance: float
    n_parameters: int
    effective_parameters: float
    aic: float
    bic: float
    n_persons: int
    n_answers: int
    n_dropped: int
    items: tuple[str, ...]
    anchors: tuple[str, ...]
    trait: str
    dif: dict[str, str]
    slope_dif: dict[str, str]
    terms: dict[str, Term]
    reference: dict[str, str]
    constraints: dict[str, Any]
    model: str
    slope_model: str
    shape_model: str
    spread_model: str
    method: str
    weighted: bool
    cluster: str | None
    cluster_robust: bool
    icc: float | None
    cluster_effects: pd.DataFrame | None
    converged: bool
    iterations: int
    nodes: int
    notes: tuple[str, ...]
    _reported: Reported = field(repr=False)
    _witness: Witness | None = field(default=None, repr=False)

    @property
    def _solution(self) -> Solution:
        return self._reported.fitted

    @property
    def omega(self) -> float:
        """The share of the plain score's variance that is the main trait's. Like alpha, it is for the median number of
        answers. Without factors it is the score's reliability, and with them it is omega hierarchical."""
        return omega(self._solution)

    @property
    def explained_common_variance(self) -> float:
        """The main trait's share of all the squared loadings. It is 1 in a model without factors."""
        squares = (self.loadings**2).sum()
        return float(squares.iloc[0] / squares.sum())

    def indices(self) -> "pd.Series[float]":
        """How well the model reproduces each item's answers and each two items' correlation, in each of its groups.

        statistic, df and p_value are the limited-information test C2, which for binary items is M2. Then come rmsea
        with its 90% interval (rmsea_lower, rmsea_upper), srmsr, cfi and tli. The statistic has been divided by
        `scaling`, which under a design is the mean design effect. Where there is no test, an error gives the reason.
        """
        return fit_indices(self._solution)

    def covariance(self, names: str | Iterable[str] | None = None) -> pd.DataFrame:
        """The covariance of the coefficients with these `names`, or of all; NaN for one without a finite estimate.

        An item's slope is named like "q1[slope]".
        """
        design = self._solution.problem.design
        positions = np.arange(design.n_listed) if names is None else np.array(design.find(as_names(names)), dtype=int)
        finite = np.append(np.isfinite(self.coefficients.estimate), np.ones(len(design.names) - design.n_listed, bool))
        parameters = design.parameter[positions]
        scale = np.where(finite[positions], (parameters >= 0) / design.scale[positions], np.nan)
        matrix = self._reported.covariance(parameters) * scale * scale[:, None]
        index = pd.Index([design.names[position] for position in positions], name="coefficient")
        return pd.DataFrame(matrix, index, index)

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        kind, slopes = self.method, {"auto": "shrunk"}.get(self.slope_model, self.slope_model)
        family = "graded, " if self.model == "graded" else "" if self.guessing is None else "guessing, "
        family += "" if self.factors is None else "bifactor, "
        if (family, self.slope_model, self.shape_model) != ("", "equal", "normal"):
            kind = f"{family}{slopes} slopes, {'flexible' if self.shape_model == 'auto' else 'normal'} trait"
        headline = f"DIF model ({kind}): {counted(self.n_persons, 'person')}, {len(self.items)} items"
        if self.method != "pql":
            headline += f", deviance {self.deviance:.2f}, {counted(self.n_parameters, 'parameter')}"
        shown = self.coefficients[["estimate", "se", "z", "p_value", "lower", "upper"]]
        trait = self.variances.to_frame().join(self.shape) if self.shape_model == "auto" else self.variances.to_frame()
        by_item = [] if self.slope_model == "equal" else [self.slopes.add_prefix("slope_")]
        if self.guessing is not None:
            by_item.append(self.guessing.dropna(axis=1, how="all").add_prefix("guessing_"))
        if self.factors is not None:
            by_item.append(self.factors[["factor"]].join(self.factors[["estimate", "se"]].add_prefix("factor_")))
        return headline, [shown, pd.concat(by_item, axis=1), trait] if by_item else [shown, trait]


def solution_of(fit: Fit) -> Solution:
    if not isinstance(fit, Fit):
        raise DataError(f"This needs the result of `dif.fit`, not a {type(fit).__module__}.{type(fit).__name__}.")
    return fit._solution
