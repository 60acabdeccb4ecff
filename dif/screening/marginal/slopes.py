"""Each group's own slopes: the screen's fit, carried on with every slope and easiness free in every group.

All else stays as it was fitted, the trait's spread and shape too. So the groups share no parameter, and the work grows
only with their number. Holding what was estimated without slope DIF can make its test conservative, but not liberal.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dif.engine.blocks import Model
from dif.engine.cells import Entries, Role, make_blocks
from dif.engine.estimation import Estimate
from dif.engine.grid import GridQuadrature
from dif.engine.solving.information import Inverse, Partition
from dif.engine.solving.newton import maximise
from dif.engine.solving.penalty import Penalty, SlopeShrinkage
from dif.fitting.sandwich import Sandwich, gradient_root
from dif.screening.marginal.fits import FreeFit, NoFitError
from dif.screening.marginal.shrinkage import CorrectedEstimates
from rasch.common.arrays import Flags, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PRIOR_SD = 1.0  # of a change in a slope, which is 1 for a typical item. It only keeps a small group's finite.
_STRIDE = 0.6
_NEAR_EACH = 0.01  # in deviance for each parameter: the last step is then a tenth of a standard error


@dataclass(frozen=True, eq=False)
class OwnSlopes:
    estimates: CorrectedEstimates
    readings: "csr_array"
    """Takes the parameters to the change in each group's slope of each item, in the fit's unit."""


def fit_own_slopes(fit: FreeFit, tested: Flags) -> OwnSlopes:
    """`tested` marks the groups and items that get a slope. Parameter 0 stays at 1, and carries the fitted values."""
    from scipy.sparse import csr_array

    solution, cells = fit.solution, np.ix_(fit.model.groups, fit.model.items)
    shifted, tilted = np.argwhere(fit.model.cells[cells]), np.argwhere(tested[cells])
    slopes = 1 + len(shifted) + np.arange(len(tilted))
    model = _model(fit, shifted, tilted, slopes)
    held, like = np.arange(model.n_parameters) == 0, solution.estimate.likelihood
    assert isinstance(like, GridQuadrature)
    likelihood = GridQuadrature(model, like.person_nodes, like.cluster_nodes)
    optimum = maximise(likelihood, held * 1.0, held, tolerance=_NEAR_EACH * len(held), max_iterations=20)
    if not optimum.converged:
        raise NoFitError("The groups' own slopes did not converge.")
    inverse = optimum.point.information.inverse(held)
    covariance: Inverse | Sandwich = inverse
    if solution.design_based:
        root = gradient_root(solution.problem.sample, Estimate(likelihood, optimum, held))
        covariance = Sandwich.of(inverse, root, root[:0])
    rows = np.ravel_multi_index((fit.model.groups[tilted[:, 0]], fit.model.items[tilted[:, 1]]), tested.shape)
    readings = csr_array((np.ones(len(rows)), (rows, slopes)), shape=(tested.size, len(held)))
    return OwnSlopes(CorrectedEstimates.unchanged(optimum.parameters, covariance), readings)


def _model(fit: FreeFit, shifted: Ints, tilted: Ints, slopes: Ints) -> Model:
    """`shifted` and `tilted` list the profiles and items that get an easiness and a slope of their own."""
    problem, size = fit.solution.problem, int(slopes[-1]) + 1
    n_profiles, top_scores = len(fit.model.groups), problem.design.top_scores
    cell, score = np.nonzero(np.arange(1, top_scores.max() + 1) <= top_scores[shifted[:, 1], None])
    parts = [
        *_fitted_entries(fit),
        (Role.STEP, shifted[cell, 1], score + 1, shifted[cell, 0] + 1, cell + 1, score + 1.0),
        (Role.SLOPE, tilted[:, 1], 0, tilted[:, 0] + 1, slopes, 1.0),
    ]
    entries = Entries(*map(np.concatenate, zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)))
    covariates = np.vstack([np.ones(n_profiles), np.eye(n_profiles)])
    family, profiles = fit.solution.equations.family, fit.group_of_profile[problem.rows.profiles]
    rows = replace(problem.rows, family=family, profiles=profiles, covariates=covariates)
    blocks = make_blocks(rows, entries, by_pattern=True)
    partition = Partition.cheapest(size, [block.parameters for block in blocks], np.zeros(1, dtype=np.intp))
    prior = SlopeShrinkage(slopes[:0], slopes, slopes, np.full(len(slopes), _PRIOR_SD**-2))
    penalty = Penalty((), prior, (), slopes[:0], np.where(np.arange(size) >= slopes[0], _STRIDE, np.inf))
    nothing = np.zeros(size, dtype=bool)
    return replace(problem.model, blocks=blocks, partition=partition, is_linear=nothing, is_sd=nothing, penalty=penalty)


def _fitted_entries(fit: FreeFit) -> list[tuple[Ints | Floats | int, ...]]:
    """The fields of `Entries` for each role's fitted values, profile by profile."""
    equations, covariates = fit.solution.finite_equations, fit.columns
    by_role = {
        Role.STEP: equations.steps * equations.possible[..., None],
        Role.SLOPE: equations.slopes[None],
        Role.SPREAD: equations.spread[None, None],
        Role.SHAPE: equations.shapes[:, None],
    }
    parts: list[tuple[Ints | Floats | int, ...]] = []
    for role, weights in by_role.items():
        values = weights @ covariates
        number, item, profile = np.nonzero(values)
        parts.append((role, item, number, profile + 1, 0, values[number, item, profile]))
    return parts
