"""One scale: conditional maximum likelihood for Rasch models, with tests of fit."""

from rasch.checks.structure.dimensionality import Dimensionality
from rasch.common.doubts.declarations import declare
from rasch.common.errors import DataError
from rasch.common.significance import TestResult
from rasch.distractors import OptionAnalysis, options
from rasch.fitting import Fit, fit
from rasch.groups import GroupFits, fit_groups
from rasch.odds import OddsRatios, odds_ratios

__all__ = [
    "DataError",
    "Dimensionality",
    "Fit",
    "GroupFits",
    "OddsRatios",
    "OptionAnalysis",
    "TestResult",
    "declare",
    "fit",
    "fit_groups",
    "odds_ratios",
    "options",
]
