"""The second-order Rao-Scott correction of a chi-square statistic for a sampling design."""

import math

import numpy as np

from rasch.arrays import Floats
from rasch.results import TestResult


def rao_scott(name: str, statistic: float, df: int, effects: Floats, design_df: float, note: str = "") -> TestResult:
    """The statistic over its mean design effect, with a p-value from F that allows for their spread too.

    `effects` is a matrix whose nonzero eigenvalues are the design effects. At a boundary it has fewer rows than `df`,
    and the effects that it lacks are taken to be like the others.
    """
    from scipy.special import fdtrc

    if df < 1:
        return TestResult.not_testable(name, "no degrees of freedom are left")
    share = max(df / max(len(effects), 1), 1.0)
    total, squares = share * float(np.trace(effects)), share * float(np.einsum("ij,ji->", effects, effects))
    if not total > 1e-9 * df or not math.isfinite(total):
        return TestResult.not_testable(name, "the sampling units do not vary enough to estimate the design effect")
    if design_df > 1:
        # Sampling error alone spreads the eigenvalues of an estimated covariance. Left in, that costs the test most of
        # its power once df nears the number of PSUs. This is the unbiased estimate under a Wishart distribution.
        squares = design_df**2 / ((design_df - 1) * (design_df + 2)) * (squares - total**2 / design_df)
    effective = max(total**2 / max(squares, total**2 / df), 1.0)
    ratio = max(float(statistic), 0.0) / total
    p_value = float(fdtrc(effective, effective * design_df, ratio))
    detail = (
        f"Divided by a mean design effect of {total / df:.2f}; "
        f"p is from F({effective:.1f}, {effective * design_df:.0f})."
    )
    return TestResult(name, ratio * df, df, p_value, "Rao-Scott", f"{note} {detail}".strip())
