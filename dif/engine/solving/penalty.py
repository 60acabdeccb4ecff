"""What a model asks of its slopes, spreads and shapes besides fitting the answers."""

from dataclasses import dataclass

import numpy as np

from dif.engine.solving.information import Information
from rasch.common.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """A normal prior on some parameters: it costs x' precision x / 2 in log-likelihood."""

    parameters: Ints
    precision: Floats


@dataclass(frozen=True, eq=False)
class SlopeShrinkage:
    """A normal prior around 1 on each item's slope, averaged over the persons where their slopes differ.

    Its precision is kept entry by entry. Like the likelihood, it joins no two groups' parameters.
    """

    slopes: Ints
    rows: Ints
    columns: Ints
    precision: Floats

    def pull(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The parameters' distances from the prior's centre, and the precision times those."""
        gaps = parameters.copy()
        gaps[self.slopes] -= 1
        return gaps, np.bincount(self.rows, self.precision * gaps[self.columns], len(gaps)).astype(np.float64)

    def root(self, n_parameters: int) -> Floats:
        """(item, parameter): the root of the part that bears on each item's average slope."""
        root, of_items = np.zeros((len(self.slopes), n_parameters)), np.isin(self.rows, self.slopes)
        np.add.at(
            root, (np.searchsorted(self.slopes, self.rows[of_items]), self.columns[of_items]), self.precision[of_items]
        )
        root /= np.sqrt(root[np.arange(len(root)), self.slopes])[:, None]
        return root


@dataclass(frozen=True, eq=False)
class Walls:
    """Some sums of parameters cost nothing between `low` and `high`, and as under a normal prior beyond them."""

    parameters: Ints
    sums: Floats | None
    """(sum, parameter), or None for each parameter by itself."""
    low: float
    high: float
    sd: float

    def excess(self, parameters: Floats) -> Floats:
        values = parameters[self.parameters] if self.sums is None else self.sums @ parameters[self.parameters]
        return values - np.clip(values, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Penalty:
    """The penalty on the log-likelihood, and the rule that fixes the trait's unit. Plain ML has only the rule."""

    shrinkages: tuple[Shrinkage, ...]
    on_slopes: SlopeShrinkage | None
    walls: tuple[Walls, ...]
    slopes: Ints
    """The parameters that are the items' slopes, whose root mean square is 1."""
    strides: Floats
    """How far each parameter may move in one Newton step."""

    @property
    def coupled(self) -> Ints:
        """The parameters that the penalty joins with one another."""
        in_sums = [walls.parameters for walls in self.walls if walls.sums is not None]
        return np.concatenate([self.slopes, *(part.parameters for part in self.shrinkages), *in_sums])

    def normalised(self, parameters: Floats) -> Floats:
        scaled = parameters.copy()
        if len(self.slopes):
            scaled[self.slopes] /= np.sqrt(np.mean(parameters[self.slopes] ** 2))
        return scaled

    def cost(self, parameters: Floats) -> float:
        cost = 0.0
        for part in self.shrinkages:
            cost += float(parameters[part.parameters] @ part.precision @ parameters[part.parameters]) / 2
        if self.on_slopes is not None:
            cost += float(np.dot(*self.on_slopes.pull(parameters))) / 2
        for walls in self.walls:
            cost += ((walls.excess(parameters) / walls.sd) ** 2).sum() / 2
        return float(cost)

    def root(self) -> Floats:
        """A (row, parameter) matrix R whose R'R is the priors' precision. Each row lies within one prior."""
        rows = [np.zeros((0, len(self.strides))) if self.on_slopes is None else self.on_slopes.root(len(self.strides))]
        for part in self.shrinkages:
            values, vectors = np.linalg.eigh(part.precision)
            rows.append(np.zeros((len(values), len(self.strides))))
            rows[-1][:, part.parameters] = (vectors * np.sqrt(np.maximum(values, 0))).T
        return np.concatenate(rows)

    def apply(self, parameters: Floats, gradient: Floats, information: Information) -> None:
        """Turn the derivatives of the log-likelihood into those of the penalised one, in place."""
        for part in self.shrinkages:
            gradient[part.parameters] -= part.precision @ parameters[part.parameters]
            information.add(part.parameters, part.precision)
        if self.on_slopes is not None:
            gradient -= self.on_slopes.pull(parameters)[1]
            information.add_entries(self.on_slopes.rows, self.on_slopes.columns, self.on_slopes.precision)
        for walls in self.walls:
            excess = walls.excess(parameters)
            for number in np.flatnonzero(excess):
                if walls.sums is None:
                    touched, row = walls.parameters[[number]], np.ones(1)
                else:
                    touched, row = walls.parameters, walls.sums[number]
                gradient[touched] -= row * excess[number] / walls.sd**2
                information.add(touched, np.outer(row, row) / walls.sd**2)
        if len(self.slopes):
            self._keep_on_sphere(parameters[self.slopes], gradient, information)

    def _keep_on_sphere(self, slopes: Floats, gradient: Floats, information: Information) -> None:
        """Leave only the derivatives along the sphere of slopes, whose curvature enters by Lagrange's multiplier."""
        multiplier = slopes @ gradient[self.slopes] / (slopes @ slopes)
        gradient[self.slopes] -= multiplier * slopes
        information.add(self.slopes, multiplier * np.eye(len(slopes)))
        information.confine(self.slopes, slopes / np.linalg.norm(slopes))
