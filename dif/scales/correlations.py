"""`dif.correlations`: how the traits of separately fitted scales go together."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from dif.design.settings import columns_of
from dif.fitting.results import Fit
from dif.scales.estimates import FEWEST_PERSONS, FIRST_GROUP, PairEstimates, differentiate
from dif.scales.joint import JointSample, require_scales, scales_of
from dif.scales.matching import FittedScale
from dif.scales.results import Correlations, CorrelationTable
from dif.scales.traits import ScoredScale
from rasch.common.arrays import Ints
from rasch.common.columns import as_names
from rasch.common.errors import DataError, listing

_LEAST_RELIABILITY = 0.01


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
    joint.no_shares(FIRST_GROUP + len(labels))  # refuses too many, before the work
    scored = [_scored(scale) for scale in joint.scales]
    pairs = [PairEstimates(joint, scored, sides, group, len(labels)) for sides in combinations(range(len(fits)), 2)]
    sizes = []
    for number, (scale, places) in enumerate(zip(scored, joint.places, strict=True)):
        differentiate(scale, number, [pair for pair in pairs if number in pair.sides], group[places], len(labels))
        by_group = np.bincount(group[places], scale.sample.counts, len(labels))
        sizes.append([by_group.sum(), by_group.sum(), *by_group[: len(labels)]])
    by_row = zip(np.stack([pair.table() for pair in pairs], axis=1), np.transpose(sizes), strict=True)
    overall, within, *others = (CorrelationTable.of(list(fits), *row) for row in by_row)
    groups, trait = dict(zip(labels, others, strict=True)), next(iter(fits.values())).trait
    return Correlations(
        **vars(overall),
        within=within,
        groups=groups,
        by=tuple(columns),
        trait=trait,
        weighted=joint.scales[0].solution.design_based,
        notes=(*joint.notes, *_notes(joint, trait, overall, groups)),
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


def _scored(scale: FittedScale) -> ScoredScale:
    scored = ScoredScale(scale.solution)
    if not (scored.traits.reliabilities[scored.cell[scored.finite]] > _LEAST_RELIABILITY).any():
        raise DataError(
            f"The answers to {scale.name!r} show no common trait, so it has no correlations. Check that its items all "
            "run the same way, or leave it out."
        )
    return scored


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
            named = (f"{one!r} with {other!r}{where}" for where, one, other in found.index[applies])
            yield f"{reason}: {listing(named)}."
