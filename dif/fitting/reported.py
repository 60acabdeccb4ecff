"""What a fit reports of its trait: the normal trait that best reproduces the answers.

A mean and a variance depend on the tails. Where many persons are at the floor or the ceiling no item reaches those, and
a flexible shape leaves both almost open, however clear a gap is wherever it can be seen. So a second step holds the
slopes and the DIF as the flexible model found them, and fits the rest again with a normal trait.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif.engine.estimation import Estimate
from dif.engine.grid import GridQuadrature
from dif.engine.solving.newton import maximise
from dif.fitting.solution import Solution
from dif.problem import Problem
from rasch.common.arrays import Flags, Floats, Ints

_NEAR = 0.1  # in deviance: a Newton step that promises less is exact to a small part of a standard error
_SLIGHT = 1.0  # past one stride in a shape, the likelihood is far from quadratic in it
_MANY_CELLS = 500  # with fewer, a pass over them costs too little to be worth saving
_RESTATED = ("trait", "spread")


def are_restated(problem: Problem, names: Iterable[str]) -> bool:
    """Whether any of these coefficients is reported from the second step."""
    kinds = problem.design.kinds[problem.design.find(names)]
    return problem.settings.shape != "normal" and bool(np.isin(kinds, _RESTATED).any())


def _start(fitted: Solution, held: Flags) -> Floats:
    """With no shape. If it was slight, the first fit's information tells how the others make up for that."""
    shapes, information = fitted.problem.design.parameters_of("shape"), fitted.estimate.optimum.point.information
    removed = np.zeros_like(fitted.parameters)
    removed[shapes] = fitted.parameters[shapes]
    n_cells = sum(len(block.size) for block in fitted.problem.model.blocks)
    if n_cells < _MANY_CELLS or np.abs(removed).max() > _SLIGHT or not fitted.converged:
        return fitted.parameters - removed
    return fitted.parameters - removed + information.inverse(held).times(information.times(removed))


@dataclass(frozen=True, eq=False)
class Reported:
    """The trait's terms and spreads as `normal` has them, and all the other parameters as `fitted` has them."""

    fitted: Solution
    normal: Solution
    """The second step, or `fitted` itself if that has a normal trait."""

    @classmethod
    def of(cls, fitted: Solution) -> "Reported":
        problem, design = fitted.problem, fitted.problem.design
        if problem.settings.shape == "normal":
            return cls(fitted, fitted)
        # DIF in a slope changes the easiness with the trait's origin, which this step moves.
        tilted = [entry.kind == "dif" and entry.item in problem.formulas.slope_dif for entry in design.coefficients]
        refitted = np.append(design.parameters_of("item", "trait", "spread"), design.parameter[tilted])
        held = fitted.estimate.held | ~np.isin(np.arange(problem.n_parameters), refitted)
        shaped = fitted.estimate.likelihood
        assert isinstance(shaped, GridQuadrature)
        likelihood = shaped.of_normal_trait()
        optimum = maximise(likelihood, _start(fitted, held), held, tolerance=_NEAR)
        return cls(fitted, replace(fitted, estimate=Estimate(likelihood, optimum, held)))

    @property
    def converged(self) -> bool:
        return self.fitted.converged and self.normal.converged

    @cached_property
    def _restated(self) -> Ints:
        return self.fitted.problem.design.parameters_of(*_RESTATED)

    @cached_property
    def parameters(self) -> Floats:
        parameters = self.fitted.parameters.copy()
        parameters[self._restated] = self.normal.parameters[self._restated]
        return parameters

    def variances(self) -> Floats:
        variances = self.fitted.covariance.diagonal()
        if self.normal is not self.fitted:
            variances[self._restated] = self.covariance(self._restated).diagonal()
        return variances

    def covariance(self, parameters: Ints, *, by_design: bool = True) -> Floats:
        """Among some parameters, under the sampling design or as if there were none."""
        covariance = (self.fitted.covariance if by_design else self.fitted.model_covariance).among(parameters)
        if self.normal is not self.fitted:
            rows = np.flatnonzero(np.isin(parameters, self._restated))
            units = np.arange(len(self.parameters))[:, None] == parameters[rows]
            covariance[:, rows] = self.times_normal_covariance(units * 1.0, by_design=by_design)[parameters]
            covariance[rows] = covariance[:, rows].T
        return covariance

    def times_normal_covariance(self, vectors: Floats, *, by_design: bool = True) -> Floats:
        """The second step's own covariance, plus what it inherits from the held parameters (Murphy and Topel 1985)."""
        first, second = (each.covariance if by_design else each.model_covariance for each in (self.fitted, self.normal))
        if self.normal is self.fitted:
            return first.times(vectors)
        information, inverse = self.normal.estimate.optimum.point.information, self.normal.model_covariance
        inherited = self._held * first.times(self.through_held(vectors))
        product: Floats = second.times(vectors) + inherited - inverse.times(information.times(inherited))
        return product

    def through_held(self, vectors: Floats) -> Floats:
        """From derivatives in the second step's parameters, to those in the ones that it takes from the first."""
        information, inverse = self.normal.estimate.optimum.point.information, self.normal.model_covariance
        return self._held * (vectors - information.times(inverse.times(vectors)))

    @cached_property
    def _held(self) -> Floats:
        held = self.normal.estimate.held[:, None].astype(np.float64)
        held[self.normal.problem.design.parameters_of("shape")] = 0
        return held
