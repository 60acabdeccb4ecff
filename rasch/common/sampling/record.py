"""The record of a sampling design, through which every design-based variance goes."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from rasch.common.arrays import Floats, Ints
from rasch.common.errors import DataError, counted, listing
from rasch.common.sampling.psus import Psus
from rasch.common.sampling.replicates import Replicates
from rasch.common.sampling.totals import Parts, Rows
from rasch.common.significance import critical_values, two_sided


@dataclass(frozen=True, eq=False)
class Sampling:
    """The design of a survey, or of a part of one. A field is None where the user declared no such thing."""

    n_rows: int
    counts: Floats | None = None
    """How many persons each row stands for."""
    weights: Floats | None = None
    """Sampling weights, with a mean of 1 over persons. All 1 in a design that has no column of weights."""
    _units: Psus | Replicates | None = None
    """What the variances come from. Set whenever `weights` is."""
    person: Ints | None = None
    """Each row's person, in a panel: a survey in which some person has several rows."""
    only_panel: bool = False
    """Whether `person` is all that was declared."""

    @property
    def design_based(self) -> bool:
        """Whether standard errors and tests must come from the design rather than from the model."""
        return self.weights is not None

    @property
    def independent_rows(self) -> bool:
        """Whether estimates from separate groups of rows are uncorrelated. With PSUs or replicates they are not."""
        return self._units is None or self._units.independent_rows

    @property
    def weight(self) -> Floats | None:
        """What multiplies each row's log-likelihood: its count times its sampling weight. None means 1."""
        if self.counts is None or self.weights is None:
            return self.weights if self.counts is None else self.counts
        return self.counts * self.weights

    @property
    def persons(self) -> Floats | None:
        """The persons that each row adds to the analysis, which is none where its weight is zero. None means 1."""
        if self.weights is None or self.weights.all():
            return self.counts
        return np.where(self.weights > 0, 1.0 if self.counts is None else self.counts, 0.0)

    @property
    def n_records(self) -> int:
        """The rows, each taken as often as its count says. In a panel, a person has a record for each occasion."""
        persons = self.persons
        return self.n_rows if persons is None else round(persons.sum())

    @property
    def n_persons(self) -> int:
        """The distinct persons. Outside a panel, that is `n_records`."""
        if self.person is None or self.weights is None:
            return self.n_records
        return int(np.count_nonzero(np.bincount(self.person[self.weights > 0])))

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must know about the counts."""
        if self.n_persons == self.n_records:
            return []
        return [
            f"The {self.n_records:,} rows come from {counted(self.n_persons, 'person')}, and standard errors and tests "
            "allow for that. All other counts take a person once for each row."
        ]

    @cached_property
    def df(self) -> int:
        """The design degrees of freedom: about the number of PSUs less the number of strata, or of replicates."""
        assert self._units is not None
        return max(self._units.df(self.counts), 1)

    def critical_value(self, level: float = 0.95) -> float:
        """The standard errors on each side of an interval: from t on the design's df, or else from the normal."""
        return float(critical_values(self.df if self.design_based else np.inf, level))

    def p_values(self, z: Floats) -> Floats:
        """Two-sided p-values, from the same distribution."""
        return two_sided(z, self.df if self.design_based else np.inf)

    def select(self, rows: Rows) -> "Sampling":
        """Some rows as a domain: their weights again average 1, and the PSUs left empty still count."""
        counts = None if self.counts is None else self.counts[rows]
        if self.weights is None or self._units is None:
            return Sampling(len(np.empty(self.n_rows, dtype=bool)[rows]), counts)
        weights = mean_one(self.weights[rows], counts)
        person = None if self.person is None else self.person[rows]
        return Sampling(len(weights), counts, weights, self._units.select(rows), person, self.only_panel)

    def by_itself(self) -> "Sampling":
        """For a domain that is analysed alone. One wave of a panel is an ordinary sample, unless more was declared."""
        return Sampling(self.n_rows) if self.only_panel and self.n_persons == self.n_rows else self

    def of_clusters(self, cluster: Ints, weights: Floats) -> "Sampling":
        """The design with one row for each cluster, numbered from 0, and with these weights for the clusters."""
        assert self._units is not None and self.weight is not None
        return Sampling(len(weights), None, weights, self._units.of_groups(cluster, self.weight))

    def same_units(self, other: "Sampling") -> bool:
        """Whether two designs of the same rows have the same strata and PSUs, or the same replicates."""
        return other._units is None if self._units is None else self._units.same_as(other._units)

    def groups_across_psus(self, group: Ints) -> Ints:
        """The groups, numbered from 0, that do not lie within one PSU."""
        assert self._units is not None
        return self._units.groups_across_psus(group)

    def in_one_psu(self, rows: Rows = slice(None)) -> bool:
        if self._units is None or self.independent_rows:
            return False
        group = np.zeros(self.n_rows, dtype=np.int64)[rows]
        return len(self._units.select(rows).groups_in_one_psu(group)) > 0

    def require_two_psus(self, column: str, group: Ints, labels: Sequence[str]) -> None:
        """A design-based variance measures differences between PSUs, so a group in one would seem to have no error."""
        if self._units is None:
            return
        if lonely := [repr(labels[number]) for number in self._units.groups_in_one_psu(group).tolist()]:
            raise DataError(
                f"The group {listing(lonely)} of {column!r} lies in one PSU, so its sampling error cannot be "
                "estimated. Combine it with another group, or give smaller units as `psu`."
            )

    def covariance(self, blocks: Iterable[tuple[Rows, Floats]]) -> Floats:
        """The design covariance of the weighted total of a vector, such as the likelihood's gradient.

        Each block is some rows and one person's unweighted vector for each of them; `[(slice(None), vectors)]` gives
        all at once. A row is in one block at most, and rows in no block count as zero.
        """
        remaining = iter(blocks)
        first = next(remaining)
        whole = ((rows, slice(None), vectors) for rows, vectors in chain([first], remaining))
        return self.covariance_of_parts(whole, first[1].shape[1])

    def covariance_of_parts(self, parts: Parts, size: int) -> Floats:
        """The same for vectors of `size` entries, where each block says which entries it gives. The rest are zero."""
        assert self._units is not None and self.weights is not None
        return self._units.covariance(parts, size, self.weights, self.counts)

    @property
    def n_root_rows(self) -> int:
        """The rows of an exact `covariance_root`: the replicates, the PSUs or, where there are neither, the rows."""
        assert self._units is not None
        return self._units.n_root_rows

    def covariance_root(self, parts: Parts, size: int, most_rows: int = sys.maxsize) -> Floats:
        """A matrix R, with a row for each PSU or replicate, such that R'R is `covariance_of_parts`.

        Where there are more than `most_rows` PSUs they are combined at random, with a fixed seed. R'R is then unbiased
        for that covariance, and a standard error from it is off by a share of about 1 / sqrt(2 most_rows).
        """
        assert self._units is not None and self.weights is not None
        return self._units.root(parts, size, self.weights, self.counts, most_rows)


def mean_one(weights: Floats, counts: Floats | None) -> Floats:
    persons = (weights > 0) * (1.0 if counts is None else counts)
    if not persons.any():
        return weights
    scaled: Floats = weights / weights.max()
    return scaled * float(persons.sum() / (scaled @ persons))
