"""A regression of estimates on features, in which the items are a sample.

    values = columns @ effects + residuals + errors,   residuals ~ N(0, variance I),   errors ~ N(0, covariance)

Along the eigenvectors of the errors' covariance in the space that the columns leave, the values are independent, with
variances eigenvalue + variance. Their sum of standardised squares is chi-square at the true variance, and falls as the
variance rises. So it gives both the estimate (Paule and Mandel 1982) and its interval.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rasch.common.arrays import Flags, Floats

_LEAST_VARIANCE = 1e-10  # for the difficulties that a user has fixed, which have no error
_EQUAL = 1e-6  # slopes that differ by less are equal by the model


@dataclass(frozen=True, eq=False)
class ItemEstimates:
    """Values by item, whose origin is arbitrary: any multiples of `levels` and of `slopes` may be added to them."""

    values: Floats
    covariance: Floats
    levels: Floats
    """(item, column). The first is a constant."""
    slopes: Floats
    with_slopes: Floats
    """(slope, value): the covariance of their errors."""
    design_df: float

    def take(self, items: Flags) -> "ItemEstimates":
        square = np.ix_(items, items)
        by_item = {name: getattr(self, name)[items] for name in ("values", "levels", "slopes")}
        return replace(self, covariance=self.covariance[square], with_slopes=self.with_slopes[square], **by_item)

    @cached_property
    def origins(self) -> Floats:
        return _basis(np.column_stack([self.levels, self.slopes]))

    @cached_property
    def working_covariance(self) -> Floats:
        """A design's covariance rests on its PSUs, and with few of them is too rough to invert.

        Weights from it would favour whatever those PSUs happen to agree on. So it is drawn towards its diagonal, which
        counts as one PSU for each entry of the matrix.
        """
        beside = np.eye(n_items := len(self.values)) - self.origins @ self.origins.T
        variances = (beside @ self.covariance * beside).sum(axis=1) / np.maximum(beside.diagonal(), _LEAST_VARIANCE)
        share = n_items**2 / (n_items**2 + self.design_df)
        return np.asarray((1 - share) * self.covariance + share * np.diag(variances))


def _basis(columns: Floats) -> Floats:
    directions, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    basis: Floats = directions[:, lengths > _EQUAL * lengths.max(initial=0)]
    return basis


class Scatter:
    """What some columns leave of the values."""

    def __init__(self, values: Floats, covariance: Floats, columns: Floats) -> None:
        left = np.linalg.qr(columns, mode="complete")[0][:, columns.shape[1] :]
        errors, directions = np.linalg.eigh(left.T @ covariance @ left)
        self.errors, self.directions = np.maximum(errors, _LEAST_VARIANCE), left @ directions
        self._squares, self.df = (values @ self.directions) ** 2, left.shape[1]

    def statistic(self, variance: float) -> float:
        return float((self._squares / (self.errors + variance)).sum())

    def precision(self, variance: float) -> Floats:
        """The matrix of that statistic, as a quadratic form in the values."""
        return np.asarray(self.directions / (self.errors + variance) @ self.directions.T)

    def _variance_at(self, statistic: float) -> float:
        from scipy.optimize import brentq

        if self.statistic(0) <= statistic:
            return 0.0
        return float(brentq(lambda v: self.statistic(v) - statistic, 0, 2 * self._squares.sum() / statistic))

    @cached_property
    def variance(self) -> float:
        return self._variance_at(self.df)

    def variance_interval(self) -> list[float]:
        from scipy.special import chdtri

        return [self._variance_at(float(chdtri(self.df, tail))) for tail in (0.025, 0.975)]


class ItemRegression:
    """Generalised least squares, with the tests of Knapp and Hartung (2003).

    Where the items scatter less than their errors imply, those tests would narrow an interval without limit. Here none
    is narrower than the sampling errors alone would make it.
    """

    def __init__(self, estimates: ItemEstimates, features: Floats) -> None:
        values, working, origins = estimates.values, estimates.working_covariance, estimates.origins
        lengths = np.linalg.norm(features := features - features.mean(axis=0), axis=0)
        columns = np.hstack([features / lengths, origins])
        self.before, self.after = Scatter(values, working, origins), (after := Scatter(values, working, columns))
        residual = after.variance * (identity := np.eye(len(values)))
        to_residuals = (working + residual) @ after.precision(after.variance)
        to_effects = np.linalg.pinv(columns)[: len(lengths)] @ (identity - to_residuals) / lengths[:, None]
        self.effects = to_effects @ (values - _from_slope_errors(estimates, features / lengths, after.variance))
        self.covariance = to_effects @ (estimates.covariance + residual) @ to_effects.T
        self.predicted, self.residuals = features @ self.effects, to_residuals @ values
        self._dispersion = after.statistic(after.variance) / after.df  # 1, unless the variance is estimated as 0
        self._design_df = min(estimates.design_df, 1e9)  # F has no infinite df

    @property
    def se(self) -> Floats:
        return np.asarray(np.sqrt(np.maximum(self.covariance.diagonal(), 0)))

    @property
    def margins(self) -> Floats:
        from scipy.special import stdtrit

        multiple = max(stdtrit(self.after.df, 0.975) * np.sqrt(self._dispersion), stdtrit(self._design_df, 0.975))
        return np.asarray(multiple * self.se)

    def test(self, chosen: Flags) -> tuple[float, float]:
        """F and its p-value, for the hypothesis that these effects are zero."""
        from scipy.special import fdtrc

        z, df = self.effects[chosen] / self.se[chosen], int(chosen.sum())
        correlations = self.covariance[np.ix_(chosen, chosen)] / np.outer(self.se[chosen], self.se[chosen])
        statistic = float(z @ np.linalg.pinv(correlations, hermitian=True) @ z) / df
        scaled = statistic / max(self._dispersion, _LEAST_VARIANCE)
        return statistic, float(max(fdtrc(df, self.after.df, scaled), fdtrc(df, self._design_df, statistic)))

    @property
    def explained(self) -> float:
        """The share of the items' variance. It has no value where there is none beyond the sampling errors."""
        return max(1 - self.after.variance / self.before.variance, 0.0) if self.before.variance else np.nan


def _from_slope_errors(estimates: ItemEstimates, features: Floats, variance: float) -> Floats:
    """The bias of regressing on slopes whose errors are also in the values, as a change in the values.

    Where the groups are far apart, it would pass for an effect of any feature that goes with the slopes. With P the
    precision of what the other columns leave, the slopes' coefficient is a'Py / a'Pa, and the errors add trace(PC) to
    its numerator. The denominator is about a chi-square, whose inverse is too large by df / (df - 2) on average.
    """
    levels, working = _basis(estimates.levels), estimates.working_covariance
    if levels.shape == estimates.origins.shape:
        return np.zeros_like(estimates.values)
    others = Scatter(estimates.values, working, np.hstack([features, levels]))
    weighted = (precision := others.precision(variance)) @ estimates.slopes
    bias = (precision * estimates.with_slopes).sum() / (weighted @ estimates.slopes) * (1 - 2 / others.df)
    return np.asarray(bias * (working @ weighted + variance * weighted))
