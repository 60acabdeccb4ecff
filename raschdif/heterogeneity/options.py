"""The settings of a run, and their checks. A study file's keys are checked by the same code."""

from dataclasses import dataclass
from numbers import Integral, Real

from rasch.errors import DataError
from rasch.limits import require_within
from raschdif.heterogeneity import limits


def require_whole(setting: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{setting} must be a whole number, {least} or more, not {value!r}.")


@dataclass(frozen=True)
class Sampler:
    """The size of the model and the length of the run."""

    trees: int = 200
    k: float = 2.0
    """The outcome's range, or a probit's ±3, spans this many prior standard deviations either side of its middle."""
    chains: int = 4
    burn_in: int = 500
    draws: int = 250
    """Kept from each chain."""
    thin: int = 8
    """Sweeps for each kept draw. A sweep is cheaper than a draw's curves, and neighbouring sweeps are much alike."""

    def __post_init__(self) -> None:
        for setting, least in {"trees": 1, "chains": 1, "burn_in": 0, "draws": limits.MIN_DRAWS, "thin": 1}.items():
            require_whole(setting, getattr(self, setting), least)
        if not isinstance(self.k, Real) or not 0.1 <= self.k <= 100:
            raise DataError(f"k must be a number from 0.1 to 100, not {self.k!r}. The usual choices are 1 to 3.")
        require_within(self.trees, limits.MAX_TREES, "trees", "Use fewer.")
        require_within(self.chains, limits.MAX_CHAINS, "chains", "Use fewer.")
        require_within(self.chains * self.draws, limits.MAX_DRAWS, "draws in all", "Lower draws and raise thin.")
        require_within(self.sweeps, limits.MAX_SWEEPS, "sweeps in a chain", "Lower burn_in, draws or thin.")

    @property
    def sweeps(self) -> int:
        return self.burn_in + self.draws * self.thin


def require_alpha(alpha: object) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 0.5:
        raise DataError(f"alpha must lie between 0 and 0.5, as 0.05 does, not {alpha!r}.")
