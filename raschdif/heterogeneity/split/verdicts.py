"""What the second half of one split finds, and the same pooled over repeated splits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from rasch.common.significance import TestResult, holm
from raschdif.heterogeneity.effects import Effects, PreparedFit
from raschdif.heterogeneity.regression.attrition import Attrition
from raschdif.heterogeneity.regression.ceilings import Ceiling, find_ceiling
from raschdif.heterogeneity.regression.robust import ESTIMATE_COLUMNS, NOT_ESTIMABLE, RobustEstimate
from raschdif.heterogeneity.split.held_out import HeldOut
from raschdif.heterogeneity.split.moderators import choose, held_out_gaps, score
from raschdif.heterogeneity.split.quantiles import QuantileGroups, quantile_groups

OVERALL = "The first half's individual effects predict those of the second"
POWER = 0.8


@dataclass(frozen=True, eq=False)
class SplitFindings:
    """One split. Its moderators are those that the first half chose, the clearest first."""

    explored: pd.DataFrame
    """By moderator, from the first half, as `choose` gives it."""
    gaps: dict[str, RobustEstimate]
    overall: RobustEstimate
    quantiles: QuantileGroups
    ceilings: dict[str, Ceiling | None]
    losses: dict[str, bool]
    average: RobustEstimate
    """In the second half."""

    @classmethod
    def of(cls, explore: Effects, prepared: PreparedFit, n_quantiles: int, lost: Attrition) -> "SplitFindings":
        second, chosen = HeldOut.of(prepared.problem, explore), choose(explore)
        scores = {name: score(explore, name, second.values(name)) / chosen["gap"][name] for name in chosen.index}
        gaps, overall = held_out_gaps(second, scores)
        return cls(
            explored=chosen,
            gaps=gaps,
            overall=overall,
            quantiles=quantile_groups(second, n_quantiles),
            ceilings={name: find_ceiling(second.trial, values > 0, values <= 0) for name, values in scores.items()},
            losses={name: lost.could_explain(name, partial(score, explore, name)) for name in scores},
            average=prepared.average._replace(se=math.sqrt(prepared.average.se**2 - second.trial.scale_error**2)),
        )

    @property
    def tests(self) -> pd.DataFrame:
        rows = [found.row() | {"p_value": found.p_positive} for found in self.gaps.values()]
        index = pd.Index(list(self.gaps), name="covariate")
        table = pd.DataFrame(rows, index=index, columns=ESTIMATE_COLUMNS, dtype=float)
        table.insert(0, "explored", self.explored["gap"])
        return table.assign(p_holm=holm(table["p_value"].to_numpy()))

    def detectable(self, alpha: float) -> float:
        """The gap between two equal groups' effects that the test would confirm with a chance of `POWER`."""
        from scipy.special import stdtrit

        critical = stdtrit(self.average.df, 1 - alpha / max(len(self.gaps), 1))
        # Each group has half the rows, and the gap is a difference, so its variance is four times the average's.
        return float(2 * self.average.se * (critical + stdtrit(self.average.df, POWER)))


class PooledSplits:
    """Medians over splits. For a lone split, every number is that split's own.

    The splits share their persons, so their p-values cannot be combined as if independent. By Rüger's inequality, the
    k-th smallest of S p-values, times S / k, is a p-value whatever their dependence. Here k is a bare majority.
    """

    def __init__(self, splits: Sequence[SplitFindings]) -> None:
        self._splits = splits
        self._majority = len(splits) // 2 + 1
        self._penalty = len(splits) / self._majority

    def chosen(self) -> list[str]:
        """The covariates that most splits chose, the clearest first."""
        signal = pd.concat([split.explored["signal_share"] for split in self._splits]).groupby(level=0, sort=False)
        ranked = signal.median()[signal.size() >= self._majority].sort_values(ascending=False, kind="stable")
        return list(ranked.index)

    def by_split(self) -> pd.DataFrame:
        return pd.concat({number: split.tests for number, split in enumerate(self._splits, 1)}, names=["split"])

    def tests(self) -> pd.DataFrame:
        chosen, by_split, rows = self.chosen(), self.by_split(), []
        for name in chosen:
            tests = by_split[by_split.index.get_level_values("covariate") == name]
            gaps = [split.gaps[name] for split in self._splits if name in split.gaps]
            p_values = {column: self._p_value(tests[column].tolist()) for column in ("p_value", "p_holm")}
            rows.append({"explored": tests["explored"].median(), **self._estimate(gaps), **p_values})
        return pd.DataFrame(rows, index=pd.Index(chosen, name="covariate"), columns=by_split.columns, dtype=float)

    def overall(self) -> TestResult:
        tested = [split.overall for split in self._splits if not math.isnan(split.overall.se)]
        p_value = self._p_value([found.p_positive for found in tested])
        if math.isnan(p_value):
            return TestResult.not_testable(OVERALL, "the predicted effects or the outcome vary in too few rows")
        statistic, df = np.median([(found.estimate / found.se, found.df) for found in tested], axis=0)
        reference = "one-sided t" if len(self._splits) == 1 else "one-sided t, pooled over splits"
        return TestResult(OVERALL, float(statistic), float(df), p_value, reference)

    def quantiles(self) -> pd.DataFrame:
        groups = [split.quantiles for split in self._splits]
        sizes = pd.concat([found.sizes for found in groups]).groupby("quantile").median()
        rows = [self._estimate([found.effects[k] for found in groups if k in found.effects]) for k in sizes.index]
        return sizes.round({"n": 0}).astype({"n": int}).join(pd.DataFrame(rows, sizes.index, ESTIMATE_COLUMNS))

    def quantile_gap(self) -> "pd.Series[float]":
        return pd.Series(self._estimate([split.quantiles.gap for split in self._splits]), name="quantile_gap")

    def composition(self) -> pd.DataFrame:
        frames = pd.concat([split.quantiles.composition for split in self._splits]).sort_index(axis=1)
        return frames.groupby(level=["covariate", "level"], sort=False).mean()

    def detectable(self, alpha: float) -> float:
        return float(np.median([split.detectable(alpha / self._penalty) for split in self._splits]))

    def ceiling(self, name: str) -> Ceiling | None:
        """The first that was found, if most of the splits that chose this moderator found one."""
        sought = [split.ceilings[name] for split in self._splits if name in split.ceilings]
        found = [ceiling for ceiling in sought if ceiling]
        return found[0] if 2 * len(found) > len(sought) else None

    def loss_explains(self, name: str) -> bool:
        return bool(np.mean([split.losses[name] for split in self._splits if name in split.losses]) >= 0.5)

    def ends(self) -> pd.DataFrame:
        found = pd.concat([split.explored[["lowest", "highest"]] for split in self._splits])
        usual = [found.loc[[name]].value_counts(sort=False).idxmax() for name in self.chosen()]
        return pd.DataFrame(usual, pd.Index(self.chosen(), name="covariate"), found.columns)

    def _p_value(self, p_values: Sequence[float]) -> float:
        known = sorted(p for p in p_values if not math.isnan(p))
        return min(known[self._majority - 1] * self._penalty, 1.0) if len(known) >= self._majority else math.nan

    def _estimate(self, coefficients: Sequence[RobustEstimate]) -> dict[str, float]:
        """The `ESTIMATE_COLUMNS`. The splits' intervals are widened by the same penalty, so that 95% still holds."""
        known = [found for found in coefficients if not math.isnan(found.se)]
        if len(known) < self._majority:
            return NOT_ESTIMABLE.row()
        level = 1 - 0.05 / self._penalty
        medians = np.median([(found.estimate, found.se, found.df, *found.interval(level)) for found in known], axis=0)
        above, below = (self._p_value([abs(side - found.p_positive) for found in known]) for side in (0, 1))
        return dict(zip(ESTIMATE_COLUMNS, [*medians.tolist(), min(2 * min(above, below), 1.0)], strict=True))
