"""`dif.correlations`: how the traits of separately fitted scales go together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from dif.design.settings import columns_of
from dif.fitting.results import Fit
from dif.scales.joint import JointSample, error_shares, require_scales, scales_of
from dif.scales.matching import Scale
from dif.scales.pairs import Pair, PairEstimate
from dif.scales.results import Correlations, CorrelationTable
from dif.scales.traits import TRAIT_TERMS, ScoredScale
from rasch.common.arrays import Floats, Ints, members
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted, listing
from rasch.common.sampling import sum_rows

FEWEST_PERSONS = 30
_LEAST_RELIABILITY = 0.01
# The cells from which derivatives in a scale's parameters are taken: in all, and at least in each group.
_CELLS, _CELLS_EACH = 4_000, 300
_OVERALL, _WITHIN = 0, 1  # the groups follow


def correlations(fits: Mapping[str, Fit], *, by: str | Sequence[str] | None = None) -> Correlations:
    """The correlations between the traits of several scales, free of their measurement error.

    Parameters
    ----------
    fits
        Results of `dif.fit` by name. They must come from the same data, with the same design and the same `trait`, and
        share no item. Their families of items may differ. Persons are matched by the data's index.
    by
        A column of groups, or several to cross, each of which gets its own correlations. It must be a term of `trait`.
    """
    require_scales(fits, 'dif.correlations({"anxiety": one_fit, "depression": another})')
    joint, columns = JointSample.of(scales_of(fits)), as_names(by)
    group, labels = _groups(joint, columns)
    joint.no_shares(2 + len(labels))
    scored = [_scored(scale) for scale in joint.scales]
    pairs = [_Estimates(joint, scored, sides, group, len(labels)) for sides in combinations(range(len(fits)), 2)]
    for number, scale in enumerate(scored):
        involved = [pair for pair in pairs if number in pair.sides]
        _differentiate(scale, number, involved, group[joint.places[number]], len(labels))
    found, names, trait = [pair.table() for pair in pairs], list(fits), next(iter(fits.values())).trait
    counts = [scale.solution.problem.sample.counts for scale in joint.scales]
    by_group = np.array(
        [np.bincount(group[rows], each, len(labels)) for rows, each in zip(joint.places, counts, strict=True)]
    ).T
    sizes = [by_group.sum(axis=0), by_group.sum(axis=0), *by_group[: len(labels)]]
    tables = [CorrelationTable.of(names, [table[row] for table in found], own) for row, own in enumerate(sizes)]
    return Correlations(
        **vars(tables[_OVERALL]),
        within=tables[_WITHIN],
        groups=dict(zip(labels, tables[2:], strict=True)),
        by=tuple(columns),
        trait=trait,
        weighted=joint.scales[0].solution.design_based,
        notes=(*joint.notes, *_notes(joint, trait, tables[_OVERALL], dict(zip(labels, tables[2:], strict=True)))),
    )


def _groups(joint: JointSample, by: list[str]) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' names. Without groups, all the rows have 0."""
    group, labels = np.zeros(joint.sampling.n_rows, dtype=np.intp), dict[str, int]()
    for scale, places in zip(joint.scales, joint.places, strict=True) if by else ():
        problem, profiles = scale.solution.problem, scale.solution.problem.profiles
        in_trait = any(set(by) <= set(columns_of([term])) for term in problem.formulas.trait)
        if not (in_trait and all(profiles.variables[name].is_grouping for name in by)):
            raise DataError(
                f"Correlations by {' and '.join(map(repr, by))} need each group's own mean and spread. Fit every scale "
                f"with trait={' * '.join(map(str, by))!r} and categorical={by!r}."
            )
        of_profile, names = profiles.groups(by)
        group[places] = np.array([labels.setdefault(name, len(labels)) for name in names])[of_profile][profiles.of_row]
    return group, list(labels)


def _scored(scale: Scale) -> ScoredScale:
    scored = ScoredScale(scale.solution)
    finite = scale.solution.trait_limits()[scale.solution.problem.profiles.of_row] == 0
    if not finite.any() or np.mean(scored.traits.posterior[scored.cell[finite], 1] ** 2) < _LEAST_RELIABILITY:
        raise DataError(
            f"The answers to {scale.name!r} show no common trait, so it has no correlations. Check that its items all "
            "run the same way, or leave it out."
        )
    return scored


@dataclass(frozen=True, eq=False)
class _Part:
    """The estimate among some of a pair's persons."""

    persons: Ints
    estimate: PairEstimate
    rows: list[int]
    """Where its kinds of correlation go in the pair's table."""


class _Estimates:
    """All the correlations of two scales: overall, within, and in each group that has enough persons."""

    def __init__(
        self, joint: JointSample, scored: Sequence[ScoredScale], sides: tuple[int, int], group: Ints, n_groups: int
    ) -> None:
        self._joint, self.sides, both = joint, sides, [scored[side] for side in sides]
        common = list(zip(both, joint.common(*sides), strict=True))
        finite = np.all([(s.solution.trait_limits() == 0)[s.solution.problem.profiles.of_row[r]] for s, r in common], 0)
        self.cells = [scale.cell[rows[finite]] for scale, rows in common]
        self._places = joint.places[sides[0]][common[0][1][finite]]
        # The two scales' weights differ only by a factor, which under `cluster` is one for each cluster.
        weights = np.sqrt(np.prod([s.solution.problem.sample.overall_weights[r[finite]] for s, r in common], axis=0))
        counts = common[0][0].solution.problem.sample.counts[common[0][1][finite]]
        everybody, of_groups = np.arange(len(counts)), members(group[self._places], n_groups) if n_groups else []
        self._sizes = [counts[persons].sum() for persons in (everybody, everybody, *of_groups)]
        if self._sizes[_OVERALL] < FEWEST_PERSONS:
            raise DataError(
                f"The scales {' and '.join(repr(joint.scales[side].name) for side in sides)} have only "
                f"{counted(self._sizes[_OVERALL], 'person')} in common, and a correlation needs {FEWEST_PERSONS}."
            )
        self.parts = []
        wanted = [(everybody, [_OVERALL, _WITHIN]), *((persons, [row]) for row, persons in enumerate(of_groups, 2))]
        for persons, rows in wanted:
            if self._sizes[rows[0]] >= FEWEST_PERSONS:
                cells = self.cells[0][persons], self.cells[1][persons]
                scaled = weights[persons] * self._sizes[rows[0]] / weights[persons].sum()
                self.parts.append(
                    _Part(persons, PairEstimate(Pair((both[0].traits, both[1].traits), cells, scaled)), rows)
                )
        self.derivatives: dict[int, Floats] = {}
        """For each of the two scales, (parameter, row of the table)."""

    def table(self) -> Floats:
        """(row, field), in the order of `CorrelationTable`'s fields."""
        joint, table = self._joint, np.full((len(self._sizes), 6), np.nan)
        shares, of_priors = joint.no_shares(len(table)), np.zeros(len(table))
        for side, derivatives in self.derivatives.items():
            solution = joint.scales[side].solution
            shares[joint.places[side]] += error_shares(solution, derivatives)
            of_priors += ((solution.prior_root @ solution.model_covariance.times(derivatives)) ** 2).sum(axis=0)
        for part in self.parts:
            shares[np.ix_(self._places[part.persons], part.rows)] += part.estimate.error_shares[:, : len(part.rows)]
        errors = np.sqrt(np.maximum(joint.covariance(shares).diagonal(), 0) + of_priors)
        table[:, 4], table[:, 5] = 0, self._sizes
        for part in self.parts:
            found, persons = part.estimate, joint.sampling.select(self._places[part.persons])
            estimate, se = found.estimate[: len(part.rows)], np.nan if persons.in_one_psu() else errors[part.rows]
            # Fisher's transformation suits the correlation of the scores, which measurement error has attenuated.
            seen, attenuation = found.attenuation * estimate, found.attenuation
            margin = np.outer([-1, 1], persons.critical_value() * attenuation * se / (1 - seen**2))
            ends = (np.tanh(np.arctanh(seen) + margin) / attenuation).clip(-1, 1)
            table[part.rows, 0], table[part.rows, 2:4], table[part.rows, 4] = estimate, ends.T, found.at_boundary
            table[part.rows, 1] = np.nan if found.at_boundary else se
        return table


def _differentiate(scale: ScoredScale, number: int, pairs: Sequence[_Estimates], group: Ints, n_groups: int) -> None:
    """Give each of a scale's pairs its derivatives in that scale's parameters. `group` goes by the scale's rows."""
    of_cell = np.zeros(len(scale.traits.mean), dtype=np.intp)
    of_cell[scale.cell] = group
    cells, chances = _some_cells(np.bincount(scale.cell, scale.solution.problem.sample.overall_weights), of_cell)
    position = np.full(len(of_cell), -1)
    position[cells] = np.arange(len(cells))
    n_terms = min(max(part.estimate.n_terms for pair in pairs for part in pair.parts), scale.n_terms)
    # A cell lies in one group, so a third kind of correlation can stand for all the groups'.
    sensitivities = np.zeros((len(cells), len(pairs), 2 + bool(n_groups), n_terms + TRAIT_TERMS + 2))
    for pair, of_pair in zip(pairs, sensitivities.swapaxes(0, 1), strict=True):
        side = pair.sides.index(number)
        for part in pair.parts:
            places, kinds = position[pair.cells[side][part.persons]], np.minimum(part.rows, 2)
            for persons, found in part.estimate.sensitivities(side, np.flatnonzero(places >= 0), n_terms):
                sums = sum_rows(found[:, : len(kinds)].reshape(len(found), -1), places[persons], len(cells))
                of_pair[:, kinds] += sums.reshape(len(cells), len(kinds), -1)
    flat = sensitivities.reshape(len(cells), -1, sensitivities.shape[-1]) / chances[:, None, None]
    found = scale.derivatives(cells, flat, n_terms, of_cell[cells], max(n_groups, 1))
    for pair, of_pair in zip(pairs, np.split(found, len(pairs), axis=2), strict=True):
        pair.derivatives[number] = np.hstack([of_pair[..., :2].sum(axis=1), of_pair[:, :n_groups, -1]])


def _some_cells(weights: Floats, group: Ints) -> tuple[Ints, Floats]:
    """A systematic sample of the cells, in proportion to their weights in each group, and their chances of it."""
    sizes = np.bincount(group)
    most = max(_CELLS // len(sizes), _CELLS_EACH)
    chances = np.where(sizes[group] > most, np.minimum(most * weights / np.bincount(group, weights)[group], 1), 1.0)
    chosen = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
    return chosen, chances[chosen]


def _notes(
    joint: JointSample, trait: str, overall: CorrelationTable, groups: Mapping[str, CorrelationTable]
) -> Iterator[str]:
    yield from joint.sampling.notes
    if trait:
        yield (
            f"The overall correlations include the differences by {trait}. Those in `within` are among persons who are "
            "alike in that."
        )
    if infinite := [repr(scale.name) for scale in joint.scales if (scale.solution.trait_limits() != 0).any()]:
        yield f"Left out of the correlations of {listing(infinite)}: a group whose trait has no finite mean."
    tables = {"": overall} | {f" in {label!r}": table for label, table in groups.items()}
    found = pd.concat({where: table.pairs for where, table in tables.items()})
    reasons = {
        "At the boundary, where the answers are as if one trait lay behind both scales, so that there is an interval "
        "but no standard error": found["at_boundary"],
        f"Not estimated, with fewer than {FEWEST_PERSONS} persons": found["estimate"].isna(),
        "Without an error, because the persons lie in one PSU": found["estimate"].notna() & found["lower"].isna(),
    }
    for reason, applies in reasons.items():
        if applies.any():
            yield f"{reason}: {listing(f'{one!r} with {other!r}{where}' for where, one, other in found.index[applies])}."
