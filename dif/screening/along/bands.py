"""Bands of a number, which show whether a straight line in it will do. They are screened as any groups are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif.screening.decision import SlopeDif
from dif.screening.effects import BINARY_LIMITS, ORDINAL_LIMITS
from dif.screening.examination import Examination
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import DataError
from rasch.common.sampling import Sampling
from rasch.common.significance import holm

# Three bands can show a bend, and more than six add little. Each needs enough persons for its own items.
_FEWEST_BANDS, _MOST_BANDS, _PERSONS_A_BAND, _FEWEST_PERSONS = 3, 6, 150, 20


def person_shares(sampling: Sampling) -> Floats:
    """The persons that each row stands for. In a panel, a person's rows share one."""
    counts = np.ones(sampling.n_rows) if sampling.counts is None else sampling.counts
    return counts if sampling.person is None else counts / np.bincount(sampling.person, counts)[sampling.person]


def cut_into_bands(name: str, values: Floats, persons: Floats) -> Ints:
    """Of about equal size. Persons with one value stay together."""
    _, of_row = np.unique(values, return_inverse=True)
    below, total = np.bincount(of_row, persons).cumsum(), persons.sum()
    n_bands, cuts, taken = int(np.clip(total // _PERSONS_A_BAND, _FEWEST_BANDS, _MOST_BANDS)), [], 0.0
    for share in np.arange(1, n_bands) / n_bands:
        allowed = np.flatnonzero((below >= taken + _FEWEST_PERSONS) & (below <= total - _FEWEST_PERSONS))
        if len(allowed):
            cuts.append(allowed[np.abs(below[allowed] - share * total).argmin()])
            taken = below[cuts[-1]]
    if not cuts:
        raise DataError(
            f"To follow {name!r}, at least {_FEWEST_PERSONS} persons must be above some value of it, and as many below."
        )
    return np.searchsorted(cuts, of_row)


@dataclass(frozen=True, eq=False)
class Course:
    """Some quantity in each band, less its mean over the bands. NaN where it has no finite estimate."""

    values: Floats
    se: Floats
    bend: float
    """The range of its distances from the straight line that fits it best."""
    p_value: float
    """Of the test that chance explains those distances."""

    @classmethod
    def of(cls, differences: Floats, variances: Floats, places: Floats, shares: Floats, sampling: Sampling) -> "Course":
        """From each band less each other. `places` are the bands' means in the number."""
        from scipy.special import chdtrc, fdtrc

        finite = np.isfinite(differences) | np.eye(len(places), dtype=bool)
        known = finite[first := int(finite.sum(axis=1).argmax())]
        centring = np.eye(known.sum()) - shares[known] / shares[known].sum()
        among = np.where(np.eye(known.sum(), dtype=bool), 0, variances[np.ix_(known, known)])
        covariance, (values, se) = centring @ among @ centring.T / -2, np.full((2, len(places)), np.nan)
        if known.sum() > 1:
            values[known] = centring @ np.nan_to_num(differences[known, first])
            se[known] = np.sqrt(np.maximum(covariance.diagonal(), 0))
        if (df := int(known.sum()) - 2) < 1:
            return cls(values, se, np.nan, np.nan)
        precision, line = np.linalg.pinv(covariance, rcond=1e-9, hermitian=True), centring @ places[known]
        left = values[known] - line * (line @ precision @ values[known]) / (line @ precision @ line)
        statistic = max(float(left @ precision @ left), 0.0)
        p_value = chdtrc(df, statistic)
        if sampling.design_based:  # Hotelling's, since the covariance is estimated
            p_value = fdtrc(df, rest := sampling.df - df + 1, statistic * rest / (df * sampling.df))
        return cls(values, se, float(np.ptp(left)), float(p_value))


class Bands:
    def __init__(self, found: Examination, standardised: Floats) -> None:
        """`standardised` is each person's number."""
        grouping, gaps, sized = found.grouping, found.linked.gaps, found.sized
        self.found, sampling, weights = found, grouping.sample.sampling, grouping.sample.weight
        self._shares = np.bincount(grouping.group, weights) / weights.sum()
        self.places = np.bincount(grouping.group, weights * standardised) / np.bincount(grouping.group, weights)
        self.trait = Course.of(gaps.estimate, gaps.se_fixed**2, self.places, self._shares, sampling)
        self.items = [
            Course.of(*pair, self.places, self._shares, sampling)
            for pair in zip(sized.estimate, sized.variance, strict=True)
        ]

    def slope_dif(self) -> SlopeDif:
        """The bands' tests of the items' slopes, with the change for one standard deviation of the number."""
        slopes, changes = self.found.sources.slope_dif, np.full(len(self.items), np.nan)
        for item, by_band in enumerate(slopes.estimates):
            if (known := np.isfinite(values := by_band[:, np.isfinite(by_band).sum(axis=0).argmax()])).sum() > 1:
                changes[item] = np.polyfit(self.places[known], values[known], 1, w=np.sqrt(self._shares[known]))[0]
        return SlopeDif(slopes.tests, changes[:, None, None] * np.array([[0, -1], [1, 0]]))

    def bent_items(self, alpha: float) -> Flags:
        """Those whose DIF strays from a line by more than chance, after Holm's correction, and not negligibly."""
        bends, curves = np.nan_to_num([course.bend for course in self.items]), self.found.curves
        score_gaps = np.array([curves.score_gaps(item, bends[item : item + 1])[0] for item in range(len(bends))])
        ordinal = self.found.grouping.sample.highest > 1
        large = np.where(ordinal, score_gaps >= ORDINAL_LIMITS[0], bends >= BINARY_LIMITS[0])
        return large & (holm(np.array([course.p_value for course in self.items])) <= alpha)

    def tables(self, mean: float, sd: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The trait by band, and the items' DIF. The number has this mean and standard deviation."""
        found, index = self.found, pd.RangeIndex(1, len(self.places) + 1, name="band")
        critical, plain = found.grouping.sample.sampling.critical_value(), found.linked.unadjusted[:, 0]

        def columns(course: Course) -> dict[str, Floats]:
            values, margin = course.values, critical * course.se
            return {"estimate": values, "se": course.se, "lower": values - margin, "upper": values + margin}

        persons = np.bincount(found.grouping.group, person_shares(found.grouping.sample.sampling))
        of_trait = {"number": mean + sd * self.places, "n_persons": persons.round().astype(int)}
        of_trait |= columns(self.trait) | {"unadjusted": plain - self._shares @ plain}
        of_items = [pd.DataFrame(columns(course), index) for course in self.items]
        return pd.DataFrame(of_trait, index), pd.concat(of_items, keys=found.grouping.sample.items, names=["item"])
