"""The residuals of a fitted model in separate parts of its sample, on which R1c and Andersen's test rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rasch import limits
from rasch.cml.conditional import sum_moments
from rasch.cml.estimation import whitening
from rasch.cml.sample import Calibration
from rasch.cml.sufficient import runs
from rasch.common.arrays import Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.significance import TestResult, rao_scott, rao_scott_from_sums

_LEAST_SHARE = 0.01  # ignoring a direction with less makes a chi-square too small by under 0.01


@dataclass(frozen=True, eq=False)
class SamplePart:
    """Some informative persons, with the category totals of the items that they answered."""

    rows: Ints
    parameters: Ints
    observed: Floats
    expected: Floats
    answers: Floats
    """The weight of the answers to each item."""
    whitening: Floats
    """Turns the residuals into uncorrelated ones of variance 1."""
    sensitivity: Floats
    """How those move with the parameters."""

    @property
    def rank(self) -> int:
        return int(self.whitening.shape[1])

    @property
    def residuals(self) -> Floats:
        return (self.observed - self.expected) @ self.whitening


def part_of(fitted: Calibration, rows: Ints, within: Floats | None = None, least_variance: float = 0.0) -> SamplePart:
    """`within` limits the residuals to the directions that a constrained model can follow.

    Combinations of the category totals whose variance is below `least_variance` are left out.
    """
    solution, support = fitted.solution, fitted.solution.support
    statistics = fitted.statistics_of(rows)[0]
    cells, totals = statistics.cells, statistics.totals
    moments = sum_moments(support, solution.parameters, cells)
    asked = np.flatnonzero(cells.sets.sum(axis=0)[support.item])
    information = moments.information[asked][:, asked]
    root = whitening(information, cells.weight.sum(), None if within is None else within[asked])
    if least_variance:
        root = _without_rare(root, information, support.item[asked], least_variance)
    observed, expected = totals[support.free][asked], moments.expected[asked]
    return SamplePart(rows, asked, observed, expected, totals.sum(axis=1), root, information @ root)


def _without_rare(root: Floats, information: Floats, item: Ints, least_variance: float) -> Floats:
    """The whitening of only those principal components of the category totals that vary enough.

    The components are those of all the categories' totals, so that it does not matter which end of an item is its
    lowest. That category has no parameter, and its total falls by what the item's other totals gain.
    """
    loadings = information @ root  # how the totals move with each standardised residual
    lowest = np.add.reduceat(loadings, runs(item)[0])
    variances, components = np.linalg.eigh(loadings.T @ loadings + lowest.T @ lowest)
    kept = variances >= least_variance
    return root if kept.all() else root @ components[:, kept]


def absorbed_directions(fitted: Calibration, parts: Sequence[SamplePart], within: Floats | None) -> Floats:
    """Orthonormal directions of the parts' stacked residuals that estimation uses up.

    The parameters that are estimated lie `within` some directions, or are all free.
    """
    solution = fitted.solution
    root = whitening(solution.moments.information, solution.statistics.cells.weight.sum(), within)
    movement = np.vstack([part.sensitivity.T @ root[part.parameters] for part in parts])
    # Each share is how much of the information on some parameters lies in these residuals: 1 if none was left out.
    shares, directions = np.linalg.eigh(movement.T @ movement)
    felt = shares > _LEAST_SHARE
    absorbed: Floats = movement @ (directions[:, felt] / np.sqrt(shares[felt]))
    return absorbed


def degrees_of_freedom(fitted: Calibration, parts: Sequence[SamplePart]) -> int:
    return sum(part.rank for part in parts) - fitted.solution.n_parameters


def design_corrected(
    name: str, statistic: float, fitted: Calibration, parts: Sequence[SamplePart], note: str
) -> TestResult:
    """The Rao-Scott test of a statistic that behaves as the sum of the parts' squared residuals."""
    sampling = fitted.sample.sampling
    ends = np.cumsum([0, *(part.rank for part in parts)]).tolist()
    require_within(ends[-1], limits.MAX_DESIGN_RESIDUALS, "residuals in this test", "Use fewer groups.")
    blocks = (
        (rows, slice(start, start + part.rank), gradients[:, part.parameters] @ part.whitening)
        for part, start in zip(parts, ends, strict=False)
        for rows, gradients in fitted.gradients(part.rows)
    )
    # Estimation takes these directions out of the residuals. The design effects are the eigenvalues of what is left.
    fitted_away = absorbed_directions(fitted, parts, fitted.solution.basis)
    df, design_df = ends[-1] - fitted_away.shape[1], sampling.select(fitted.informative).df
    if sampling.n_root_rows < ends[-1]:
        root = sampling.covariance_root(blocks, ends[-1])
        root = root - root @ fitted_away @ fitted_away.T
        products = root @ root.T  # with the same nonzero eigenvalues as root' root, which is too large to form
        return rao_scott_from_sums(name, statistic, df, (products.trace(), (products**2).sum()), design_df, note)
    covariance = sampling.covariance_of_parts(blocks, ends[-1])
    covariance -= fitted_away @ (fitted_away.T @ covariance)
    covariance -= (covariance @ fitted_away) @ fitted_away.T
    return rao_scott(name, statistic, df, covariance, design_df, note)
