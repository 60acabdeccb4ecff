"""The columns that describe a sampling design, and reading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.columns import as_names, categories, numbers, require_columns, value_counts
from rasch.common.errors import DataError, counted, listing, require_option
from rasch.common.sampling.psus import Psus
from rasch.common.sampling.record import Sampling, mean_one
from rasch.common.sampling.replicates import METHODS, Replicates, from_ratios
from rasch.common.spelling import folded

_ONE_COLUMN = ("counts", "weights", "strata", "psu", "person")


@dataclass(frozen=True)
class SamplingColumns:
    """The keywords of a sampling design. See `rasch.fit`."""

    counts: str | None = None
    weights: str | None = None
    strata: str | None = None
    psu: str | None = None
    blank_psu: str = "refuse"
    person: str | None = None
    replicates: Sequence[str] | None = None
    replicate_method: str | None = None
    fay: float | None = None

    def __post_init__(self) -> None:
        for setting in _ONE_COLUMN:
            if (name := getattr(self, setting)) is not None and not pd.api.types.is_scalar(name):
                raise DataError(f"{setting} must be the name of one column, not a {type(name).__name__}.")
        require_option("blank_psu", self.blank_psu, ("refuse", "person"))
        if self.replicates is not None:
            object.__setattr__(self, "replicates", tuple(as_names(self.replicates)))
            self._check_replicates(as_names(self.replicates))
        elif self.replicate_method is not None or self.fay is not None:
            raise DataError("replicate_method and fay need `replicates`, the columns of replicate weights.")

    def _check_replicates(self, names: list[str]) -> None:
        if {"jkzone", "jkrep"} & {folded(name) for name in names}:
            raise DataError(
                "JKZONE and JKREP, as TIMSS and PIRLS have them, are not replicate weights. Give JKZONE as `strata` "
                "and JKREP as `psu`, and leave out `replicates` and `replicate_method`."
            )
        if len(set(names)) < max(len(names), 2) or self.weights in names:
            raise DataError("replicates must list two or more columns, each once, and not the column of `weights`.")
        if self.strata is not None or self.psu is not None:
            raise DataError("Replicate weights stand in for strata and PSUs. Give `replicates` or those, not both.")
        if self.replicate_method is None:
            raise DataError(f"replicates needs `replicate_method`, which says how they were made: {listing(METHODS)}.")
        require_option("replicate_method", self.replicate_method, METHODS)
        if self.fay is None:
            return
        if not (isinstance(self.fay, Real) and 0 <= self.fay < 1):
            raise DataError(f"fay must be at least 0 and below 1, such as 0.5, not {self.fay!r}.")
        if self.fay and self.replicate_method in ("jk1", "jk2", "jkn"):
            raise DataError('A jackknife has no Fay factor. Remove `fay`, or give replicate_method="brr".')

    @property
    def names(self) -> list[str]:
        """All the columns that are named."""
        single = (getattr(self, setting) for setting in _ONE_COLUMN)
        return [*(name for name in single if name is not None), *(self.replicates or ())]

    def read(self, data: pd.DataFrame) -> Sampling:
        """Validate the columns, over all rows. Methods then leave out the rows whose `weight` is zero."""
        if self.names:
            require_columns(data, self.names)
        counts = None if self.counts is None else _frequencies(data, self.counts)
        person = self._persons(data, counts)
        surveyed = any(given is not None for given in (self.weights, self.strata, self.psu, self.replicates))
        if person is None and not surveyed:
            return Sampling(len(data), counts)
        weights = np.ones(len(data)) if self.weights is None else _amounts(data, self.weights, "weight")
        units = self._psus(data, counts, person) if self.replicates is None else self._replicates(data, weights)
        return Sampling(len(data), counts, mean_one(weights, counts), units, person, only_panel=not surveyed)

    def _persons(self, data: pd.DataFrame, counts: Floats | None) -> Ints | None:
        """Each row's person, or None if nobody has two rows. A row with a blank is a person by itself."""
        if self.person is None:
            return None
        person, values = pd.factorize(data[self.person])
        blank = person < 0
        if len(values) + blank.sum() == len(data):
            return None
        if counts is not None:
            raise DataError(
                f"Column {self.person!r} says that some rows are the same person, and {self.counts!r} that a row is "
                "several persons. Give `person` or `counts`, not both."
            )
        person[blank] = len(values) + np.arange(blank.sum())
        return person

    def _psus(self, data: pd.DataFrame, counts: Floats | None, person: Ints | None) -> Psus:
        one_stratum = np.zeros(len(data), dtype=np.int64), ("",)
        stratum, stratum_names = one_stratum if self.strata is None else _identifiers(data, self.strata)
        within = person if self.psu is None else self._psu_codes(data, stratum, counts, person)
        if within is None:
            psu, sizes = None, np.bincount(stratum, counts)
        else:  # PSU 1 of one stratum is not PSU 1 of the next
            psu, first = group_rows([stratum, within], len(data))
            sizes = np.bincount(stratum[first], np.bincount(psu, counts) > 0)
        # A stratum whose counts are all zero adds nothing, whatever its size.
        psus = Psus(stratum, psu, np.maximum(sizes, 2.0))
        if person is not None and len(split := psus.groups_across_psus(person)):
            example = data[str(self.person)].iloc[int(np.argmax(person == split[0]))]
            raise DataError(
                f"In column {self.person!r}, {counted(len(split), 'person')} (such as {example}) have rows in more "
                "than one stratum or PSU. Give all of a person's rows the stratum and PSU in which that person was "
                "sampled. If these are different persons, give each an id that no other has."
            )
        if lonely := [repr(stratum_names[h]) for h in np.flatnonzero(sizes == 1)]:
            if self.strata is None:
                raise DataError("The data have only one PSU, and standard errors for a sample need two or more.")
            raise DataError(
                f"Column {self.strata!r} has only one PSU in stratum {listing(lonely)}, and a variance needs two. "
                "Merge each such stratum with a similar one."
            )
        return psus

    def _psu_codes(self, data: pd.DataFrame, stratum: Ints, counts: Floats | None, person: Ints | None) -> Ints:
        """Numbers that tell the PSUs of a stratum apart."""
        codes = categories(data, str(self.psu)).codes
        if not (blank := codes < 0).any():
            return codes
        problem = f"Design column {self.psu!r} is missing in {counted(int(blank.sum()), 'row')}"
        if np.isin(stratum[~blank], stratum[blank]).any() or (counts is not None and (counts[blank] > 1).any()):
            raise DataError(f"{problem}. Fill or drop them.")
        if self.blank_psu != "person":
            raise DataError(
                f"{problem}, which make up whole strata. If those persons were sampled one by one, give "
                'blank_psu = "person", and each of them is a PSU. Otherwise fill or drop the rows.'
            )
        return np.where(blank, np.arange(len(data)) if person is None else person, codes)

    def _replicates(self, data: pd.DataFrame, weights: Floats) -> Replicates:
        names, used = as_names(self.replicates), weights > 0
        reciprocal = np.divide(1, weights, out=np.zeros(len(data)), where=used)
        ratios = np.empty((len(data), len(names)), dtype=np.float32)
        # Several columns at a time, as writing one column of a matrix touches the memory of all of it.
        for start in range(0, len(names), 16):
            columns = [_replicate_weights(data, name, used) * reciprocal for name in names[start : start + 16]]
            ratios[:, start : start + 16] = np.array(columns, dtype=np.float32).T
        return from_ratios(ratios, np.flatnonzero(used), str(self.replicate_method), self.fay)


def read_sampling(data: pd.DataFrame, **keywords: Any) -> Sampling:
    """The design that some of the keywords of `SamplingColumns` describe."""
    return SamplingColumns(**keywords).read(data)


def _replicate_weights(data: pd.DataFrame, column: str, used: Flags) -> Floats:
    """Rows without a weight need none. Calibrated replicate weights can be negative, so that is allowed."""
    values = np.where(used, numbers(data, column), 0.0)
    if n_missing := int(np.isnan(values).sum()):
        raise DataError(f"Column {column!r} is missing in {counted(n_missing, 'row')}. Give each a weight, or drop it.")
    if not values.any():
        raise DataError(f"Column {column!r} has no weight above zero. Check that it is the right column.")
    return values


def _amounts(data: pd.DataFrame, column: str, noun: str) -> Floats:
    values = numbers(data, column)
    if n_missing := int(np.isnan(values).sum()):
        raise DataError(f"Column {column!r} is missing in {counted(n_missing, 'row')}. Give each a {noun}, or drop it.")
    if (values < 0).any():
        raise DataError(f"Column {column!r} has negative {noun}s: {value_counts(values[values < 0])}. Correct them.")
    if not values.any():
        raise DataError(f"Column {column!r} has no {noun} above zero. Check that it is the right column.")
    return values


def _frequencies(data: pd.DataFrame, column: str) -> Floats:
    values = _amounts(data, column, "count")
    if len(odd := values[(values != np.round(values)) | (values > 1e12)]):
        raise DataError(
            f"Column {column!r} must hold whole numbers of persons, but has {value_counts(odd)}. "
            "If these are sampling weights, give the column as `weights`."
        )
    return values.copy()  # results read the counts later, when the user's column may have changed


def _identifiers(data: pd.DataFrame, column: str) -> tuple[Ints, tuple[str, ...]]:
    found = categories(data, column)
    if n_missing := int((found.codes < 0).sum()):
        raise DataError(f"Design column {column!r} is missing in {counted(n_missing, 'row')}. Fill or drop them.")
    return found.codes, found.levels
