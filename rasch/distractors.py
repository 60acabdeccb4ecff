"""`rasch.options`: which options of multiple-choice items draw whom."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.checks.matching import Performance, option_differences
from rasch.common.answers import read_answers
from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.choices import KEY, MISSING, OMITTED, WRONG, Choices, read_choices
from rasch.common.columns import Categories, as_names, categories
from rasch.common.doubts.declarations import is_as_coded
from rasch.common.doubts.keys import better_keys
from rasch.common.errors import DataError
from rasch.common.grouping import Groups, read_groups
from rasch.common.notes import Note, bare, listed, named
from rasch.common.results import Result
from rasch.common.sampling import DesignKeywords, Sampling, SamplingColumns, takes_design
from rasch.common.significance import holm

N_BANDS = 5
"""Fifths of the persons, as is usual in item analysis: enough to show a bend, and few enough for a class of 100."""
NOTABLE = 0.05
"""The difference in a share from which Dorans and Holland (1993) would have an item inspected."""
ALPHA = 0.05
_DIFFERENCES = ("item", "option", "group", "n_persons", "n_reference", "difference", "se", "p_value")


@dataclass(frozen=True, eq=False, repr=False)
class OptionAnalysis(Result):
    """The options of multiple-choice items. An item's shares are of the persons for whom it is not blank.

    Attributes
    ----------
    table
        By item and option: its `kind` ("key", "wrong", "omitted" or "missing"), `n_persons`, `share`, and the
        `correlation` of choosing it with the rest of the test.
    items
        By item: the `key`, `n_persons` and `n_blank`; the shares that are `right` and that have `no_answer`; the key's
        `correlation`; the wrong option with the highest correlation (`rival`, `rival_share`, `rival_correlation`); and
        whether the key is `doubtful`.
    curves
        Each option's `share` in each `band`, a fifth of the item's persons by their rest. `rest` is the band's mean,
        in standard deviations, and `n_persons` its size.
    differences
        With `group`: each option's share in each group less that in the reference group, at the same trait. It is
        `flagged` if it is 0.05 or more, and significant at 5% after Holm's correction for all the rows.
    doubtful
        The items whose key looks wrong. In the rest of the test, they are scored by the option that would fit.
    by, reference
        The grouping columns, and the group that the others are compared with.
    n_persons, weighted
        The persons with any entry, and whether estimates follow a sampling design.
    notes
        Which keys look wrong, and who was left out.
    """

    table: pd.DataFrame
    items: pd.DataFrame
    curves: pd.DataFrame
    differences: pd.DataFrame | None
    doubtful: tuple[str, ...]
    by: tuple[str, ...]
    reference: str | None
    n_persons: int
    weighted: bool
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return f"Options of {len(self.items)} items, from {self.n_persons:,} persons", [self.items]


@takes_design
def options(
    data: pd.DataFrame,
    key: "Mapping[str, Any] | pd.Series[Any]",
    *,
    omitted: Any = None,
    missing_codes: Any = None,
    scored: str | Iterable[str] | None = None,
    group: str | Sequence[str] | None = None,
    reference: object = None,
    **design: Unpack[DesignKeywords],
) -> OptionAnalysis:
    """Show who chooses each option of a multiple-choice test, and find the keys that look wrong.

    Parameters
    ----------
    data, key
        One row per person, with the chosen options; and each item's right answer, or a list of them. A blank means
        that the item was not given, as in booklets, and is not scored.
    omitted, missing_codes
        The codes for no answer that count as wrong, and those that are not scored. Any other value is an option.
    scored
        The test's other items, which hold scores already. They add to the rest of the test.
    group, reference
        The column of groups to compare, or several to cross; and the group to compare with, by default the first.
    counts, weights, strata, psu, blank_psu, person, replicates, replicate_method, fay
        The sampling design, as in `fit`.
    """
    items = read_choices(data, key, omitted, missing_codes)
    if both := [name for name in (*as_names(scored), *as_names(group)) if name in items]:
        raise DataError(f"{both[0]!r} has a key, so it cannot be in `scored` or `group` too. Remove it from one.")
    if not items or len(items) + len(as_names(scored)) < 2:
        raise DataError("Options are judged by the rest of the test, so give a key for two items or more.")
    others = list(read_answers(data, as_names(scored), model="partial_credit").scores.T) if as_names(scored) else []
    vouched = [item for item in items if is_as_coded(data, item)]
    return analyse_options(data, items, others, vouched, as_names(group), reference, SamplingColumns(**design))


def analyse_options(
    data: pd.DataFrame,
    items: Mapping[str, Choices],
    others: Sequence[NDArray[np.int8]],
    vouched: Collection[str],
    by: Sequence[str],
    reference: object,
    design: SamplingColumns,
) -> OptionAnalysis:
    """`others` holds the scores of items without a key, and `vouched` names the items whose keys the user confirms."""
    sampling = design.read(data)
    weight = np.ones(len(data)) if sampling.weight is None else sampling.weight
    present = (weight > 0) & np.any([item.chosen >= 0 for item in items.values()], axis=0)
    if not present.any():
        raise DataError("Nobody answered any of the items. Check the key's names, and the weights.")
    fitting = better_keys(items, others, sampling.counts, 1.0 * present)
    fitting = {name: option for name, option in fitting.items() if name not in vouched}
    corrected = (item.with_key(fitting[name]) if name in fitting else item for name, item in items.items())
    scores = np.array([*(item.scores for item in corrected), *others])
    performance = Performance.of(scores, weight)
    groups, differences, baseline = Groups([], []), None, None
    if by:
        groups = read_groups(data, by, sampling.persons)
        names = tuple(map(", ".join, groups.levels))
        baseline = names[_reference(data, by, names, reference)]
        differences = _differences(items, scores, dict(zip(names, groups.rows, strict=True)), baseline, sampling)

    table, summary, curves = [], {}, []
    for position, (name, item) in enumerate(items.items()):
        rows = np.flatnonzero(present & (item.chosen >= 0))
        takers = _Takers(item.select(rows), rows, weight[rows], performance.rest(position, rows)[0], sampling)
        table.append(takers.by_option())
        n_blank = _headcount(sampling, np.flatnonzero(present & (item.chosen < 0)))
        summary[name] = takers.summary(table[-1], fitting.get(name)) | {"n_blank": n_blank}
        curves += [(name, *row) for row in takers.curves()]
    overview = pd.DataFrame.from_dict(summary, orient="index").rename_axis("item")
    return OptionAnalysis(
        table=pd.concat(table, keys=list(items), names=["item", "option"]),
        items=overview,
        curves=pd.DataFrame(curves, columns=["item", "option", "band", "rest", "n_persons", "share"]),
        differences=differences,
        doubtful=tuple(fitting),
        by=tuple(by),
        reference=baseline,
        n_persons=_headcount(sampling, np.flatnonzero(present)),
        weighted=sampling.design_based,
        notes=(*_notes(overview), *groups.notes, *sampling.notes),
    )


def _reference(data: pd.DataFrame, by: Sequence[str], names: tuple[str, ...], reference: object) -> int:
    """It may be given by its name or, where one column makes the groups, by its code."""
    if reference is None:
        return 0
    column = categories(data, by[0])
    codes = tuple(column.values[column.levels.index(name)] for name in names) if len(by) == 1 else names
    return Categories(np.arange(len(names)), names, codes).find(reference, " and ".join(by))


def _differences(
    items: Mapping[str, Choices],
    scores: NDArray[np.int8],
    groups: Mapping[str, Ints],
    reference: str,
    sampling: Sampling,
) -> pd.DataFrame:
    rows = [
        (item, option, group, *numbers)
        for group in groups
        if group != reference
        for item, option, *numbers in option_differences(items, scores, groups[group], groups[reference], sampling)
    ]
    found = pd.DataFrame(rows, columns=list(_DIFFERENCES))
    p_holm = holm(found["p_value"].to_numpy(float))
    return found.assign(p_holm=p_holm, flagged=(p_holm <= ALPHA) & (found["difference"].abs() >= NOTABLE))


@dataclass(frozen=True, eq=False)
class _Takers:
    """The persons who have an entry for one item."""

    item: Choices
    rows: Ints
    weight: Floats
    rest: Floats
    sampling: Sampling

    def by_option(self) -> pd.DataFrame:
        chose = self.item.chosen == np.arange(len(self.item.names))[:, None]
        columns = {
            "kind": self.item.kinds,
            "n_persons": [_headcount(self.sampling, self.rows[flags]) for flags in chose],
            "share": ratio(chose @ self.weight, self.weight.sum()),
            "correlation": [self._correlation(1.0 * flags) for flags in chose],
        }
        return pd.DataFrame(columns, index=list(self.item.names))

    def summary(self, by_option: pd.DataFrame, fitting: int | None) -> dict[str, object]:
        kinds, shares = self.item.kinds, by_option["share"]
        wrong = by_option["correlation"][kinds == WRONG].dropna()
        rival = self.item.names[fitting] if fitting is not None else wrong.idxmax() if len(wrong) else None
        return {
            "key": " or ".join(by_option.index[kinds == KEY]),
            "right": shares[kinds == KEY].sum(skipna=False),
            "no_answer": shares[np.isin(kinds, (OMITTED, MISSING))].sum(),
            "correlation": self._correlation(1.0 * (kinds == KEY)[self.item.chosen]),
            "rival": rival,
            "rival_share": shares.get(rival, np.nan),
            "rival_correlation": wrong.get(rival, np.nan),
            "doubtful": fitting is not None,
            "n_persons": _headcount(self.sampling, self.rows),
        }

    def curves(self) -> Iterator[tuple[str, int, float, int, float]]:
        """Persons with equal rests stay together, in the band of their middle rank."""
        known = np.flatnonzero(np.isfinite(self.rest))
        weight, rest = self.weight[known], _standardised(self.rest[known], self.weight[known])
        tie = np.unique(rest.round(6), return_inverse=True)[1]
        sizes = np.bincount(tie, weight)
        bands = (N_BANDS * (sizes.cumsum() - sizes / 2) / weight.sum() + 1e-9).astype(int).clip(max=N_BANDS - 1)[tie]
        for band in np.unique(bands).tolist():
            inside = bands == band
            totals = np.bincount(self.item.chosen[known[inside]], weight[inside], len(self.item.names))
            mean = np.average(rest[inside], weights=weight[inside])
            n = _headcount(self.sampling, self.rows[known[inside]])
            for option, total in zip(self.item.names, totals, strict=True):
                yield option, band + 1, float(mean), n, total / totals.sum()

    def _correlation(self, chose: Floats) -> float:
        known = np.isfinite(self.rest)
        weight = self.weight[known]
        x, y = (_standardised(values[known], weight) for values in (self.rest, chose))
        return float(weight @ (x * y) / weight.sum()) if x.any() and y.any() else np.nan


def _standardised(values: Floats, weight: Floats) -> Floats:
    """All zero if they differ by no more than rounding."""
    if not len(values) or np.ptp(values) < 1e-9:
        return np.zeros(len(values))
    centred = values - np.average(values, weights=weight)
    return np.asarray(centred / np.sqrt(np.average(centred**2, weights=weight)))


def _headcount(sampling: Sampling, rows: Ints) -> int:
    if sampling.person is not None:
        return len(np.unique(sampling.person[rows]))
    return len(rows) if sampling.counts is None else round(sampling.counts[rows].sum())


def _notes(items: pd.DataFrame) -> Iterator[str]:
    if len(doubtful := items[items["doubtful"]]):
        found = listed(bare(item) + f" ({rival} would fit)" for item, rival in doubtful["rival"].items())
        yield Note("The key looks wrong for ", found, ".", advice="Check it against the test.")
    if len(unanswered := items.index[items["n_persons"] == 0]):
        yield Note("Nobody answered ", named(unanswered), ".")
