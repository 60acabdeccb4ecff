"""Whether one model is a special case of another, worked out from their designs and not from their names."""

from collections.abc import Iterator

import numpy as np

from dif.engine.cells import Role
from dif.fitting.solution import Solution
from dif.problem import Problem
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.families.guessing import Guessing

_SAME = 1e-5  # far above least squares' rounding, and far below the arbitrary parameters, which are 1 or more
_NOT_IN_LOGIT = (Role.SLOPE, Role.OWN, Role.SPREAD, Role.SHAPE)


def is_nested(small: Solution, large: Solution) -> bool:
    return placement(small, large) is not None


def same_family(one: Problem, other: Problem) -> bool:
    """Whether the items are of one kind, with the same fixed guessing or both with estimated guessing.

    They also need the same factors. Where one vanishes, its slopes are not identified, and a test has no chi-square.
    """

    def described(problem: Problem) -> object:
        family = problem.design.family
        chances = dict(zip(problem.settings.items, family.chances, strict=True)) if isinstance(family, Guessing) else {}
        return family.name, family.n_own, chances, set(map(frozenset, problem.settings.factors.values()))

    return described(one) == described(other)


def placement(small: Solution, large: Solution) -> Floats | None:
    """The larger model's parameters that reproduce arbitrary ones of the smaller, or None if there are none.

    If it can reproduce arbitrary ones, it can reproduce any.
    """
    one, other = small.problem.settings, large.problem.settings
    if not same_family(small.problem, large.problem):
        return None
    if one.slopes not in ("equal", other.slopes) or one.shape not in ("normal", other.shape):
        return None
    # Groups' spreads that one model shrinks and the other does not are in neither a special case.
    if one.spread_follows_trait != other.spread_follows_trait and len(small.problem.design.parameters_of("spread")) > 1:
        return None
    if not _has_same_clusters(small.problem, large.problem):
        return None
    arbitrary = np.random.default_rng(0).uniform(1, 2, small.problem.n_parameters)
    others = _other_roles(small.problem, large.problem, arbitrary[:, None], _NOT_IN_LOGIT)
    if others is None:
        return None
    # With equal slopes, a gap in the trait is the same as equal DIF on every item. With others it is not.
    tied = one.slopes != "equal" and (one.constraints.get("equal") or other.constraints.get("equal"))
    if tied and _other_roles(small.problem, large.problem, arbitrary[:, None], (Role.MEAN,)) is None:
        return None
    target = _Logits(small.problem, large.problem, arbitrary)
    reproduced = _reproduce(target, large)
    for block in large.problem.linear_model.blocks:
        _, pairs = group_rows([block.row_cells, small.problem.profiles.of_row[block.rows]], len(block.rows))
        cells = block.row_cells[pairs]
        gaps = target.at(block.rows[pairs], block.items, len(block.possible)) - block.logits(reproduced)[..., cells]
        if np.abs(gaps[block.possible[..., cells]]).max() > _SAME:
            return None
    placed: Floats = reproduced + others[:, 0]
    return placed


def embedding(small: Solution, large: Solution) -> Floats:
    """(large's parameter, small's): where each of the smaller model's parameters lies in the larger one."""
    units = np.eye(small.problem.n_parameters)
    matrix = _other_roles(small.problem, large.problem, units, _NOT_IN_LOGIT)
    assert matrix is not None
    for parameter in np.flatnonzero(small.problem.model.is_linear):
        matrix[:, parameter] = _reproduce(_Logits(small.problem, large.problem, units[parameter]), large)
    return matrix


def _has_same_clusters(small: Problem, large: Problem) -> bool:
    """Or the smaller model has none."""
    one, other = small.sample.clusters, large.sample.clusters
    if one is None or other is None:
        return one is None
    n_pairs = len(group_rows([one.of_row, other.of_row], len(one.of_row))[1])
    return len(one.labels) == len(other.labels) == n_pairs


def _other_roles(small: Problem, large: Problem, parameters: Floats, roles: tuple[Role, ...]) -> Floats | None:
    """The larger model's parameters that give some roles' slots the values that the smaller's do, column by column."""
    rows = group_rows([small.profiles.of_row, large.profiles.of_row], len(small.profiles.of_row))[1]
    candidates = {key: (used, values) for key, used, values in _slots(large, rows, roles)}
    placed = np.full((large.n_parameters, parameters.shape[1]), np.nan)
    targets = {key: values @ parameters[used] for key, used, values in _slots(small, rows, roles)}
    if not targets.keys() <= candidates.keys():
        return None
    for key, (used, values) in candidates.items():
        target = targets.get(key, np.zeros((len(rows), parameters.shape[1])))
        found = np.linalg.lstsq(values, target, rcond=None)[0]
        if np.abs(values @ found - target).max() > _SAME or (np.abs(placed[used] - found) > _SAME).any():
            return None
        placed[used] = found
    if small.model.cluster_sd is not None:
        placed[large.model.cluster_sd] = parameters[small.model.cluster_sd]
    placed[np.isnan(placed)] = 0
    return placed


def _slots(problem: Problem, rows: Ints, roles: tuple[Role, ...]) -> Iterator[tuple[object, Ints, Floats]]:
    """Each slot of these roles: a key that other models share, its parameters, and their (row, parameter) values."""
    entries, covariates = problem.design.entries, problem.design.covariates[:, problem.profiles.of_row[rows]]
    chosen = np.flatnonzero(np.isin(entries.role, roles))
    slot, first = group_rows([entries.role[chosen], entries.item[chosen], entries.number[chosen]], len(chosen))
    for number, entry in enumerate(chosen[first]):
        members = chosen[slot == number]
        used, place = np.unique(entries.parameter[members], return_inverse=True)
        weights = np.zeros((len(covariates), len(used)))
        np.add.at(weights, (entries.covariate[members], place), entries.value[members])
        item = problem.settings.items[entries.item[entry]] if entries.on_items[entry] else None
        yield (int(entries.role[entry]), item, int(entries.number[entry])), used, covariates.T @ weights


class _Logits:
    """One model's log odds at the trait's mean if slopes were equal, with the items in another's order."""

    def __init__(self, problem: Problem, other: Problem, parameters: Floats) -> None:
        position = {item: number for number, item in enumerate(problem.settings.items)}
        order = [position[item] for item in other.settings.items]
        self.weights = problem.design.logit_weights(parameters)[:, order]
        self.problem = problem

    def at(self, rows: Ints, items: Ints, n_scores: int) -> Floats:
        return self.weights[:n_scores, items] @ self.problem.design.covariates[:, self.problem.profiles.of_row[rows]]


def _reproduce(target: _Logits, large: Solution) -> Floats:
    """The larger model's parameters that come nearest to the target, by least squares in the metric of `gram`."""
    moments = np.zeros(large.problem.n_parameters)
    for block in large.problem.linear_model.blocks:
        if target.weights[:, block.items].any():
            rows = np.empty(len(block.size), dtype=np.intp)
            rows[block.row_cells] = block.rows
            logits, p = target.at(rows, block.items, len(block.possible)), block.possible / block.possible.sum(axis=0)
            centred = p * (logits - (p * logits).sum(axis=0))
            slots = block.in_slots(centred[1:], np.arange(len(p)) @ centred.sum(axis=1))
            moments[block.parameters] += block.total(slots, np.ones(len(rows)))
    return large.identification.gram_inverse.times(moments)
