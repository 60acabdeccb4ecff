"""All that one scale says of each person's trait, in a form that does not depend on the grid it was scored on.

Let u be the trait's normal score among persons with the same covariates, and h[k] Hermite's orthonormal polynomials.
A person's likelihood along the trait, over its mean, is the sum of a[k] h[k](u), where a[k] is the posterior mean of
h[k](u). The trait itself is its mean plus the sum of c[k] h[k](u).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dif.calibration.grids import posteriors
from dif.calibration.priors import TraitPriors
from dif.calibration.reading import scoring_equations, term_values
from dif.design.equations import Equations
from dif.engine.cells import Role
from dif.fitting.solution import Solution
from rasch.common.arrays import Floats, Ints, group_rows, members, some_of
from rasch.common.bounds import require_within
from rasch.common.integration import PatternIntegrals, normalise
from rasch.common.sampling import sum_rows

MAX_SERIES_VALUES = 300_000_000
"""Cells times terms, of one scale."""
TRAIT_TERMS = 12
"""Of c. Those beyond hold a negligible part of the trait's variance, even with a floor."""
# The series ends where a[k]^2, which falls like the kth power of a person's reliability, is this small for most.
_LAST_TERM, _MOST_TERMS = 1e-5, 1_500
_VALUES_AT_A_TIME = 2_000_000
_PILOT_CELLS = 300
_STEP = 2e-3  # in a parameter, each of which is about the size of a logit


@dataclass(frozen=True, eq=False)
class PersonTraits:
    """By cell or person, along the first axis. The same record holds an estimate's derivatives in each of these."""

    posterior: Floats
    """a"""
    shape: Floats
    """c"""
    mean: Floats
    variance: Floats

    def __getitem__(self, rows: Ints | slice) -> "PersonTraits":
        return PersonTraits(self.posterior[rows], self.shape[rows], self.mean[rows], self.variance[rows])

    @cached_property
    def reliabilities(self) -> Floats:
        """One less the posterior variance of u, kept away from 0 and 1."""
        reliabilities: Floats = (self.posterior[:, 1] ** 2 - np.sqrt(2) * self.posterior[:, 2]).clip(0.001, 0.999)
        return reliabilities

    def flat(self, n_terms: int) -> Floats:
        """(cell, entry), with a cut or filled to that many terms."""
        posterior = np.zeros((len(self.mean), n_terms))
        posterior[:, : self.posterior.shape[1]] = self.posterior[:, :n_terms]
        return np.column_stack([posterior, self.shape, self.mean, self.variance])


@dataclass(frozen=True, eq=False)
class _ScoredCells:
    """Some cells that are scored together, each with its `own` column of the terms' `values` and of `log_prior`."""

    rows: Ints
    integrals: PatternIntegrals
    own: Ints
    values: Floats
    log_prior: Floats

    def tables(self, n_terms: int) -> Iterator[tuple[Floats, Ints]]:
        """For each prior: h by term and node, and the places of its cells."""
        tables = _hermite_tables(_normal_scores(self.log_prior).T, n_terms)
        return zip(tables, members(self.own, self.values.shape[1]), strict=True)


_Moves = tuple[int, Ints, Floats]
"""A parameter, some cells' places, and the (cell, estimate) changes from a step in it."""


class ScoredScale:
    """A fit's persons, in cells that have the same covariates and answers."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.sample = solution, solution.problem.sample
        scores, profile = self.sample.answers.scores, solution.problem.profiles.of_row
        self.finite = (solution.trait_limits() == 0)[profile]
        """The rows whose trait has a finite mean."""
        self.cell, first = group_rows([profile, *(scores.T + 1)], len(profile))
        self._scores, self._profile, cells = scores[first], profile[first], np.arange(len(first))
        reliability = np.quantile(self._score(some_of(cells, _PILOT_CELLS), 3, 1).reliabilities, 0.9)
        self.n_terms = int(np.clip(np.log(_LAST_TERM) / np.log(reliability), TRAIT_TERMS, _MOST_TERMS))
        require_within(
            len(cells) * self.n_terms, MAX_SERIES_VALUES, "terms in all the persons' series", "Use a sample of them."
        )
        self.traits = self._score(cells, self.n_terms, self._fineness(self.n_terms))

    def _fineness(self, n_terms: int) -> int:
        """The scoring grid is made for a mean and a variance. The later polynomials swing too fast for it."""
        return 1 if 2 * n_terms <= self.n_terms else 2

    def rates(self, direction: Floats, n_terms: int) -> Floats:
        """(cell, term): the derivatives of a along a direction in the parameters."""
        n_terms, step = min(n_terms, self.n_terms), _STEP / np.abs(direction).max()
        moved = self._score(np.arange(len(self._profile)), n_terms, self._fineness(self.n_terms), step * direction)
        rates: Floats = (moved.posterior - self.traits.posterior[:, :n_terms]) / step
        return rates

    def derivatives(self, cells: Ints, sensitivities: Floats, n_terms: int, group: Ints, n_groups: int) -> Floats:
        """(parameter, group, estimate), from (cell, estimate, entry) derivatives in some cells' flat `PersonTraits`.

        Each parameter is moved a little, for the cells that it reaches.
        """
        solution, design = self.solution, self.solution.problem.design
        found = np.zeros((len(solution.parameters), n_groups, sensitivities.shape[1]))
        by_reach: dict[tuple[tuple[int, ...], bool], list[int]] = {}
        for parameter in np.flatnonzero(~solution.fixed).tolist():
            own = design.entries.parameter == parameter
            columns, of_items = np.unique(design.entries.covariate[own]), design.entries.role[own] <= Role.OWN
            key = tuple(columns.tolist()) or (0,), bool(own.any() and of_items.all())
            by_reach.setdefault(key, []).append(parameter)
        for (reach, only_items), parameters in by_reach.items():
            reached = np.flatnonzero(design.covariates[np.ix_(np.array(reach), self._profile[cells])].any(axis=0))
            if not len(reached):
                continue
            moved = self._moved_by_items if only_items else self._moved
            for parameter, rows, moves in moved(cells[reached], sensitivities[reached], n_terms, parameters):
                found[parameter] += sum_rows(moves, group[reached[rows]], n_groups) / _STEP
        return found

    def _step(self, parameter: int) -> Floats:
        return np.where(np.arange(len(self.solution.parameters)) == parameter, _STEP, 0.0)

    def _moved(self, cells: Ints, sensitivities: Floats, n_terms: int, parameters: list[int]) -> Iterator[_Moves]:
        before = self._score(cells, n_terms, fineness := self._fineness(n_terms)).flat(n_terms)
        for parameter in parameters:
            change = self._score(cells, n_terms, fineness, self._step(parameter)).flat(n_terms) - before
            yield parameter, np.arange(len(cells)), np.einsum("cek,ck->ce", sensitivities, change)

    def _moved_by_items(
        self, cells: Ints, sensitivities: Floats, n_terms: int, parameters: list[int]
    ) -> Iterator[_Moves]:
        """These leave the grid and the prior as they are, and move a by its covariance with their log-likelihood."""
        for piece in self._pieces(scoring_equations(self.solution), cells, self._fineness(n_terms)):
            given, curves, posterior = piece.integrals.given, piece.integrals.curves, piece.integrals.posterior
            by_node = np.empty((sensitivities.shape[1], *posterior.shape))
            for table, alike in piece.tables(n_terms):
                by_node[..., alike] = table.T @ sensitivities[piece.rows[alike], :, :n_terms].transpose(1, 2, 0)
            by_node -= np.einsum("enc,nc->ec", by_node, posterior)[:, None]
            by_node *= posterior
            before, values = curves.log_kernels(given), piece.values[:, : curves.theta.shape[1]]
            for parameter in parameters:
                moved = scoring_equations(self.solution, self._step(parameter)).curves(values, curves.theta)
                yield parameter, piece.rows, np.einsum("enc,nc->ce", by_node, moved.log_kernels(given) - before)

    def _score(self, cells: Ints, n_terms: int, fineness: int, change: Floats | float = 0.0) -> PersonTraits:
        """Means are from the engine's origin, so that a group's term moves no other group's."""
        equations = scoring_equations(self.solution, change)
        origin = self.solution.problem.design.origin(self.solution.parameters + change)
        found = PersonTraits(
            np.empty((len(cells), n_terms)), np.empty((len(cells), TRAIT_TERMS)), *np.empty((2, len(cells)))
        )
        for piece in self._pieces(equations, cells, fineness):
            rows, theta, prior = piece.rows, piece.integrals.curves.theta, normalise(piece.log_prior)[1]
            deviations = theta - (prior * theta).sum(axis=0)
            tables = piece.tables(max(n_terms, TRAIT_TERMS))
            for (table, alike), moments in zip(tables, (prior * deviations).T, strict=True):
                found.posterior[rows[alike]] = (table[:n_terms] @ piece.integrals.posterior[:, alike]).T
                found.shape[rows[alike]] = table[:TRAIT_TERMS] @ moments
            found.variance[rows] = (prior * deviations**2).sum(axis=0)[piece.own]
            found.mean[rows] = (equations.mean @ piece.values)[piece.own] - origin
        return found

    def _pieces(self, equations: Equations, cells: Ints, fineness: int) -> Iterator[_ScoredCells]:
        profile, present = pd.factorize(self._profile[cells])
        values = term_values(equations.terms, self.solution.problem.profiles)[:, present]
        for rows, integrals in posteriors(equations, values, profile, self._scores[cells], fineness):
            theta = integrals.curves.theta
            own, distinct = (
                pd.factorize(profile[rows]) if theta.shape[1] == 1 else (np.arange(len(rows)), profile[rows])
            )
            log_prior = TraitPriors(equations, values[:, distinct]).log_density(theta)
            yield _ScoredCells(rows, integrals, own, values[:, distinct], log_prior)


def _normal_scores(log_density: Floats) -> Floats:
    """(node, profile), on an even grid. The density is taken as exponential between two nodes.

    That misses the same share of every stretch of a normal density, and so leaves the distribution function right.
    """
    from scipy.special import exprel, ndtri

    logs = np.maximum(log_density - log_density.max(axis=0), -40)  # nine standard deviations out
    masses = np.exp(logs[:-1]) * exprel(np.diff(logs, axis=0))
    masses = np.concatenate([masses[:1], masses, masses[-1:]]) / masses.sum(axis=0)
    below, above = masses.cumsum(axis=0)[:-1], masses[::-1].cumsum(axis=0)[-2::-1]
    scores: Floats = np.sign(above - below) * ndtri(np.minimum(below, above))
    return scores


def _hermite_tables(u: Floats, n_terms: int) -> Iterator[Floats]:
    """(term, node), for each row of the (profile, node) values u."""
    size = max(_VALUES_AT_A_TIME // (n_terms * u.shape[1]), 1)
    for some in np.split(np.ascontiguousarray(u), range(size, len(u), size)):
        table = np.ones((n_terms, *some.shape))
        table[1] = some
        for k in range(2, n_terms):
            table[k] = (some * table[k - 1] - (k - 1) ** 0.5 * table[k - 2]) / k**0.5
        yield from table.swapaxes(0, 1)
