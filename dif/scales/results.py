"""What is found about several scales together."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from rasch.common.results import Result


@dataclass(frozen=True, eq=False)
class CorrelationTable:
    """Correlations between scales.

    Attributes
    ----------
    estimate, se, lower, upper, at_boundary, n_persons
        Each is a DataFrame of scales by scales, as in `Correlations`.
    """

    estimate: pd.DataFrame
    se: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame
    at_boundary: pd.DataFrame
    n_persons: pd.DataFrame

    @staticmethod
    def of(names: Sequence[str], pairs: Floats, sizes: Floats) -> "CorrelationTable":
        """From the fields of each two scales, in the order of the upper triangle, and each scale's own persons."""
        values, (first, second) = np.empty((6, len(names), len(names))), np.triu_indices(len(names), 1)
        values[:] = np.array([1, 0, 1, 1, 0, 0])[:, None, None]
        np.fill_diagonal(values[-1], sizes)
        values[:, first, second] = values[:, second, first] = pairs.T
        index, kinds = pd.Index(names, name="scale", tupleize_cols=False), (float, float, float, float, bool, int)
        frames = [pd.DataFrame(each, index, index.rename(None)) for each in values]
        return CorrelationTable(*(frame.astype(kind) for frame, kind in zip(frames, kinds, strict=True)))

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each two scales, and a column for each field."""
        names, (first, second) = self.estimate.index, np.triu_indices(len(self.estimate), 1)
        columns = {each.name: getattr(self, each.name).to_numpy()[first, second] for each in fields(CorrelationTable)}
        return pd.DataFrame(
            columns, pd.MultiIndex.from_arrays([names[first], names[second]], names=["first", "second"])
        )

    def __repr__(self) -> str:
        return self.pairs.to_string(float_format="{:.4f}".format, max_rows=60)


@dataclass(frozen=True, eq=False, repr=False)
class Correlations(Result, CorrelationTable):
    """Pearson's correlations between the scales' traits, each among the persons who answered both scales.

    Attributes
    ----------
    estimate, se, lower, upper
        Scales by scales: the overall correlations, which include any differences between the groups of `trait`, and
        their 95% intervals. The errors include those of the scales' own parameters.
    at_boundary
        Where the traits are as closely related as the model allows. There is then an interval, but no se.
    n_persons
        The persons behind each correlation, and on the diagonal those of each scale.
    pairs
        All of those, with a row for each two scales.
    within
        The same fields among persons who are alike in the terms of `trait`, pooled. Without terms, they are the same.
    groups, by
        The same fields for each group, by its name; and the columns that form the groups.
    trait
        The formula that the fits share.
    weighted
        Whether the estimates and their errors follow a sample design.
    notes
        Why a number is missing, and what else a reader must know.
    """

    within: CorrelationTable
    groups: dict[str, CorrelationTable]
    by: tuple[str, ...]
    trait: str
    weighted: bool
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        among = {"overall": self} | ({"within": self.within} if self.trait else {})
        among |= {f"{' and '.join(self.by)}: {label}": table for label, table in self.groups.items()}
        pairs = pd.concat({name: table.pairs for name, table in among.items()}, names=["persons"])
        shown = (pairs if self.trait else self.pairs).drop(columns="at_boundary")
        return f"Latent correlations between {len(self.estimate)} scales", [self.estimate, shown]


@dataclass(frozen=True, eq=False, repr=False)
class GapComparison(Result):
    """The same gaps on several scales, each in its own trait's pooled within-group standard deviations.

    Attributes
    ----------
    gaps
        By gap and scale: estimate, se, lower and upper (95%). A gap is a term of the fits' trait, or a pair of the
        screens' groups.
    differences
        By gap and two scales, the first less the second: estimate, se, lower, upper, p_value, and the correlation of
        the two gaps' sampling errors. For screens, se includes both linking errors, and se_fixed leaves them out.
    notes
        Why a number is missing, and what else a reader must know.
    """

    gaps: pd.DataFrame
    differences: pd.DataFrame
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return "Gaps on several scales, in standard deviations, and their differences", [self.gaps, self.differences]
