"""From draws of effects to intervals, bands, diagnostics and the paper's Wald statistic."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.arrays import Floats
from rasch.results import TestResult
from raschdif.experiments import convergence

TAIL = 0.025
"""On each side of an interval or a band."""

Draws = NDArray[np.floating[Any]]
"""Draws by quantities."""


def intervals(draws: Draws) -> dict[str, Floats]:
    # One sort of contiguous rows is several times faster than the selection inside np.quantile.
    ordered = np.ascontiguousarray(draws.T)
    ordered = np.sort(ordered, axis=1)
    position = TAIL * (len(draws) - 1)
    below, share = int(position), position % 1
    return {
        "mean": ordered.mean(axis=1, dtype=np.float64),
        "sd": ordered.std(axis=1, ddof=1).astype(np.float64),
        "lower": (1 - share) * ordered[:, below].astype(np.float64) + share * ordered[:, below + 1],
        "upper": (1 - share) * ordered[:, -1 - below].astype(np.float64) + share * ordered[:, -2 - below],
    }


def diagnostics(draws: Draws, n_chains: int) -> dict[str, Floats]:
    """R-hat and effective sample size. A lone chain is compared with itself, in two halves."""
    n_chains = max(n_chains, 2)
    even = draws[: len(draws) - len(draws) % n_chains].astype(np.float64)
    r_hat, ess = convergence(even.reshape(n_chains, -1, draws.shape[1]))
    return {"ess": ess, "r_hat": r_hat}


def simultaneous_band(draws: Draws) -> tuple[Floats, Floats]:
    """The narrowest band of equal ranks that holds 95% of the drawn curves whole (Mandel and Betensky)."""
    ordered = np.sort(draws, axis=0)
    depth = np.full(len(draws), len(draws))
    for column, values in zip(ordered.T, draws.T, strict=True):
        from_below = np.searchsorted(column, values, side="right") - 1
        from_above = len(draws) - 1 - np.searchsorted(column, values, side="left")
        depth = np.minimum(depth, np.minimum(from_below, from_above))
    rank = min(int(np.sort(depth)[int(2 * TAIL * len(draws))]), int(TAIL * (len(draws) - 1)))
    return ordered[rank].astype(np.float64), ordered[-1 - rank].astype(np.float64)


def banded(draws: Draws, n_chains: int) -> pd.DataFrame:
    """One row for each point of a curve or a surface."""
    lower, upper = simultaneous_band(draws)
    return pd.DataFrame({**intervals(draws), "band_lower": lower, "band_upper": upper, **diagnostics(draws, n_chains)})


def wald(name: str, contrasts: Draws, unit: float) -> TestResult:
    """That contrasts are all 0, from their posterior mean and covariance. `unit` is the size of the outcome's range."""
    if 2 * contrasts.shape[1] > len(contrasts):
        return TestResult.not_testable(
            name, f"{len(contrasts):,} draws are too few for {contrasts.shape[1]:,} contrasts"
        )
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(contrasts / unit, rowvar=False)))
    real = variances > 1e-12  # the curves are summed in single precision, and less than this is their rounding
    statistic = np.sum(np.square(contrasts.mean(axis=0) / unit @ axes[:, real]) / variances[real])
    return TestResult.chi_square(name, statistic, int(real.sum()))


def signal_share(draws: Draws, counts: Floats) -> float:
    """Of a drawn curve's variance over the persons, the share that lies in the posterior mean curve.

    Above one half, the mean curve departs from flat by more than the draws depart from it.
    """
    centred = draws - np.average(draws, axis=1, weights=counts)[:, None]
    drawn = float(np.square(centred).mean(axis=0) @ counts)
    return float(np.square(centred.mean(axis=0)) @ counts) / drawn if drawn else 0.0
