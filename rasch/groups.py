"""`rasch.fit_groups`: one fit for each group."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rasch.cml.routing import refuse_routing
from rasch.cml.sample import read_sample
from rasch.cml.shared import shared_by
from rasch.common.answers import Scale
from rasch.common.columns import as_names, level_name
from rasch.common.errors import DataError, counted
from rasch.common.grouping import distinct_names, read_groups
from rasch.common.replications import Progress
from rasch.common.results import Result
from rasch.common.sampling import DesignKeywords, SamplingColumns, takes_design
from rasch.common.significance import TestResult
from rasch.fitting import MODEL_NAMES, Fit, fit_sample, on_shared_scale

Key = str | tuple[str, ...]
"""A group's level or, with several grouping columns, a tuple of them."""

_TEST = ("r1c", "df", "p_value")
_FIT = ("n_persons", "n_extreme", "conditional_loglik", "joint_loglik")
_DIFFICULTY = ("item", "estimate", "se", "lower", "upper", "status")


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Result, Mapping[Key, Fit]):
    """A mapping from group to fit. The groups' difficulties are centred on the items that all have an estimate for.

    Attributes
    ----------
    by
        The grouping columns.
    item_names
        The items.
    model
        "rasch", "partial_credit" or "rating_scale".
    groups
        All the groups, fitted or not.
    n_persons
        The persons in the groups that have a fit. In a panel, one who is in several groups counts once.
    failures
        The reason why each group without a fit has none.
    origin_notes
        The items and categories that some group lacks, and on which the groups are therefore not compared.
    notes
        Those notes, who was left out, and which groups have no fit.
    """

    by: tuple[str, ...]
    item_names: tuple[str, ...]
    model: str
    groups: tuple[Key, ...]
    n_persons: int
    failures: Mapping[Key, str]
    origin_notes: tuple[str, ...]
    notes: tuple[str, ...]
    _fits: Mapping[Key, Fit]
    _sizes: Mapping[Key, tuple[int, int]]
    """The persons and extreme scorers of the groups without a fit."""

    def __getitem__(self, group: object) -> Fit:
        key = _key(tuple(map(level_name, group if isinstance(group, tuple) else (group,))))
        if key in self.failures:
            raise KeyError(f"Group {group!r} has no fit. {self.failures[key]}")
        return self._fits[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @cached_property
    def difficulties(self) -> pd.DataFrame:
        """The fits' difficulties in one table, with a row for each group and item."""
        rows = [(*_levels(key), *row) for key, fit in self.items() for row in fit.difficulties.itertuples()]
        return pd.DataFrame(rows, columns=[*self.by, *_DIFFICULTY])

    def summary(
        self,
        *,
        score_groups: str = "auto",
        p_value: str = "auto",
        replications: int = 999,
        seed: int = 0,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """One row for each group: its R1c test, with the options of `Fit.r1c`, its size and its log-likelihoods."""
        options = {"score_groups": score_groups, "p_value": p_value, "replications": replications}
        return self.summary_of(self.r1c(seed=seed, workers=workers, progress=progress, **options))

    def r1c(self, *, progress: Progress | None = None, **options: Any) -> dict[Key, TestResult]:
        """The R1c test of each group that has a fit, with the options of `Fit.r1c`."""
        tests = {}
        for done, key in enumerate(self.groups, start=1):
            if key not in self.failures:
                tests[key] = self._fits[key].r1c(**options)
            if progress:
                progress(done, len(self.groups))
        return tests

    def summary_of(self, tests: Mapping[Key, TestResult]) -> pd.DataFrame:
        """The summary, from tests that `r1c` has made already."""
        rows = []
        for key in self.groups:
            numbers: tuple[Any, ...]
            if key in self.failures:
                numbers = (np.nan, 0, np.nan, *self._sizes[key], np.nan, np.nan, "none", self.failures[key])
            else:
                numbers = tuple(summary_row(self._fits[key], tests[key]).values())
            rows.append((len(self.item_names), *_levels(key), *numbers))
        return pd.DataFrame(rows, columns=["items", *self.by, *_TEST, *_FIT, "reference", "note"])

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"{MODEL_NAMES[self.model]} model: difficulties in {counted(len(self), 'group')}"
        estimates = {", ".join(_levels(key)): fit.difficulties["estimate"] for key, fit in self.items()}
        return headline, [pd.DataFrame(estimates)] if estimates else []


def summary_row(fit: Fit, test: TestResult) -> dict[str, Any]:
    row: dict[str, Any] = dict(zip(_TEST, (test.statistic, test.df, test.p_value), strict=True))
    row |= {name: getattr(fit, name) for name in _FIT}
    return row | {"reference": test.reference, "note": " ".join([*fit.notes, test.note]).strip()}


def _key(levels: tuple[str, ...]) -> Key:
    return levels[0] if len(levels) == 1 else levels


def _levels(key: Key) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else key


@takes_design
def fit_groups(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    by: str | Iterable[str],
    model: str = "rasch",
    scale: Scale = None,
    missing: str = "keep",
    progress: Progress | None = None,
    **design: Unpack[DesignKeywords],
) -> GroupFits:
    """Fit the scale in each combination of the `by` columns. `progress` is called after each group.

    `model`, `scale`, `missing`, `counts`, `weights`, `strata`, `psu`, `blank_psu`, `person`, `replicates`,
    `replicate_method` and `fay` are as in `fit`.

    The answer codes and the sampling design are read from all the rows, so each group is a domain of one survey.
    """
    if not (columns := as_names(by)):
        raise DataError("by names no column. Name the columns that form the groups, or use rasch.fit.")
    sample = read_sample(data, items, model, scale, missing, SamplingColumns(**design))
    refuse_routing(data, sample)
    groups = read_groups(data, columns, sample.sampling.persons)
    keys = tuple(map(_key, groups.levels))
    fits, failures, sizes = {}, {}, {}
    for done, (key, rows) in enumerate(zip(keys, groups.rows, strict=True), start=1):
        group = sample.select(rows)
        group = replace(group, sampling=group.sampling.by_itself())
        try:
            fits[key] = fit_sample(group, missing, data.index)
        except DataError as error:
            used = group.select(group.usable(missing))
            failures[key], sizes[key] = str(error), (used.sampling.n_persons, used.n_extreme)
        if progress:
            progress(done, len(keys))
    shared = shared_by([fit._parameters.fitted.solution.support for fit in fits.values()], sample)
    if shared.notes:
        fits = {key: on_shared_scale(fit, shared) for key, fit in fits.items()}
    unfitted = (f"{', '.join(_levels(key))} has no fit. " + reason for key, reason in failures.items())
    notes = (*groups.notes, *shared.notes, *unfitted)
    names = distinct_names(columns, ("items", "reference", "note", *_TEST, *_FIT, *_DIFFICULTY))
    fitted_rows = [fit._parameters.fitted.sample.rows for fit in fits.values()]
    n_persons = sample.sampling.select(np.sort(np.concatenate(fitted_rows))).n_persons if fits else 0
    return GroupFits(names, sample.items, model, keys, n_persons, failures, shared.notes, notes, fits, sizes)
