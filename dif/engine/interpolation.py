"""On a short scale, many cells differ in one number only: a numeric covariate, or their cluster's effect.

Cells that are otherwise alike are of one *kind*. A kind's integrals are smooth in that number, so they are taken at a
few Chebyshev points, and a polynomial through those gives them for all its cells. The points grow in number with the
grid's nodes, so the check of the grid's rule is a check of theirs too.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from dif.engine.blocks import Block
from dif.engine.hessians import Curvature
from dif.engine.persons import PersonGrid
from dif.engine.tables import Patterns
from rasch.common.arrays import Floats, Ints, group_rows

# Each point divides the error by exp(asinh(d / r)), for an interval of half-length r and a function whose nearest pole
# lies d off the real line. A logistic curve has that at pi logits. This is for one that is a little steeper.
_POLE = 2.5
# Spreads, slopes and shapes act in proportion to the trait, which lies up to about this many logits out.
_LEVER = 3.0
_ROUNDING = 1e-10  # as a share of a covariate's range


def _n_points(reach: float, n_nodes: int) -> int:
    """For a half-length in logits. The error falls at least like exp(-nodes / 2), and every finer grid adds a point."""
    return n_nodes // 4 + int(np.ceil(n_nodes / 2 / np.arcsinh(_POLE / (reach + 1e-9 if reach < 1e3 else 1e3))))


@cache
def _to_series(n_points: int) -> Floats:
    """(degree, point): from values at the points to Chebyshev coefficients."""
    return np.asarray(np.linalg.inv(chebvander(chebpts1(n_points), n_points - 1)))


class Kinds:
    """A block's cells by their answers and some of their covariates."""

    def __init__(self, block: Block, covariates: Sequence[Floats] | Floats) -> None:
        answers = np.packbits(np.concatenate([block.chosen, block.possible]).reshape(-1, len(block.size)), axis=0)
        self.of_cell, self.first = group_rows([*answers, *covariates], len(block.size))
        self.block = block
        self._at_points: dict[int, Patterns] = {}

    def without_shapes(self) -> Self:
        normal = copy(self)
        normal.block = self.block.without_shapes()
        normal._at_points = {n_points: each.without_shapes() for n_points, each in self._at_points.items()}
        return normal

    def _repeated(self, n_points: int, size: Floats, covariates: Floats) -> Patterns:
        """One cell for each kind and point, the points running fastest. Each has a distribution of its own."""
        block, cells = self.block, self.first.repeat(n_points)
        chosen, possible = (array.take(cells, axis=2) for array in (block.chosen, block.possible))
        features = replace(block.features, covariates=covariates)
        repeated = replace(block, size=size, chosen=chosen, possible=possible, features=features)
        return Patterns(repeated, shares_distributions=False)


class AlongCovariate(Kinds):
    """All covariates that are not 0 or 1 are linear in `position`, which runs from -1 to 1."""

    def __init__(self, block: Block, numeric: Ints, position: Floats, lines: Floats) -> None:
        super().__init__(block, np.delete(block.features.covariates, numeric, axis=0))
        self._numeric, self._position, (self._middles, self._rates) = numeric, position, lines

    @classmethod
    def of(cls, block: Block) -> "AlongCovariate | None":
        covariates = block.features.covariates
        numeric = np.flatnonzero(((covariates != 0) & (covariates != 1)).any(axis=1))
        thresholds_move = block.family.needs_order and block.features.vary_in(block.slots.items)
        # Thresholds that near each other are a pole at no distance.
        if not len(numeric) or thresholds_move or not _can_interpolate(block):
            return None
        values = covariates[numeric]
        low, high = values[:, values[0].argmin()], values[:, values[0].argmax()]
        lines = np.stack([high + low, high - low]) / 2
        position = (values[0] - lines[0, 0]) / lines[1, 0]
        gaps = values - lines[0, :, None] - lines[1, :, None] * position
        is_linear = np.abs(gaps).max(axis=1) <= _ROUNDING * np.abs(lines[1])
        return cls(block, numeric, position, lines) if is_linear.all() else None

    def condensed(self, parameters: Floats, n_nodes: int) -> Patterns | None:
        """Fewer cells with the same sums, or None. Some of their sizes are negative."""
        slots, moves = self.block.slots, np.abs(self.block.coefficients(parameters)[:, self._numeric] @ self._rates)
        in_logits = moves[slots.steps].max() + moves[slots.mean]
        in_logits += _LEVER * (moves[slots.slopes].max(initial=0) + moves[slots.spread :].max())
        n_points = _n_points(in_logits, n_nodes)
        if 2 * n_points * len(self.first) > len(self.of_cell):
            return None
        if n_points not in self._at_points:
            terms = chebvander(self._position, n_points - 1).T * self.block.size
            sizes = np.column_stack([np.bincount(self.of_cell, term) for term in terms]) @ _to_series(n_points)
            covariates = self.block.features.covariates[:, self.first.repeat(n_points)]
            points = np.tile(chebpts1(n_points), len(self.first))
            covariates[self._numeric] = self._middles[:, None] + self._rates[:, None] * points
            self._at_points[n_points] = self._repeated(n_points, sizes.ravel(), covariates)
        return self._at_points[n_points]


class AlongShift(Kinds):
    def __init__(self, block: Block) -> None:
        super().__init__(block, block.features.covariates[1:])

    def at_points(self, reach: float, n_nodes: int) -> tuple[Patterns, Floats] | None:
        """The cells and their shifts that serve all shifts up to `reach`, or None if that would save nothing."""
        n_points, n_kinds = _n_points(reach, n_nodes), len(self.first)
        if n_points * n_kinds > len(self.of_cell) or not _can_interpolate(self.block):
            return None
        if n_points not in self._at_points:
            covariates = self.block.features.covariates[:, self.first.repeat(n_points)]
            sizes = np.bincount(self.of_cell, self.block.size).repeat(n_points) / n_points
            self._at_points[n_points] = self._repeated(n_points, sizes, covariates)
        return self._at_points[n_points], reach * np.tile(chebpts1(n_points), n_kinds)


def _can_interpolate(block: Block) -> bool:
    """Families with slots of their own take the roots of the cells' weights, which here can be negative."""
    return not block.family.n_own


class Interpolated:
    """A block's integrals, from those of its kinds at the points, at (node, cell) shifts over the reach."""

    def __init__(self, kinds: Kinds, at_points: PersonGrid, position: Floats) -> None:
        from scipy.sparse import csr_array

        self.block, self._at_points = kinds.block, at_points
        n_points = len(at_points.block.size) // len(kinds.first)
        weights = chebvander(position.ravel(), n_points - 1) @ _to_series(n_points)
        columns = np.tile((kinds.of_cell[:, None] * n_points + np.arange(n_points)).ravel(), len(position))
        starts, shape = np.arange(0, weights.size + 1, n_points), (position.size, len(at_points.block.size))
        self._matrix = csr_array((weights.ravel(), columns, starts), shape=shape)

    def _by_cell(self, values: Floats) -> Floats:
        return np.ascontiguousarray((self._matrix @ values.T).T)

    @property
    def loglik(self) -> Floats:
        return self._by_cell(self._at_points.loglik)

    def derivatives(self) -> tuple[Floats, Curvature]:
        return self._by_cell(self._at_points.gradient), self

    def slope_and_curvature(self) -> tuple[Floats, Floats]:
        slope, curvature = map(self._by_cell, self._at_points.slope_and_curvature())
        return slope, np.maximum(curvature, 0)

    def mean_row(self) -> Floats:
        return self._by_cell(self._at_points.mean_row())

    def information(self, weights: Floats) -> Floats:
        return self._at_points.information(self._matrix.T @ weights)
