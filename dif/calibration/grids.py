"""Which persons share which even grid of the trait, when they are scored at known coefficients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dif.calibration.priors import TraitPriors, person_sd
from dif.design.equations import Equations
from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.curves import chances_of_sum
from rasch.common.families.family import Given, ItemCurves
from rasch.common.integration import PatternIntegrals, nodes_needed, trait_moments

_MOST_NODES = 2_000
# Persons share a table of the items' probabilities if this many have the same DIF terms and a similar trait.
_FEWEST_SHARING = 16
_VALUES_AT_A_TIME = 1 << 17


Piece = tuple[Ints, PatternIntegrals]
"""Some rows, and their posteriors."""


def posteriors(
    equations: Equations, values: Floats, profile: Ints, scores: Scores, fineness: int = 1
) -> Iterator[Piece]:
    """The posteriors of rows with these scores and profiles, a few thousand at a time. `values` is (term, profile)."""
    mean, sd = equations.mean @ values, np.hypot(person_sd(equations, values), equations.cluster_sd)
    band = np.round(np.log2(sd))
    keys = [*values[equations.in_items], band, np.floor((mean - mean.min()) / 2 ** (band + 2))]
    group = group_rows(keys, len(mean))[0]
    group[np.bincount(group[profile], minlength=group.max() + 1)[group] < _FEWEST_SHARING] = -1
    # Rows go in order of their group and, within it, of their profile, so that a piece has few distinct priors.
    rank = np.argsort(np.argsort(group, kind="stable")).astype(np.min_scalar_type(len(group)))
    order = np.argsort(rank[profile], kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(group[profile[order]])) + 1):
        pieces = _sharing if group[profile[rows[0]]] >= 0 else _apart
        yield from pieces(equations, values, profile, scores, rows, fineness)


def _sharing(
    equations: Equations, values: Floats, profile: Ints, scores: Scores, rows: Ints, fineness: int
) -> Iterator[Piece]:
    members = values[:, pd.unique(profile[rows])]
    trait = _shared_grid(equations, members, fineness)
    curves = equations.curves(members[:, :1], trait)
    for piece in _pieces(rows, len(trait)):
        prior_of, distinct = pd.factorize(profile[piece])
        log_prior = TraitPriors(equations, values[:, distinct]).log_density(trait)
        log_prior = log_prior if len(distinct) == 1 else log_prior.take(prior_of, axis=1)
        yield _integrals(piece, scores, curves, log_prior)


def _apart(
    equations: Equations, values: Floats, profile: Ints, scores: Scores, rows: Ints, fineness: int
) -> Iterator[Piece]:
    for batch in _pieces(rows, equations.steps[1:, :, 0].size * 10):
        members = values[:, profile[batch]]
        priors = TraitPriors(equations, members)
        trait = _grid(equations, members, *priors.extent(), fineness)
        yield _integrals(batch, scores, equations.curves(members, trait), priors.log_density(trait))


def _pieces(rows: Ints, values_per_row: int) -> Iterator[Ints]:
    size = max(_VALUES_AT_A_TIME // values_per_row, 1)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _shared_grid(equations: Equations, values: Floats, fineness: int = 1) -> Floats:
    """(node, 1): one grid for some profiles, whose items are those of the first."""
    low, high, narrowest = TraitPriors(equations, values).extent()
    low, high, narrowest = low.min(keepdims=True), high.max(keepdims=True), narrowest.min(keepdims=True)
    return _grid(equations, values[:, :1], low, high, narrowest, fineness)


def _grid(equations: Equations, values: Floats, low: Floats, high: Floats, narrowest: Floats, fineness: int) -> Floats:
    """(node, profile), fine enough for a posterior whose precision is the prior's plus the most that the items add."""
    curves = equations.curves(values, np.linspace(low, high, 41))
    precision = curves.information.sum(axis=0).max(axis=0) + narrowest**-2
    return np.linspace(low, high, fineness * min(nodes_needed(high - low, precision, curves.slopes), _MOST_NODES))


def _integrals(rows: Ints, scores: Scores, curves: ItemCurves, log_prior: Floats) -> Piece:
    return rows, PatternIntegrals(Given.of(scores.T.take(rows, axis=1), curves.n_steps), curves, log_prior)


def given_sums(equations: Equations, values: Floats) -> tuple[Floats, Floats]:
    """For one profile, by raw score on all the items: the trait's mean and sd."""
    trait = _shared_grid(equations, values)
    chances = chances_of_sum(equations.curves(values, trait).independent_parts())[: equations.top_scores.sum() + 1]
    joint = chances[..., 0] * np.exp(TraitPriors(equations, values).log_density(trait)).T
    with np.errstate(invalid="ignore"):  # a sum with no chance at all has no estimate
        return trait_moments(trait, joint.T / joint.sum(axis=1))
