"""All the correlations of two scales, with errors that take in those of the scales' own parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dif.scales.joint import JointSample, error_shares
from dif.scales.pairs import Pair, PairEstimate
from dif.scales.traits import TRAIT_TERMS, ScoredScale
from rasch.common.arrays import Floats, Ints, members, ratio
from rasch.common.errors import DataError, counted
from rasch.common.sampling import sum_rows

FEWEST_PERSONS = 30
OVERALL, WITHIN, FIRST_GROUP = range(3)
"""The rows of a pair's table."""
# The cells from which derivatives in a scale's parameters are taken: in all, and at least in each group.
_CELLS, _CELLS_EACH = 4_000, 300


@dataclass(frozen=True, eq=False)
class _Part:
    """The estimate among some of a pair's persons."""

    persons: Ints
    found: PairEstimate
    rows: list[int]
    """Where its kinds of correlation go in the pair's table."""


class PairEstimates:
    """`group` goes by the joint sample's rows. A group with too few persons gets no estimate."""

    def __init__(
        self, joint: JointSample, scored: Sequence[ScoredScale], sides: tuple[int, int], group: Ints, n_groups: int
    ) -> None:
        self._joint, self.sides = joint, sides
        self._both = one, other = scored[sides[0]], scored[sides[1]]
        here, there = joint.common(*sides)
        here, there = np.array([here, there])[:, one.finite[here] & other.finite[there]]
        self.cells, self._places = (one.cell[here], other.cell[there]), joint.places[sides[0]][here]
        # The two scales' weights differ only by a factor, which under `cluster` is one for each cluster.
        weights = np.sqrt(one.sample.overall_weights[here] * other.sample.overall_weights[there])
        self.shares = weights / weights.sum()
        everybody, of_groups = np.arange(len(here)), members(group[self._places], n_groups) if n_groups else []
        counts = one.sample.counts[here]
        self._sizes = [counts[persons].sum() for persons in (everybody, everybody, *of_groups)]
        if self._sizes[OVERALL] < FEWEST_PERSONS:
            raise DataError(
                f"The scales {' and '.join(repr(joint.scales[side].name) for side in sides)} have only "
                f"{counted(self._sizes[OVERALL], 'person')} in common, and a correlation needs {FEWEST_PERSONS}."
            )
        wanted = [(everybody, [OVERALL, WITHIN]), *((each, [row]) for row, each in enumerate(of_groups, FIRST_GROUP))]
        self.parts = []
        for persons, rows in wanted:
            if (size := self._sizes[rows[0]]) >= FEWEST_PERSONS:
                cells = self.cells[0][persons], self.cells[1][persons]
                pair = Pair((one.traits, other.traits), cells, weights[persons] * size / weights[persons].sum())
                self.parts.append(_Part(persons, PairEstimate(pair), rows))
        self.derivatives = [np.zeros(0)] * 2
        """For each of the two scales, (parameter, row of the table). `differentiate` sets them."""

    def table(self) -> Floats:
        """(row, field), in the order of `CorrelationTable`'s fields."""
        steps, errors = self._steps_and_errors()
        table = np.array([[np.nan] * 4 + [0, size] for size in self._sizes])
        for part in self.parts:
            found, rows, persons = part.found, part.rows, self._joint.sampling.select(self._places[part.persons])
            estimate = (found.estimate[: len(rows)] + steps[rows] * (not found.at_boundary)).clip(-1, 1)
            se, at_boundary = np.nan if persons.in_one_psu() else errors[rows], found.at_boundary | (estimate**2 == 1)
            # Fisher's transformation suits the correlation of the scores, which measurement error has attenuated.
            attenuation, seen = found.attenuation, found.attenuation * estimate
            margin = np.outer([-1, 1], persons.critical_value() * attenuation * se / (1 - seen**2))
            ends = (np.tanh(np.arctanh(seen) + margin) / attenuation).clip(-1, 1)
            table[rows, :-1] = np.transpose([estimate, np.where(at_boundary, np.nan, se), *ends, at_boundary])
        return table

    def _steps_and_errors(self) -> tuple[Floats, Floats]:
        joint, n_rows = self._joint, len(self._sizes)
        shares, of_priors, of_scales = joint.no_shares(n_rows), np.zeros(n_rows), joint.no_shares(2)
        for side, (scale, derivatives) in enumerate(zip(self._both, self.derivatives, strict=True)):
            solution, places = scale.solution, joint.places[self.sides[side]]
            found = error_shares(solution, derivatives)
            shares[places] += found
            of_scales[places, side] = found[:, WITHIN]
            of_priors += ((solution.prior_root @ solution.model_covariance.times(derivatives)) ** 2).sum(axis=0)
        for part in self.parts:
            shares[np.ix_(self._places[part.persons], part.rows)] += part.found.error_shares[:, : len(part.rows)]
        steps = np.zeros(n_rows) if self.parts[0].found.at_boundary else self._joint_step(of_scales, shares)
        return steps, np.sqrt(np.maximum(joint.covariance(shares).diagonal(), 0) + of_priors)

    def _joint_step(self, of_scales: Floats, shares: Floats) -> Floats:
        """What one scoring step on the two scales' joint likelihood adds to each estimate. Its error goes in `shares`.

        Each scale also says something of the other's parameters. Of those, the step moves only the one combination
        that bears on the correlation, measured in its standard errors. `of_scales` is the rows' parts in its error.
        """
        found, rates, slopes = self.parts[0].found, [], []
        for scale, derivatives in zip(self._both, self.derivatives, strict=True):
            direction = scale.solution.model_covariance.times(derivatives[:, [WITHIN]])[:, 0]
            direction /= np.sqrt(direction @ derivatives[:, WITHIN])
            rates.append(scale.rates(direction, found.n_terms))
            slopes.append(direction @ derivatives)
        gradients, added = found.along((rates[0], rates[1]))
        values, vectors = np.linalg.eigh(np.eye(2) + added)
        # Two estimates with a variance of 1 cannot have a combination of length 1 with more than 2.
        loadings = (vectors / np.maximum(values, 1 / 2)) @ vectors.T @ np.array(slopes)
        shares[self._places] += (gradients - gradients.mean(axis=0)) @ loadings
        shares -= of_scales / np.array(slopes)[:, WITHIN] @ added @ loadings
        steps: Floats = gradients.sum(axis=0) @ loadings
        return steps


def differentiate(scale: ScoredScale, number: int, pairs: Sequence[PairEstimates], group: Ints, n_groups: int) -> None:
    """Give each of a scale's pairs its derivatives in that scale's parameters. `group` goes by the scale's rows."""
    of_cell = np.zeros(len(scale.traits.mean), dtype=np.intp)
    of_cell[scale.cell] = group
    weights = [np.bincount(pair.cells[pair.sides.index(number)], pair.shares, len(of_cell)) for pair in pairs]
    cells, chances = _some_cells(np.sum(weights, axis=0), of_cell)
    position = np.full(len(of_cell), -1)
    position[cells] = np.arange(len(cells))
    n_terms = min(max(part.found.n_terms for pair in pairs for part in pair.parts), scale.n_terms)
    # A cell lies in one group, so one further kind of correlation can stand for all the groups'.
    sensitivities = np.zeros((len(cells), len(pairs), FIRST_GROUP + bool(n_groups), n_terms + TRAIT_TERMS + 2))
    for pair, of_pair in zip(pairs, sensitivities.swapaxes(0, 1), strict=True):
        side = pair.sides.index(number)
        for part in pair.parts:
            places, kinds = position[pair.cells[side][part.persons]], np.minimum(part.rows, FIRST_GROUP)
            sampled = np.flatnonzero(places >= 0)
            for persons, found in part.found.sensitivities(side, sampled, n_terms) if len(sampled) else ():
                sums = sum_rows(found[:, : len(kinds)].reshape(len(found), -1), places[persons], len(cells))
                of_pair[:, kinds] += sums.reshape(len(cells), len(kinds), -1)
    flat = sensitivities.reshape(len(cells), -1, sensitivities.shape[-1]) / chances[:, None, None]
    by_group = scale.derivatives(cells, flat, n_terms, of_cell[cells], max(n_groups, 1))
    for pair, of_pair in zip(pairs, np.split(by_group, len(pairs), axis=2), strict=True):
        derivatives = np.hstack([of_pair[..., :FIRST_GROUP].sum(axis=1), of_pair[:, :n_groups, -1]])
        pair.derivatives[pair.sides.index(number)] = derivatives


def _some_cells(weights: Floats, group: Ints) -> tuple[Ints, Floats]:
    """A systematic sample of the cells, in proportion to their weights in each group, and their chances of it."""
    sizes, shares = np.bincount(group), ratio(weights, np.bincount(group, weights).astype(np.float64)[group], 0)
    most = max(_CELLS // len(sizes), _CELLS_EACH)
    chances = np.where(sizes[group] > most, np.minimum(most * shares, 1), 1.0)
    chosen = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
    return chosen, chances[chosen]
