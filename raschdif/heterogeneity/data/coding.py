"""How covariates become columns of bins for the trees, and the values at which their curves are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.columns import require_columns, value_counts
from rasch.common.covariates import Variable, positions
from rasch.common.errors import DataError, counted, listing
from rasch.common.notes import Note, listed, quoted
from raschdif.heterogeneity.data.covariates import MISSING, Covariate, number_labels
from raschdif.privacy import is_small

Bytes = NDArray[np.uint8]

MAX_CUTS = 100
"""A covariate with more gaps between its values than this is continuous, and is cut at quantiles."""
CURVE_POINTS = 50
SURFACE_POINTS = 10


@dataclass(frozen=True, eq=False)
class TreeCoding:
    """What was learnt of one covariate from the rows that are fitted."""

    covariate: Covariate
    seen: Floats
    """The values that occur, in order."""
    cuts: Floats
    any_missing: bool

    @classmethod
    def learn(cls, covariate: Covariate) -> "TreeCoding":
        observed = covariate.x[~np.isnan(covariate.x)]
        seen = np.unique(observed)
        below = np.arange(len(seen) - 1)
        if len(below) > MAX_CUTS:
            edges = np.quantile(observed, np.linspace(0, 1, MAX_CUTS + 2)[1:-1], method="inverted_cdf")
            below = np.unique(np.minimum(np.searchsorted(seen, edges), len(seen) - 2))
        return cls(covariate, seen, (seen[below] + seen[below + 1]) / 2, len(observed) < len(covariate.x))

    @property
    def name(self) -> str:
        return self.covariate.name

    @property
    def categorical(self) -> bool:
        return self.covariate.levels is not None

    def bins(self, x: Floats) -> Bytes:
        """Columns by rows.

        A category gets an indicator for each level, and "missing" is a level. A number with missing values gets two
        columns, in which they rank lowest and highest, so that a rule can send them to either side or set them apart.
        """
        missing = np.isnan(x)
        if self.categorical or len(self.seen) == 1:
            indicators = [x == level for level in self.seen] + [missing] * self.any_missing
            return np.array(indicators[1:] if len(indicators) == 2 else indicators, dtype=np.uint8)
        rank = np.searchsorted(self.cuts, x)
        if self.any_missing:
            return np.array([np.where(missing, 0, rank + 1), np.where(missing, len(self.cuts) + 1, rank)], np.uint8)
        return np.where(missing, np.searchsorted(self.cuts, np.median(self.covariate.x)), rank).astype(np.uint8)[None]

    def grid(self, coarse: bool = False) -> Floats:
        """Every value or, of a continuous covariate, evenly spaced quantiles. NaN, for missing, comes last."""
        points = self.seen
        if not self.categorical and len(points) > (SURFACE_POINTS if coarse else MAX_CUTS + 1):
            size = SURFACE_POINTS if coarse else CURVE_POINTS
            points = np.unique(np.nanquantile(self.covariate.x, (np.arange(size) + 0.5) / size, method="inverted_cdf"))
            if len(points) == 1:  # nearly all rows share one value
                points = np.unique([self.seen[0], points[0], self.seen[-1]])
        return np.append(points, [np.nan] * self.any_missing)

    def nearest(self, grid: Floats) -> Ints:
        """The position in a grid of the point nearest to each fitted row."""
        points, x = grid[~np.isnan(grid)], self.covariate.x
        return np.where(np.isnan(x), len(points), np.searchsorted((points[:-1] + points[1:]) / 2, x))

    def is_rare(self, grid: Floats) -> Flags:
        """The points that shared output leaves out: a level that few persons have, or a number that few reach."""
        x = np.sort(self.covariate.x[~np.isnan(self.covariate.x)])
        below, up_to = np.searchsorted(x, grid, side="left"), np.searchsorted(x, grid, side="right")
        persons = up_to - below if self.categorical else np.minimum(up_to, len(x) - below)
        return is_small(np.where(np.isnan(grid), len(self.covariate.x) - len(x), persons))

    def names(self, grid: Floats) -> tuple[list[Any], list[str]]:
        """A grid's points as they stand in the data, and as text."""
        points = grid[~np.isnan(grid)]
        if (levels := self.covariate.levels) is None:
            values, labels = points.tolist(), number_labels(points)
        else:
            values, labels = [self.covariate.values[int(k)] for k in points], [levels[int(k)] for k in points]
        return values + [None] * self.any_missing, labels + [MISSING] * self.any_missing

    def read(self, data: pd.DataFrame) -> Floats:
        """The covariate in new rows. Refuses what the fit has never seen."""
        require_columns(data, [self.name])
        new = Covariate.of(Variable.read_as(data, self.name, category=self.categorical))
        if not self.any_missing and (n_missing := int(np.isnan(new.x).sum())):
            raise DataError(
                f"Column {self.name!r} is missing in {counted(n_missing, 'new row')}, but in none of the fitted rows. "
                "Fill or drop them."
            )
        if new.levels is None or self.covariate.levels is None:
            return new.x
        seen = self.seen.astype(int)
        known, codes = [self.covariate.levels[k] for k in seen], [self.covariate.values[k] for k in seen]
        found = np.append(seen, -1)[positions(new.levels, new.values, known, codes)]
        x: Floats = np.append(found, np.nan)[np.nan_to_num(new.x, nan=-1).astype(int)]
        if (x == -1).any():
            unknown = value_counts(np.array(new.levels, dtype=object)[new.x[x == -1].astype(int)])
            raise DataError(
                f"Column {self.name!r} has levels that the fitted rows lack: {unknown}. "
                f"Recode them as one of: {listing(known)}."
            )
        return x


def learn_codings(covariates: Sequence[Covariate], where: str) -> tuple[tuple[TreeCoding, ...], list[str]]:
    """The codings of the covariates that vary, and notes."""
    if not covariates:
        raise DataError("There are no covariates. Name the columns that the effect might vary with.")
    learnt = [TreeCoding.learn(covariate) for covariate in covariates]
    codings = tuple(coding for coding in learnt if len(coding.seen) + coding.any_missing > 1)
    constant = listed(quoted(coding.name) for coding in learnt if coding not in codings)
    if not codings:
        raise DataError(f"No covariate varies{where}: {constant}. Name columns that differ between persons.")
    notes: list[str] = [Note(f"Left out, being constant or blank{where}: ", constant, ".")] if constant else []
    if gaps := [quoted(c.name) + f" ({np.isnan(c.covariate.x).sum():,})" for c in codings if c.any_missing]:
        opening = f"Persons who lack a covariate{where} are kept, as its point {MISSING}: "
        notes.append(Note(opening, listed(gaps), "."))
    return codings, notes


def stacked(codings: Sequence[TreeCoding], columns: Sequence[Floats]) -> Bytes:
    """The bins of all covariates, columns by rows."""
    return np.concatenate([coding.bins(x) for coding, x in zip(codings, columns, strict=True)])
