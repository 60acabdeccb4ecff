"""How the trait's spread and shape differ between persons, in a model that is integrated on a grid."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dif.design.coefficients import Coefficient, Loading, with_term
from dif.design.covariates import Profiles
from dif.design.sample import ModelSample
from dif.design.settings import Settings, columns_of
from dif.design.variance_groups import VarianceGroups
from dif.engine.cells import Role
from dif.engine.latent.shapes import SHAPE_NAMES
from dif.formula import Term
from rasch.common.arrays import Floats, Ints, group_rows

# An end of the scale is crowded if it holds this many standard errors more persons than the score next to it.
_CROWDED = 2.5
# With fewer steps than this in all, a floor cannot be told from a long tail.
_FEWEST_STEPS = 5


def distribution_coefficients(
    settings: Settings, trait: Sequence[Term], sample: ModelSample, profiles: Profiles, groups: VarianceGroups
) -> Iterator[Coefficient]:
    """The log of the spread follows the trait's columns or the variance groups; the shape, those that are groups."""
    of_groups = _of_groups(trait, profiles)
    predictors = [("spread", "spread", Loading(Role.SPREAD), trait)]
    if settings.shape == "auto":
        wanted = [True, True, *_piled_at_ends(sample, profiles, _groups_by_term(trait, profiles, groups))]
        numbers = np.flatnonzero(wanted).tolist()
        predictors += [(SHAPE_NAMES[k], "shape", Loading(Role.SHAPE, number=k), of_groups) for k in numbers]
    for name, kind, loading, columns in predictors:
        owner = f"trait[{name}]"
        yield with_term(owner, kind, "", (), (loading,))
        if settings.spread_follows_trait:
            yield from (with_term(owner, kind, "", column, (loading,)) for column in columns)
        for number, group in list(enumerate(groups.names))[1:]:
            yield Coefficient(f"{owner}:{group}", kind, "", group, (), (loading,), number)


def _groups_by_term(trait: Sequence[Term], profiles: Profiles, groups: VarianceGroups) -> list[Ints]:
    """Ways to divide the profiles: not at all, by the variance groups, and by the categories of each term."""
    terms = dict.fromkeys([(), *(tuple(sorted(name for name, _ in column)) for column in trait)])
    return [groups.of_profile, *(_cells(names, profiles) for names in terms)]


def _piled_at_ends(sample: ModelSample, profiles: Profiles, divisions: Sequence[Ints]) -> list[bool]:
    """Whether the lowest and the highest raw score are crowded in any group of any division.

    The rule looks at nothing but the answers and the trait's terms. So nested DIF models share its verdict, and a model
    with more terms has a floor whenever one with fewer does.
    """
    from_bottom, steps = np.zeros((2, len(profiles.of_row)), dtype=np.int16)
    for column, top in zip(sample.answers.scores.T, sample.top_scores.tolist(), strict=True):
        from_bottom += np.maximum(column, 0)
        steps += (column >= 0) * np.int16(top)

    def is_crowded(distance: Ints) -> bool:
        rows = np.flatnonzero((distance <= 1) & (steps >= _FEWEST_STEPS))
        weights = sample.overall_weights[rows]
        excess, variance = np.where(distance[rows] == 0, weights, -weights), weights**2 / sample.counts[rows]
        groups = (division[profiles.of_row[rows]] for division in divisions)
        return any(
            (np.bincount(group, excess) > _CROWDED * np.sqrt(np.bincount(group, variance))).any() for group in groups
        )

    return [is_crowded(from_bottom), is_crowded(steps - from_bottom)]


def _cells(names: Iterable[str], profiles: Profiles) -> Ints:
    """Each profile's group by those of the columns that are groups, crossed."""
    variables = [profiles.variables[name] for name in names]
    return group_rows([variable.values for variable in variables if variable.is_grouping], profiles.n_profiles)[0]


def joint_columns(terms: Sequence[Term], profiles: Profiles) -> list[list[str]]:
    """The terms' columns, in sets that act together: they interact, or are indicators that exclude one another.

    So `cons + lib` is one set, like the category that it spells out.
    """
    names = columns_of(terms)
    numbers = {name: profiles.variables[name] for name in names if profiles.variables[name].levels is None}
    marked = {name: number.values > number.values.min() for name, number in numbers.items() if number.is_grouping}
    exclusive = [pair for pair in combinations(marked, 2) if not (marked[pair[0]] & marked[pair[1]]).any()]
    sets: list[set[str]] = []
    for joined in [*({name for name, _ in term} for term in terms), *map(set, exclusive)]:
        merged = joined.union(*(other for other in sets if other & joined))
        sets = [*(other for other in sets if not other & joined), merged]
    return sorted((sorted(found, key=names.index) for found in sets), key=lambda found: names.index(found[0]))


@dataclass(frozen=True, eq=False)
class BalancedSet:
    """Some columns that act together, or none for the variance groups."""

    columns: frozenset[str]
    weights: Floats
    """The profiles' weights, rescaled so that each of the set's groups counts alike and they sum to 1."""


def balanced_sets(
    trait: Sequence[Term], profiles: Profiles, groups: VarianceGroups, weights: Floats
) -> list[BalancedSet]:
    cells = {frozenset(names): _cells(names, profiles) for names in joint_columns(trait, profiles)}
    cells[frozenset()] = groups.of_profile
    return [
        BalancedSet(names, weights / np.bincount(cell, weights)[cell] / (cell.max() + 1))
        for names, cell in cells.items()
    ]


@dataclass(frozen=True, eq=False)
class ShownGroups:
    """The groups for which a fit shows the trait's variance and shape."""

    names: list[str]
    covariates: Floats
    """(column, group): the mean of each of the design's columns."""


def groupings(columns: Sequence[Term], profiles: Profiles) -> list[tuple[Ints, list[str]]]:
    """The groups to report for a design's columns, as each profile's group and the groups' names.

    There is one grouping for each set of columns that act together, so that the groups add up and do not multiply.
    """
    sets = joint_columns(columns, profiles)
    return [profiles.groups(names, with_columns=len(sets) > 1) for names in sets or [[]]]


def groups_of_terms(trait: Sequence[Term], profiles: Profiles, covariates: Floats, weights: Floats) -> ShownGroups:
    found = groupings(_of_groups(trait, profiles), profiles)
    names = [name for _, labels in found for name in labels]
    means = np.hstack([_means(covariates, group, weights) for group, _ in found])
    return ShownGroups(names if len(names) > 1 else ["person"], means)


def _of_groups(columns: Sequence[Term], profiles: Profiles) -> list[Term]:
    return [column for column in columns if all(profiles.variables[name].is_grouping for name, _ in column)]


def _means(covariates: Floats, group: Ints, weights: Floats) -> Floats:
    totals = np.array([np.bincount(group, weights * column) for column in covariates])
    means: Floats = totals / totals[0]
    return means
