"""Quadrature on an even grid of the trait, for models with item slopes or a trait that is not normal."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from dif.engine.blocks import Model
from dif.engine.hessians import Curvature, GradientProducts
from dif.engine.interpolation import AlongCovariate, AlongShift, Interpolated
from dif.engine.persons import PersonGrid
from dif.engine.quadrature import Quadrature, ShiftedIntegrals
from dif.engine.solving.newton import Point, maximise
from dif.engine.tables import Patterns, Tables
from rasch.common.arrays import Flags, Floats

# A step is costly, so the search stops when the next one promises less than this in deviance. Each parameter past
# `_MANY` adds as much again. They are then 0.03 standard errors off before the last step.
_TOLERANCE, _MANY = 1e-3, 500
# The approach to the maximum ends where a step promises less than this in deviance, or after this many rounds.
_NEAR_ENOUGH, _MOST_ROUNDS = 2.0, 3
_ROUND = 3  # steps between two looks at the number of nodes
_NEAR_ENOUGH_EACH = 0.004  # for each parameter of a large model, whose small gains add up
# Interpolation serves cluster effects up to a whole number of their standard deviations, and at least this many.
_LEAST_REACH = 3
_LEAST_UNIT = 1e-3  # stands in for a standard deviation of zero
_MOST_KEPT = 8  # blocks whose integrals at the points are kept, from the search for the clusters' modes


class GridQuadrature(Quadrature):
    """`Quadrature` with each person's integral taken on a grid."""

    person_rules = (17, 21, 25, 30, 36, 44, 54, 67, 85, 109, 141, 183, 239, 313, 409, 535)
    suits_itself, relative_error = True, 2e-9

    def __init__(self, model: Model, person_nodes: int, cluster_nodes: int) -> None:
        super().__init__(model, person_nodes, cluster_nodes)
        self._patterns = [Patterns(block) for block in model.blocks]
        self._along_covariate = [AlongCovariate.of(block) for block in model.blocks]
        self._along_shift = [AlongShift(block) for block in model.blocks if model.n_clusters]
        self._by_gradients = False
        self._last: tuple[object, Tables] | None = None
        self._at_points: dict[object, PersonGrid] = {}

    def of_normal_trait(self) -> Self:
        """The likelihood with every shape at 0, which takes much less work if their slots are left out."""
        normal = self._of([each.without_shapes() for each in self._patterns])
        normal._along_covariate = [kinds and kinds.without_shapes() for kinds in self._along_covariate]
        normal._along_shift = [kinds.without_shapes() for kinds in self._along_shift]
        normal._last, normal._at_points = None, {}
        return normal

    def _of(self, patterns: list[Patterns]) -> Self:
        other = copy(self)
        other._patterns, other.model = patterns, replace(self.model, blocks=tuple(each.block for each in patterns))
        return other

    @property
    def tolerance(self) -> float:
        return _TOLERANCE * max(self.model.n_parameters - _MANY, 1)

    def approach(self, start: Floats, held: Flags) -> tuple[Self, Floats]:
        """Far from the maximum the Hessian is not definite, and Newton's steps can leap to a lesser peak.

        Steps by the gradients' outer products do not, and cost less. They leave any clusters out.
        """
        alone = copy(self)
        alone.model, alone._by_gradients = replace(self.model, cluster_weights=None), True
        nodes, held = self._suited_nodes(start, self.person_nodes), held | self.model.is_sd
        near_enough, point = max(_NEAR_ENOUGH, _NEAR_ENOUGH_EACH * len(start)), None
        # After the first round, a step that overshoots shows that the outer products have done what they can.
        for halvings in (2, *[0] * (_MOST_ROUNDS - 1)):  # as the trait's shape emerges, it may need more nodes
            rule = alone.with_nodes(nodes, self.cluster_nodes)
            found = maximise(
                rule, start, held, tolerance=near_enough, max_iterations=_ROUND, max_halvings=halvings, at_start=point
            )
            start, point, nodes = found.parameters, found.point, self._suited_nodes(found.parameters, nodes)
            stalled = found.iterations < _ROUND
            if found.converged or (stalled and (not halvings or nodes == rule.person_nodes)):
                break
        if self.model.n_clusters:
            start = self._within_clusters(start, held)
            # Their effects widen the grid. A rule that falls short costs more than one rung too many.
            nodes = self.person_rules[min(self.person_rules.index(nodes) + 1, len(self.person_rules) - 2)]
        return self.with_nodes(nodes, self.cluster_nodes), start

    def _within_clusters(self, parameters: Floats, held: Flags) -> Floats:
        """Without the clusters, the persons' variance took in theirs. It gives that back, up to half of itself."""
        omega, log_sd, moved = self.model.cluster_sd, self.model.log_sd, parameters.copy()
        if log_sd is not None and not held[log_sd]:
            moved[log_sd] += np.log1p(-min(moved[omega] ** 2 / np.exp(2 * moved[log_sd]), 0.5)) / 2
        return moved

    def _suited_nodes(self, parameters: Floats, at_present: int) -> int:
        """Space the nodes by about the narrowest posterior's standard deviation, in a few of the blocks."""
        some = self._condensed(parameters)._patterns[:: -(-len(self._patterns) // 3)]
        tables = (Tables(patterns, patterns.block.coefficients(parameters), 0.0, at_present) for patterns in some)
        needed = max(map(Tables.nodes_needed, tables, some))
        return min(self.person_rules[:-1], key=lambda nodes: abs(nodes - needed))

    def summed(self, parameters: Floats) -> Point:
        return Quadrature.summed(self._condensed(parameters), parameters)

    def loglik(self, parameters: Floats) -> float:
        return Quadrature.loglik(self if self.model.n_clusters else self._condensed(parameters), parameters)

    def _condensed(self, parameters: Floats) -> Self:
        """With the same sums near these parameters, if there are no clusters, from fewer cells that are nobody's."""
        if not any(self._along_covariate):
            return self
        along = zip(self._along_covariate, self._patterns, strict=True)
        return self._of([(kinds and kinds.condensed(parameters, self.person_nodes)) or own for kinds, own in along])

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Curvature]:
        persons = self.persons(number, parameters, 0.0)
        curvature = GradientProducts(persons.block, persons.gradient) if self._by_gradients else persons
        return persons.loglik, persons.gradient, curvature

    def persons(self, number: int, parameters: Floats, shift: Floats | float) -> PersonGrid:
        return PersonGrid(self._patterns[number], self._tables(self._patterns[number], parameters, shift))

    def shifted(self, number: int, parameters: Floats, shifts: Floats) -> Iterator[tuple[slice, ShiftedIntegrals]]:
        kinds, unit = self._along_shift[number], max(abs(float(parameters[self.model.cluster_sd])), _LEAST_UNIT)
        reach = unit * max(np.ceil(np.abs(shifts).max() / unit), _LEAST_REACH)
        if (points := kinds.at_points(reach, self.person_nodes)) is None:
            yield from super().shifted(number, parameters, shifts)
            return
        if (key := (number, parameters.tobytes(), reach, self.person_nodes)) not in self._at_points:
            if len(self._at_points) == _MOST_KEPT:
                del self._at_points[next(iter(self._at_points))]
            patterns, at = points
            n_nodes = self.person_nodes * 5 // 4  # as one grid must cover the whole reach
            self._at_points[key] = PersonGrid(
                patterns, Tables(patterns, patterns.block.coefficients(parameters), at, n_nodes)
            )
        yield slice(None), Interpolated(kinds, self._at_points[key], shifts / reach)

    def _tables(self, patterns: Patterns, parameters: Floats, shift: Floats | float) -> Tables:
        """A large group's cells fill many blocks in a row, which can share their tables."""
        coefficients = patterns.block.coefficients(parameters)
        if not patterns.are_alike or isinstance(shift, np.ndarray):
            return Tables(patterns, coefficients, shift, self.person_nodes)
        key = (coefficients.tobytes(), patterns.possible.shape, patterns.possible.tobytes(), shift, self.person_nodes)
        if self._last is None or self._last[0] != key:
            self._last = key, Tables(patterns, coefficients, shift, self.person_nodes)
        return self._last[1]
