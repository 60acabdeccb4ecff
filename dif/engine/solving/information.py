"""A symmetric matrix shaped like an arrow: a dense border, and diagonal blocks that meet only the border.

With DIF by country, the items' easiness is the border and each country's coefficients are a block, so the work grows
with the number of countries and not with its cube. A small model is all border.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints, members

# A column that the others explain to all but this share of its variance is a linear combination of them.
_DEPENDENT = 1e-10
# From this size on, inverting through the Cholesky factor saves more time than importing SciPy's LAPACK takes.
_WORTH_SCIPY = 200


@dataclass(frozen=True, eq=False)
class Partition:
    """Which parameters form the border, and which form each block."""

    border: Ints
    blocks: tuple[Ints, ...]
    owner: Ints
    """Each parameter's block, or -1 for the border."""
    position: Ints

    @classmethod
    def of(cls, owner: Ints) -> "Partition":
        parts = [np.flatnonzero(owner == k) for k in range(-1, int(owner.max()) + 1)]
        position = np.empty(len(owner), dtype=np.intp)
        for part in parts:
            position[part] = np.arange(len(part))
        return cls(parts[0], tuple(parts[1:]), owner, position)

    @classmethod
    def dense(cls, size: int) -> "Partition":
        return cls.of(np.full(size, -1))

    @classmethod
    def cheapest(cls, size: int, together: Sequence[Ints], in_border: Ints) -> "Partition":
        """The partition that is quickest to invert, given the sets of parameters that occur together."""
        occurrences = np.concatenate(together)
        uses = np.bincount(occurrences, minlength=size)
        uses[in_border] = 2 * len(together)
        best, least = np.full(size, -1), float(size) ** 3
        for most_uses in 2 ** np.arange(len(together).bit_length()):
            inside = uses <= most_uses
            owner = np.full(size, -1)
            linked = linked_sets(size, [part[inside[part]] for part in together])
            owner[inside] = np.unique(linked[inside], return_inverse=True)[1]
            sizes, border = np.bincount(owner[inside]).astype(float), float(size - inside.sum())
            if (cost := border**3 + (sizes * (sizes + border) ** 2).sum()) < least:
                best, least = owner, cost
        return cls.of(best)

    @property
    def widest(self) -> int:
        return len(self.border) + max(map(len, self.blocks), default=0)


def linked_sets(size: int, together: Sequence[Ints]) -> Ints:
    """Number the things from 0 to `size` so that two share a number if a chain of these sets joins them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    occurrences = np.concatenate(together)
    sets = size + np.repeat(np.arange(len(together)), [len(part) for part in together])
    graph = coo_array((np.ones(len(occurrences)), (occurrences, sets)), shape=(size + len(together),) * 2)
    return np.asarray(connected_components(graph)[1][:size])


class Information:
    """Minus a Hessian, summed piece by piece."""

    def __init__(self, partition: Partition) -> None:
        self.partition = partition
        self.forbidden: Floats | None = None
        """A direction in the border in which the parameters may not move. See `confine`."""
        width = len(partition.border)
        self.border = np.zeros((width, width))
        self.blocks = [np.zeros((len(block), len(block))) for block in partition.blocks]
        self.crosses = [np.zeros((len(block), width)) for block in partition.blocks]

    def add(self, parameters: Ints, matrix: Floats) -> None:
        """The parameters must rise, and lie in the border and at most one block."""
        if len(parameters) == len(self.partition.owner) and not self.blocks:
            self.border += matrix
            return
        if not self.blocks:
            self.border[parameters[:, None], parameters] += matrix
            return
        owner, position = self.partition.owner[parameters], self.partition.position[parameters]
        outer, inner = np.flatnonzero(owner < 0), np.flatnonzero(owner >= 0)
        self.border[position[outer, None], position[outer]] += matrix[outer[:, None], outer]
        if len(inner):
            block, rows = owner[inner[0]], position[inner, None]
            self.blocks[block][rows, position[inner]] += matrix[inner[:, None], inner]
            self.crosses[block][rows, position[outer]] += matrix[inner[:, None], outer]

    def add_entries(self, rows: Ints, columns: Ints, values: Floats) -> None:
        """Add a sparse symmetric matrix, both halves of which are given."""
        owner, position = self.partition.owner, self.partition.position
        for number, chosen in enumerate(members(owner[rows] + 1, len(self.blocks) + 1), start=-1):
            outer, inner = chosen[owner[columns[chosen]] < 0], chosen[owner[columns[chosen]] >= 0]
            with_border = self.border if number < 0 else self.crosses[number]
            np.add.at(with_border, (position[rows[outer]], position[columns[outer]]), values[outer])
            if number >= 0:
                np.add.at(self.blocks[number], (position[rows[inner]], position[columns[inner]]), values[inner])

    def confine(self, parameters: Ints, direction: Floats) -> None:
        """Forbid movement along a unit vector in some parameters of the border.

        The matrix keeps only its part across that direction. Along it, it gets an ordinary curvature, so that it stays
        easy to invert, and the inverse has that part removed.
        """
        unit = np.zeros(len(self.border))
        unit[self.partition.position[parameters]] = direction
        curvature = float(np.abs(self.border.diagonal()[self.partition.position[parameters]]).mean()) or 1.0
        along = self.border @ unit
        self.border += np.outer(unit, (along @ unit + curvature) * unit - along) - np.outer(along, unit)
        for cross in self.crosses:
            cross -= np.outer(cross @ unit, unit)
        self.forbidden = unit

    def times(self, vectors: Floats) -> Floats:
        outer = self.partition.border
        product = np.empty_like(vectors)
        product[outer] = self.border @ vectors[outer]
        for inner, block, cross in zip(self.partition.blocks, self.blocks, self.crosses, strict=True):
            product[inner] = block @ vectors[inner] + cross @ vectors[outer]
            product[outer] += cross.T @ vectors[inner]
        return product

    def inverse(self, held: Flags) -> "Inverse":
        """The inverse among the parameters that are not held; zero in the rows and columns of those that are."""
        return self._eliminate(held, lambda matrix, parameters: None)

    def null_space(self, held: Flags) -> tuple[Floats, Flags, "Inverse"]:
        """For a positive semi-definite matrix: the directions in which it vanishes, as columns.

        Also returns their pivots, one parameter per direction whose holding removes it, and the inverse without them.
        """
        diagonal = np.empty(len(held))
        for part, matrix in zip(
            (self.partition.border, *self.partition.blocks), (self.border, *self.blocks), strict=True
        ):
            diagonal[part] = matrix.diagonal()
        out = held | (diagonal <= 1e-13 * diagonal.max())

        def hold_dependent(matrix: Floats, parameters: Ints) -> None:
            free = np.flatnonzero(~out[parameters])
            scale = np.sqrt(diagonal[parameters[free]])
            out[parameters[free[_dependent(matrix[free[:, None], free] / scale / scale[:, None])]]] = True

        inverse = self._eliminate(out, hold_dependent)
        pivots = out & ~held
        directions = np.zeros((len(held), pivots.sum()))
        directions[pivots] = np.eye(pivots.sum())
        directions -= inverse.times(self.times(directions))
        directions[np.abs(directions) < 1e-7] = 0
        return directions, pivots, inverse

    def _eliminate(self, held: Flags, before_inverting: Callable[[Floats, Ints], None]) -> "Inverse":
        remainder, inverses, slopes, definite = self.border.copy(), [], [], True
        for inner, block, cross in zip(self.partition.blocks, self.blocks, self.crosses, strict=True):
            before_inverting(block, inner)
            inverse, positive = _invert(block, held[inner])
            inverses.append(inverse)
            slopes.append(inverse @ cross)
            remainder -= cross.T @ slopes[-1]
            definite &= positive
        before_inverting(remainder, self.partition.border)
        border, positive = _invert(remainder, held[self.partition.border])
        if self.forbidden is not None and (along := border @ self.forbidden).any():
            border -= np.outer(along, along) / (along @ self.forbidden)
        return Inverse(self.partition, border, inverses, slopes, definite and positive)


@dataclass(frozen=True, eq=False)
class Inverse:
    """The inverse of an arrow matrix, kept in factors."""

    partition: Partition
    border: Floats
    blocks: Sequence[Floats] = ()
    slopes: Sequence[Floats] = ()
    definite: bool = True
    """If not, this inverts the matrix with its negative eigenvalues reflected, so a Newton step still climbs."""

    def times(self, vectors: Floats) -> Floats:
        outer = vectors[self.partition.border]
        for inner, slope in zip(self.partition.blocks, self.slopes, strict=True):
            outer = outer - slope.T @ vectors[inner]
        product = np.empty_like(vectors)
        product[self.partition.border] = outer = self.border @ outer
        for inner, block, slope in zip(self.partition.blocks, self.blocks, self.slopes, strict=True):
            product[inner] = block @ vectors[inner] - slope @ outer
        return product

    def diagonal(self) -> Floats:
        diagonal = np.empty(len(self.partition.owner))
        diagonal[self.partition.border] = self.border.diagonal()
        for inner, block, slope in zip(self.partition.blocks, self.blocks, self.slopes, strict=True):
            diagonal[inner] = block.diagonal() + (slope @ self.border * slope).sum(axis=1)
        return diagonal

    def among(self, parameters: Ints) -> Floats:
        owner, position = self.partition.owner[parameters], self.partition.position[parameters]
        if not self.blocks:
            return np.asarray(self.border[np.ix_(position, position)])
        # Each parameter is a combination of the border's, plus a part that only its own block shares.
        loadings, within = np.zeros((len(parameters), len(self.border))), np.zeros((len(parameters),) * 2)
        loadings[owner < 0, position[owner < 0]] = 1
        for block in np.unique(owner[owner >= 0]):
            chosen = np.flatnonzero(owner == block)
            loadings[chosen] = -self.slopes[block][position[chosen]]
            within[np.ix_(chosen, chosen)] = self.blocks[block][np.ix_(position[chosen], position[chosen])]
        within += loadings @ self.border @ loadings.T
        return within


def _invert(matrix: Floats, held: Flags) -> tuple[Floats, bool]:
    free = np.flatnonzero(~held)
    inverse = np.zeros_like(matrix)
    matrix = matrix[free[:, None], free]
    scale = 1 / np.sqrt(np.maximum(np.abs(matrix.diagonal()), 1e-30))
    scales = scale * scale[:, None]
    matrix *= scales
    try:
        scaled, definite = _positive_inverse(matrix), True
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        scaled, definite = vectors / np.maximum(np.abs(values), 1e-12) @ vectors.T, False
    inverse[free[:, None], free] = scaled * scales
    return inverse, definite


def _positive_inverse(matrix: Floats) -> Floats:
    """Raises LinAlgError unless the matrix is positive definite."""
    root = np.linalg.cholesky(matrix)
    if len(matrix) < _WORTH_SCIPY:
        return np.linalg.inv(matrix).astype(np.float64, copy=False)
    from scipy.linalg.lapack import dpotri

    half = dpotri(root.T, overwrite_c=True)[0]
    inverse: Floats = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse


def _dependent(matrix: Floats) -> Ints:
    """The columns to remove to leave a matrix of full rank, by Cholesky's method with pivoting."""
    try:
        if (np.linalg.cholesky(matrix).diagonal() ** 2 > 1e-6).all():
            return np.arange(0)
    except np.linalg.LinAlgError:
        pass
    if matrix.diagonal().max() < _DEPENDENT:  # LAPACK applies the tolerance from the second pivot on
        return np.arange(len(matrix))
    from scipy.linalg.lapack import dpstrf

    _, order, rank, _ = dpstrf(matrix, tol=_DEPENDENT)
    return np.asarray(order[rank:] - 1)
