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
]

_HOMES = {
    "Differences": "means",
    "Effects": "effects",
    "Estimates": "estimates",
    "Permutations": "permutation",
    "SplitSample": "confirmation",
    "differences": "means",
    "explore_and_confirm": "confirmation",
    "fit": "effects",
    "permutation_check": "permutation",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
