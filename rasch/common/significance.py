"""The record of a hypothesis test, its correction for a sampling design, and Holm's adjustment."""

import math
from dataclasses import dataclass

import numpy as np

from rasch.common.arrays import Floats

_LEAST_SPREAD, _CAUTION = 0.5, 20
"""With few PSUs, a sample that happens to hide one large design effect understates both their total and their spread,
and a test would reject 7 to 10% of the time. So a little spread is assumed, and any spread is taken to be larger; both
fade as the PSUs grow in number. No theory gives these values: they were tuned on the first table under "Sampling
designs" in benchmarks/validation. The second table there checks them on worlds that played no part in that."""


@dataclass(frozen=True, eq=False)
class TestResult:
    """A hypothesis test. One that cannot be made has NaN for its numbers, and `note` says why.

    Attributes
    ----------
    name
        What was tested.
    statistic, df, p_value
        The test statistic, its degrees of freedom, and the chance of one as large if the hypothesis holds.
    reference
        Where the p-value comes from, such as "chi-square", "simulated" or "Rao-Scott".
    note
        Anything that a reader of the test should know.
    thin
        Whether expected counts were too thin for that distribution, and the p-value could not be simulated instead.
    """

    __test__ = False  # pytest would otherwise collect it by its name

    name: str
    statistic: float
    df: float
    p_value: float
    reference: str = "chi-square"
    note: str = ""
    thin: bool = False

    @classmethod
    def chi_square(cls, name: str, statistic: float, df: float, note: str = "") -> "TestResult":
        from scipy.special import chdtrc

        if df < 1:
            return cls.not_testable(name, "no degrees of freedom are left")
        statistic = max(float(statistic), 0.0)
        return cls(name, statistic, df, float(chdtrc(df, statistic)), note=note)

    @classmethod
    def not_testable(cls, name: str, reason: str) -> "TestResult":
        return cls(name, math.nan, 0, math.nan, "none", f"Not testable: {reason}.")

    def __repr__(self) -> str:
        if math.isnan(self.p_value):
            return f"{self.name}. {self.note}"
        numbers = f"{self.statistic:.3f} on {self.df:g} df, p = {self.p_value:.3g} ({self.reference})"
        return f"{self.name}: {numbers}. {self.note}".strip()


def rao_scott(name: str, statistic: float, df: int, effects: Floats, design_df: float, note: str = "") -> TestResult:
    """The statistic over its mean design effect, with a p-value from F that allows for their spread too.

    `effects` holds the design effects, or is a matrix with those as its nonzero eigenvalues. At a boundary it has fewer
    rows than `df`, and the effects that it lacks are taken to be like the others.
    """
    share = max(df / max(len(effects), 1), 1.0)
    diagonal, mirrored = (effects.diagonal(), effects.T) if effects.ndim == 2 else (effects, effects)
    total, squares = share * float(diagonal.sum()), share * float((effects * mirrored).sum())
    return rao_scott_from_sums(name, statistic, df, (total, squares), design_df, note)


def rao_scott_from_sums(
    name: str, statistic: float, df: int, sums: tuple[float, float], design_df: float, note: str
) -> TestResult:
    """`sums` holds the sum of the design effects, and the sum of their squares."""
    from scipy.special import fdtrc

    if df < 1:
        return TestResult.not_testable(name, "no degrees of freedom are left")
    total, squares = sums
    if not total > 1e-9 * df or not math.isfinite(total):
        return TestResult.not_testable(name, "the sampling units do not vary enough to estimate the design effect")
    effective = _effective_df(total, squares, df, design_df)
    ratio = max(float(statistic), 0.0) / total
    p_value = float(fdtrc(effective, effective * design_df, ratio))
    detail = (
        f"Divided by a mean design effect of {total / df:.2f}; "
        f"p is from F({effective:.1f}, {effective * design_df:.0f})."
    )
    return TestResult(name, ratio * df, df, p_value, "Rao-Scott", f"{note} {detail}".strip())


def _effective_df(total: float, squares: float, df: int, design_df: float) -> float:
    """How many equal design effects would spread the statistic as much as the true ones: from 1 to `df`."""
    if design_df <= 1:
        return 1.0
    # Sampling error alone spreads the eigenvalues of an estimated covariance. Left in, that costs the test most of its
    # power once df nears the number of PSUs. This is the unbiased estimate under a Wishart distribution.
    squares = design_df**2 / ((design_df - 1) * (design_df + 2)) * (squares - total**2 / design_df)
    if_equal = total**2 / df
    spread = (squares - if_equal + if_equal * _LEAST_SPREAD / (df * design_df)) * (1 + _CAUTION / design_df)
    return max(total**2 / (if_equal + max(spread, 0.0)), 1.0)


def critical_values(df: Floats | float, level: float = 0.95) -> Floats:
    """The standard errors on each side of an interval: from t, or from the normal where `df` is infinite."""
    from scipy.special import ndtri, stdtrit

    upper = (1 + level) / 2
    return np.asarray(np.where(np.isinf(df), ndtri(upper), stdtrit(df, upper)))


def two_sided(z: Floats, df: Floats | float) -> Floats:
    """P-values from the same distribution."""
    from scipy.special import ndtr, stdtr

    return np.asarray(2 * np.where(np.isinf(df), ndtr(-np.abs(z)), stdtr(df, -np.abs(z))))


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values. A NaN is no test, and stays."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
