"""Heterogeneous treatment effects by Bayesian additive regression trees and a split sample, after Green and Kern.

Names are imported when first used, because every study file imports this package for its settings.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raschdif.heterogeneity.confirmation import SplitSample, explore_and_confirm
    from raschdif.heterogeneity.effects import Effects, fit
    from raschdif.heterogeneity.estimates import Estimates
    from raschdif.heterogeneity.means import Differences, differences
    from raschdif.heterogeneity.permutation import Permutations, permutation_check
    from raschdif.heterogeneity.report import section

__all__ = [
    "Differences",
    "Effects",
    "Estimates",
    "Permutations",
    "SplitSample",
    "differences",
    "explore_and_confirm",
    "fit",
    "permutation_check",
    "section",
]

# The report comes first: importing it registers every result's tables and figures.
_MODULES = ("report", "confirmation", "effects", "means", "permutation")


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if name in (names := vars(importlib.import_module(f"{__name__}.{module}"))):
            return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
