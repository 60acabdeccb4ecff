"""Leaving out, before any analysis sees them, the persons whom its results would single out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Ints, group_rows
from rasch.common.bounds import require_grouping
from rasch.common.columns import distinct_values, is_category
from rasch.common.errors import DataError, counted
from raschdif import privacy
from raschdif.study.data.flow import Flow
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.recoding import counts_in
from raschdif.study.protocol import ColumnUse, ScaleAnalysis, blamed_on

SampleKey = tuple[str, str]
"""The key of an analysis, and the name of one of its samples."""

_REMEDY = "Join groups under [recode], or lower smallest_group under [data]."


@dataclass(frozen=True, eq=False)
class SharedRows:
    """The rows that a study's tables may count."""

    flows: dict[SampleKey, Flow]
    left_out: dict[SampleKey, Flags]
    """The rows that a sample could have used."""
    withheld: dict[str, Flags]
    """By the file's column of answers, the rows that not even the account of the codes may count."""

    def counted_in(self, column: str, rows: Flags) -> Flags:
        """A column that holds no answers is counted without anybody who is withheld."""
        masks = [self.withheld[column]] if column in self.withheld else list(self.withheld.values())
        kept: Flags = rows & ~np.any(masks, axis=0)
        return kept


def persons_in(prepared: Prepared) -> privacy.Headcount:
    design, data = prepared.study.design, prepared.data
    of_row = counts = None
    if design.person:  # a row without an ID is a person by itself
        codes, known = pd.factorize(data[design.person])
        of_row = np.where(codes < 0, len(known) + np.cumsum(codes < 0) - 1, codes)
    if design.counts:
        counts = counts_in(data[design.counts])
    return privacy.Headcount(of_row, counts)


def smallest_for(prepared: Prepared, key: str) -> int:
    """An experiment's reports take each row for a person, so in a panel they must ask for more."""
    smallest = prepared.study.data.smallest_group
    return smallest if prepared.study.analyses[key].follows_design else persons_in(prepared).rows_for(smallest)


def shared_rows(prepared: Prepared, usable: Mapping[SampleKey, Flow]) -> SharedRows:
    """Each sample without its small groups, and all without those whom a difference between tables would show."""
    flows, answers = dict(usable), list(_answers(prepared, list(usable)))
    withheld = [np.zeros(len(prepared.data), dtype=bool) for _ in answers]
    persons, is_settled = persons_in(prepared), prepared.study.data.smallest_group == 1
    with privacy.at_least(prepared.study.data.smallest_group):
        while not is_settled:  # leaving some out can single out others
            for (key, name), flow in flows.items():
                with blamed_on(_named((key, name))):
                    flows[key, name] = _without_small_groups(prepared, flow, prepared.uses[key], persons)
            is_settled = True
            for (_, answered, samples), out in zip(answers, withheld, strict=True):
                totals = [_one_group(prepared.flow.rows & ~out)]  # the account of the codes
                totals += [total for one in samples for total in _totals(prepared, one[0], flows[one].rows)]
                rows = privacy.singled_out([np.where(answered, total, -1) for total in totals], persons)
                flows |= {one: _without_singled_out(flows[one], rows, one) for one in samples}
                out |= rows
                is_settled &= not rows.any()
    by_column = {column: out for (columns, _, _), out in zip(answers, withheld, strict=True) for column in columns}
    return SharedRows(flows, {one: usable[one].rows & ~flow.rows for one, flow in flows.items()}, by_column)


def without_rare_values(prepared: Prepared, data: pd.DataFrame, rows: Flags, use: ColumnUse) -> pd.DataFrame:
    """The data with the rare values of optional columns blank."""
    with privacy.at_least(prepared.study.data.smallest_group):
        for name in use.optional:
            if name not in use.covariates and is_category(data, name):
                rare = persons_in(prepared).in_small_groups(_groups(data, [name], rows & data[name].notna().to_numpy()))
                data = data.assign(**{name: data[name].mask(rare)}) if rare.any() else data
    return data


def _answers(prepared: Prepared, samples: Sequence[SampleKey]) -> Iterator[tuple[list[str], Flags, list[SampleKey]]]:
    """The file's columns of answers that the same samples analyse, the rows that have any of them, and the samples."""
    study = prepared.study
    readers: dict[str, dict[SampleKey, pd.Series[Any]]] = {}
    outcome_of: dict[str, str] = {}
    for key, name in samples:
        analysis, use = study.analyses[key], prepared.uses[key]
        columns = {column: prepared.data[column] for column in use.answers}
        for outcome in use.outcomes:
            own = prepared.items[outcome] if outcome in prepared.outcome_scales else [outcome]
            columns |= dict.fromkeys(own, prepared.data[outcome])
            outcome_of |= dict.fromkeys(map(study.source_of, own), outcome)
        if isinstance(analysis, ScaleAnalysis):
            items = prepared.items[str(study.samples_of(analysis)[name].scale)]
            columns = {column: item.values for column, item in items.items()}
        for column, values in columns.items():
            readers.setdefault(study.source_of(column), {})[key, name] = values
    alike: dict[tuple[tuple[SampleKey, ...], str | None], list[str]] = {}
    for source, by_sample in readers.items():
        alike.setdefault((tuple(by_sample), outcome_of.get(source)), []).append(source)
    for (keys, _), sources in alike.items():
        answered = np.zeros(len(prepared.data), dtype=bool)
        for source in sources:
            answered |= readers[source][keys[0]].notna().to_numpy()
        yield sources, answered, list(keys)


def _totals(prepared: Prepared, key: str, rows: Flags) -> Iterator[Ints]:
    """The groupings by which an analysis may give totals of its answers."""
    yield _groups(prepared.data, prepared.uses[key].groups, rows)
    for columns in prepared.study.analyses[key].tabulated(prepared.data):
        grouping = _groups(columns, list(columns.columns), rows)
        is_shown = np.bincount(grouping + 1) >= smallest_for(prepared, key)
        yield np.where(is_shown[grouping + 1], grouping, -1)


def _named(sample: SampleKey) -> str:
    return f"Sample {sample[1]!r}" if sample[1] else f"[{sample[0]}]"


def _without_singled_out(flow: Flow, rows: Flags, sample: SampleKey) -> Flow:
    if not (flow.rows & ~rows).any():
        raise DataError(
            f"{_named(sample)}: its rows fall into sets of {privacy.too_few()}, so its results would be about "
            "individuals. Use larger samples and groups, or lower smallest_group under [data]."
        )
    note = (
        f"Where two tables would differ by {privacy.too_few()}, those persons are left out of both, since the "
        "difference would give away their answers. The table of rows counts them."
    )
    return flow.without(rows, "would be singled out by comparing tables", note)


def _without_small_groups(prepared: Prepared, flow: Flow, use: ColumnUse, persons: privacy.Headcount) -> Flow:
    data, labels = prepared.data, prepared.study.labels
    note = (
        f"Groups of {privacy.too_few()} are left out, since their results would give away their members' answers. "
        "The table of rows counts them."
    )
    groupings, before = _compared(data, use), None
    while flow is not before:
        before = flow
        for columns in groupings:
            grouping, by = _groups(data, columns, flow.rows), " and ".join(labels.get(name, name) for name in columns)
            sizes, rows = persons.in_groups(grouping), persons.in_small_groups(grouping)
            if len(columns) == 1 or columns == tuple(use.groups):
                require_grouping(" and ".join(columns), len(sizes), sizes.sum())
            if np.array_equal(rows, flow.rows):
                raise DataError(
                    f"Every group by {by} has {privacy.too_few()}, so its results would be about individuals. {_REMEDY}"
                )
            n_small = int(privacy.is_small(sizes).sum())
            flow = flow.without(rows, f"{counted(n_small, 'group')} by {by} with {privacy.too_few()}", note)
        if use.terms:
            rows = _set_apart_by_terms(data, use, flow.rows, persons)
            flow = flow.without(rows, f"{privacy.too_few()} would have a coefficient to themselves", note)
    return flow


def _compared(data: pd.DataFrame, use: ColumnUse) -> list[tuple[str, ...]]:
    """The sets of columns whose combinations each get results of their own."""
    crossed = [
        tuple(name for name in columns if _forms_groups(data, name, use))
        for columns in (*([name] for name in use.terms), *use.crossed)
    ]
    return [columns for columns in dict.fromkeys([tuple(use.groups), *crossed]) if columns]


def _set_apart_by_terms(data: pd.DataFrame, use: ColumnUse, rows: Flags, persons: privacy.Headcount) -> Flags:
    """Two columns that nearly agree set apart those in whom they differ. So does a number that is nearly constant."""
    groupings, apart = [_one_group(rows)], np.zeros_like(rows)
    for name in use.terms:
        grouping = _groups(data, [name], rows)
        if _forms_groups(data, name, use):
            groupings.append(grouping)
        else:
            apart |= persons.in_small_groups(_one_group(rows & (grouping != np.bincount(grouping[rows]).argmax())))
    return apart | privacy.singled_out(groupings, persons)


def _forms_groups(data: pd.DataFrame, name: str, use: ColumnUse) -> bool:
    """A number in a formula is a slope, unless it has only two values."""
    return name not in use.terms or is_category(data, name) or data[name].nunique() == 2


def _one_group(rows: Flags) -> Ints:
    return np.where(rows, 0, -1)


def _groups(data: pd.DataFrame, columns: Sequence[str], rows: Flags) -> Ints:
    """Of these rows, by the combinations of the columns. A blank is a value like any other."""
    grouping = np.full(len(data), -1)
    grouping[rows] = group_rows([distinct_values(data, name)[0][rows] for name in columns], int(rows.sum()))[0]
    return grouping
