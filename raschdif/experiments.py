"""What the two Bayesian methods share: the check for their optional libraries, and convergence diagnostics."""

import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np

from rasch.arrays import Floats
from rasch.errors import DataError, listing


def require_extra(method: str) -> None:
    """Refuse to go on without the `experiments` extra. Call it before importing a module that uses numba."""
    if absent := [name for name in ("numba", "nutpie", "arviz") if find_spec(name) is None]:
        raise DataError(
            f"{method} needs libraries that are not installed: {listing(absent)}. "
            'In a clone of raschdif, run: pip install ".[experiments]"'
        )


def load_arviz() -> Any:
    """ArviZ, without the announcement of its next version that it makes on import."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz


def convergence(draws: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised split R-hat and bulk effective sample size, for draws shaped (chain, draw, ...).

    Both have the shape of one draw. A quantity that never varies has R-hat 1 and counts every draw.
    R-hat needs two chains or more, of four draws or more.
    """
    arviz = load_arviz()
    n_chains, n_draws, *shape = draws.shape
    series = np.moveaxis(draws.reshape(n_chains, n_draws, -1), 2, 0)
    r_hat = np.ones(len(series))
    ess = np.full(len(series), float(n_chains * n_draws))
    # Chains that are each stuck at a value of their own have no variance within, and an infinite R-hat.
    with np.errstate(divide="ignore", invalid="ignore"):
        for k in np.flatnonzero(np.ptp(series, axis=(1, 2)) != 0):
            chains = np.ascontiguousarray(series[k])
            r_hat[k], ess[k] = arviz.rhat(chains), arviz.ess(chains)
    return r_hat.reshape(shape), ess.reshape(shape)
