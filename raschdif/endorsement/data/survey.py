"""From a DataFrame to a validated endorsement experiment."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rasch.common.answers import Scale, read_answers
from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.bounds import require_grouping, require_within
from rasch.common.columns import Categories, as_names, categories, numbers, require_columns, value_labels
from rasch.common.covariates import Variable
from rasch.common.errors import DataError, counted, left_out, listing, suggestion
from rasch.common.sampling import read_sampling
from raschdif.endorsement.data.chances import curved_chances
from raschdif.endorsement.data.covariates import Covariates, first_redundant, read_covariates
from raschdif.endorsement.data.endorsers import read_endorsers
from raschdif.endorsement.data.fieldwork import Asked, Fieldwork, read_clusters
from raschdif.endorsement.limits import MAX_POLICIES, MAX_UNITS

EVERYONE = "All"
"""The one unit, or region, of a survey that names none."""

_NOT_SUPPORT = re.compile(r"\b(disagree|disapprov|oppos|against|refus|unfavo|don.?t|no\b|not\b|none\b|never\b)", re.I)


@dataclass(frozen=True, eq=False)
class EndorsementSurvey:
    """The respondents who are used. Arrays have a row for each, unless they say otherwise."""

    used: Flags
    """By row of the data."""
    policies: tuple[str, ...]
    control: str
    actors: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]
    """By policy: the answer codes that occur, from least support to most."""
    scale: tuple[tuple[int, ...], ...]
    """The same, with those that do not occur."""
    scores: Ints
    """By policy: the answer's position in `codes`, or -1."""
    endorser: Ints
    """By policy: 0 for the control, 1 for the first actor, and so on; -1 where there is no answer."""
    unit_column: str | None
    units: Categories
    regions: tuple[str, ...]
    unit_region: Ints
    """By unit."""
    covariates: Covariates
    unit_covariates: Covariates
    """Its matrix has a row for each unit."""
    chances: Floats
    """Further terms for the ideal point alone: see `curved_chances`."""
    fieldwork: Fieldwork
    asked: Asked
    notes: tuple[str, ...]

    @cached_property
    def unit_persons(self) -> Ints:
        return np.bincount(self.units.codes)

    @cached_property
    def region_persons(self) -> Ints:
        return np.bincount(self.unit_region[self.units.codes])

    @cached_property
    def endorser_persons(self) -> Ints:
        """By endorser, the control first: the respondents who answered under it."""
        return np.array([(self.endorser == k).any(axis=1).sum() for k in range(len(self.actors) + 1)])

    def with_arms(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with `smaller_arm`: the fewer of its actor's respondents and the control's.

        A row without an actor is a mean over them all, which would give away that of the smallest.
        """
        smaller = np.minimum(self.endorser_persons[1:], self.endorser_persons[0])
        actor = pd.Index(self.actors).get_indexer(pd.Index(frame.get("actor", [""] * len(frame))))
        return frame.assign(smaller_arm=np.append(smaller, smaller.min())[actor])

    @cached_property
    def term_persons(self) -> Ints:
        """By term, of respondents and then of units: the respondents on the smaller side of its comparison.

        A level is compared with the first, and a number's commonest value with all its others.
        """
        counts: list[int] = []
        for covariates, persons in ((self.covariates, None), (self.unit_covariates, self.unit_persons)):
            for column in covariates.columns.values():
                if column.levels:
                    sizes = np.bincount(column.values, persons)
                    counts += np.minimum(sizes[1:], sizes[0]).tolist()
                else:
                    counts.append(len(self.scores) - int(np.bincount(pd.factorize(column.values)[0], persons).max()))
        return np.array(counts, dtype=np.int64)

    @cached_property
    def steps(self) -> Ints:
        """By policy: the answer's position in `scale`, which counts the codes that nobody chose, or -1."""
        by_policy = zip(self.codes, self.scale, self.scores.T, strict=True)
        return np.column_stack([np.array([*map(scale.index, codes), -1])[scores] for codes, scale, scores in by_policy])

    @cached_property
    def answer_counts(self) -> Ints:
        """Answers by endorser (the control first), unit and policy."""
        person, policy = np.nonzero(self.scores >= 0)
        shape = (len(self.actors) + 1, len(self.units.levels), len(self.policies))
        cells = np.ravel_multi_index((self.endorser[person, policy], self.units.codes[person], policy), shape)
        return np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)


def read_survey(
    data: pd.DataFrame,
    answers: Mapping[str, str],
    endorsers: Mapping[str, str] | str,
    control: object,
    *,
    actors: Sequence[object] | None = None,
    unit: str | None = None,
    region: str | None = None,
    covariates: str | Iterable[str] | None = None,
    unit_covariates: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    scale: Scale = None,
    weights: str | None = None,
    cluster: str | None = None,
) -> EndorsementSurvey:
    """Check everything that can be checked without a model, and leave out the rows that say nothing."""
    endorser_columns = _endorser_columns(answers, endorsers)
    personal, of_units, declared = as_names(covariates), as_names(unit_covariates), as_names(categorical)
    if unit is None and (region is not None or of_units):
        raise DataError("region and unit_covariates need `unit`. Name the column of units, such as districts.")
    places = [name for name in (unit, region) if name is not None]
    groupings = [name for name in (unit, region, cluster) if name is not None]
    for setting, name in {"unit": unit, "region": region, "cluster": cluster, "weights": weights}.items():
        if not pd.api.types.is_scalar(name):
            raise DataError(f"{setting} must be the name of one column, not a {type(name).__name__}.")
    require_columns(data, [*answers.values(), *endorser_columns, *groupings, *personal, *of_units, *declared])
    roles = pd.Series([*answers.values(), *dict.fromkeys(endorser_columns), *places, *personal, *of_units])
    if roles.duplicated().any():
        raise DataError(f"Column {roles[roles.duplicated()].iloc[0]!r} is named twice. Give each column one role.")

    scale = _by_column(scale, answers)
    read = read_answers(data, answers.values(), model="partial_credit", scale=scale)
    for column, found in zip(read.items, read.codes, strict=True):
        if scale is None or (isinstance(scale, Mapping) and column not in scale):
            _require_direction(data, column, found)
    read.check(data, one_way=False)
    answered = read.scores >= 0
    needed = [*groupings, *personal, *of_units]
    used, person_weights, notes = _usable_rows(data, answered, needed, [*groupings, *declared], weights)
    kept = data.loc[used, list(roles)]
    codes, scores = _occurring(read.items, read.codes, read.scores[used], notes)
    listed = None if actors is None else as_names(actors)  # type: ignore[arg-type]
    rows = used | ~answered.any(axis=1)
    names, met = read_endorsers(data.loc[rows], endorser_columns, answered[rows], control, listed)
    endorser = np.where(scores >= 0, met[used[rows]], -1)
    units, regions = _grouping(kept, unit), _grouping(kept, region)
    first = np.unique(units.codes, return_index=True)[1]
    for column in [*places[1:], *of_units]:
        _require_one_value(kept, column, units, first, "region" if column == region else "value")
    clusters = read_clusters(data.loc[used, list(dict.fromkeys(groupings))], cluster, units.codes, notes)
    fieldwork = Fieldwork(weights, person_weights, cluster, clusters)
    coded = read_covariates(kept, personal, declared, person_weights)
    chances = curved_chances(endorser, units.codes, coded.matrix, coded.is_number, person_weights, fieldwork.n_clusters)
    asked = _asked(data.loc[rows], met, answered[rows], coded, (unit, region, cluster), weights, notes)
    survey = EndorsementSurvey(
        used=used,
        policies=tuple(map(str, answers)),
        control=names[0],
        actors=names[1:],
        codes=codes,
        scale=read.codes,
        scores=scores,
        endorser=endorser,
        unit_column=unit,
        units=units,
        regions=regions.levels,
        unit_region=regions.codes[first],
        covariates=coded,
        unit_covariates=read_covariates(kept.iloc[first], of_units, declared),
        chances=chances,
        fieldwork=fieldwork,
        asked=asked,
        notes=tuple(notes),
    )
    _require_controls(survey)
    _require_separable(survey)
    return survey


def _endorser_columns(answers: Mapping[str, str], endorsers: Mapping[str, str] | str) -> list[str]:
    if not isinstance(answers, Mapping) or not answers:
        raise DataError("answers must give each policy's column, as in {'polio': 'polio_answer'}.")
    require_within(len(answers), MAX_POLICIES, "policies", "Choose those on one dimension.")
    if isinstance(endorsers, str):
        return [endorsers] * len(answers)
    if not isinstance(endorsers, Mapping):
        raise DataError("endorsers must be one column, or each policy's, as in {'polio': 'polio_endorser'}.")
    for policy in endorsers:
        if policy not in answers:
            raise DataError(
                f"endorsers names the policy {policy!r}, and answers does not. {suggestion(policy, answers)}"
            )
    if absent := [repr(policy) for policy in answers if policy not in endorsers]:
        raise DataError(f"endorsers gives no column for {listing(absent)}. Give one for every policy.")
    return [endorsers[policy] for policy in answers]


def _by_column(scale: Scale, answers: Mapping[str, str]) -> Scale:
    """A scale may be stated for a policy or for its column."""
    return {answers.get(name, name): codes for name, codes in scale.items()} if isinstance(scale, Mapping) else scale


def _require_direction(data: pd.DataFrame, column: str, codes: tuple[int, ...]) -> None:
    """Where `scale` is not stated, refuse codes whose highest may well not be the most support."""
    if _NOT_SUPPORT.search(top := value_labels(data, column).get(codes[-1], "")):
        raise DataError(
            f"It is not clear which way the answers in {column!r} run: its highest code, {codes[-1]}, is labelled "
            f"{top!r}. Blank any code for a missing answer, and list the others from least support to most, as in "
            f"scale={list(codes[::-1])} or scale={list(codes)}."
        )


def _usable_rows(
    data: pd.DataFrame, answered: Flags, needed: list[str], categorical: Collection[str], weights: str | None
) -> tuple[Flags, Floats, list[str]]:
    """The rows, their weights with a mean of 1, and notes that count the other rows."""
    used, notes = np.array(answered.any(axis=1)), []
    if not used.all():
        notes.append(left_out(int((~used).sum()), "no answer"))
    for column in needed:
        if (missing := used & Variable.read(data, column, categorical).missing).any():
            notes.append(left_out(int(missing.sum()), f"no value of {column!r}"))
            used &= ~missing
    if not used.any():
        raise DataError(" ".join(["No row can be used.", *notes, "Check those columns."]))
    weight = read_sampling(data.loc[used], weights=weights).weight
    weight = np.ones(used.sum()) if weight is None else weight
    if n_zero := int((weight == 0).sum()):
        notes.append(left_out(n_zero, "a weight of zero"))
    used[np.flatnonzero(used)] = weight > 0
    return used, weight[weight > 0], notes


def _asked(
    data: pd.DataFrame,
    endorser: Ints,
    answered: Flags,
    covariates: Covariates,
    groupings: tuple[str | None, str | None, str | None],
    weights_column: str | None,
    notes: list[str],
) -> Asked:
    """From the rows that are used and those with no answer. The groupings are the unit, the region and the cluster."""
    codes = np.array([np.zeros(len(data), int) if name is None else categories(data, name).codes for name in groupings])
    weights = np.ones(len(data)) if weights_column is None else numbers(data, weights_column)
    rows = (codes >= 0).all(axis=0) & (weights > 0)
    if n_unknown := int((~answered & ~(rows[:, None] & (endorser >= 0)))[weights != 0].sum()):
        lacking = "without a place, a weight, or an endorser under whom anyone answered"
        notes.append(f"Not counted as refusals: {counted(n_unknown, 'blank answer')} {lacking}.")
    endorser, weights, (unit, region, cluster) = endorser[rows], weights[rows] / weights[rows].mean(), codes[:, rows]
    cluster = np.arange(len(unit)) if groupings[2] is None else group_rows([unit, cluster], len(unit))[0]
    terms = np.nan_to_num(covariates.coded(data)[rows])
    terms = np.hstack([terms, curved_chances(endorser, unit, terms, covariates.is_number, weights, cluster.max() + 1)])
    return Asked(endorser, (endorser >= 0) & ~answered[rows], unit, region, cluster, weights, terms)


def _occurring(
    columns: Sequence[str], scales: Sequence[tuple[int, ...]], scores: Ints, notes: list[str]
) -> tuple[tuple[tuple[int, ...], ...], Ints]:
    """Drop the levels that nobody chose: the data could place no cut point beside one."""
    codes, renumbered = [], np.empty(scores.shape, dtype=np.int64)
    for j, (column, scale) in enumerate(zip(columns, scales, strict=True)):
        occurs = np.bincount(scores[:, j] + 1, minlength=len(scale) + 1)[1:] > 0
        if occurs.sum() < 2:
            fault = "the same answer from everyone" if occurs.any() else "no answers"
            raise DataError(f"Column {column!r} has {fault}, so it shows nothing of support. Leave that policy out.")
        if not occurs.all():
            notes.append(
                f"Nobody answered {listing(np.array(scale)[~occurs])} in {column!r}, so no cut point is set for it."
            )
        codes.append(tuple(np.array(scale)[occurs].tolist()))
        renumbered[:, j] = np.append(np.cumsum(occurs) - 1, -1)[scores[:, j]]
    return tuple(codes), renumbered


def _grouping(data: pd.DataFrame, column: str | None) -> Categories:
    if column is None:
        return Categories(np.zeros(len(data), dtype=np.int64), (EVERYONE,), (EVERYONE,))
    found = categories(data, column)
    require_grouping(column, len(found.levels), len(data), MAX_UNITS)
    return found


def _require_one_value(data: pd.DataFrame, column: str, units: Categories, first: Ints, noun: str) -> None:
    found = categories(data, column)
    mixed = np.unique(units.codes[found.codes != found.codes[first][units.codes]])
    if len(mixed):
        counts = pd.Series(found.codes[units.codes == mixed[0]]).value_counts()
        values = listing(f"{found.levels[code]!r} ({counted(counts[code], 'row')})" for code in counts.index)
        rest = f" So do {listing(repr(units.levels[d]) for d in mixed[1:])}." if len(mixed) > 1 else ""
        remedy = "Correct the rows or, if two units share a name, rename one."
        raise DataError(
            f"Unit {units.levels[mixed[0]]!r} has more than one {noun} in {column!r}: {values}.{rest} {remedy}"
        )


def _require_controls(survey: EndorsementSurvey) -> None:
    controls = survey.answer_counts[0]
    by_region = np.bincount(survey.unit_region, controls.sum(axis=1))
    for noun, names, counts, remedy in (
        ("policy", survey.policies, controls.sum(axis=0), "Check its endorser column, or leave it out."),
        ("region", survey.regions, by_region, "Merge it with another region, or leave it out."),
    ):
        if without := [repr(name) for name, count in zip(names, counts, strict=True) if not count]:
            raise DataError(
                f"There are no control answers ({survey.control!r}) for the {noun} {listing(without)}, and support is "
                f"measured against them. {remedy}"
            )


def _require_separable(survey: EndorsementSurvey) -> None:
    if (k := first_redundant(survey.covariates.matrix, survey.units.codes)) is not None:
        raise DataError(
            f"Covariate {survey.covariates.terms[k]!r} is determined by the units and the covariates before it. "
            "Leave it out or, if it describes units, move it to `unit_covariates`."
        )
    if (k := first_redundant(survey.unit_covariates.matrix, survey.unit_region)) is not None:
        raise DataError(
            f"Unit covariate {survey.unit_covariates.terms[k]!r} is determined by the regions and the unit covariates "
            "before it. Leave it out."
        )
