"""One scale: conditional maximum likelihood for Rasch models, with tests of fit."""

from rasch.errors import DataError
from rasch.fitting import Fit, fit
from rasch.groups import GroupFits, fit_groups
from rasch.odds import OddsRatios, odds_ratios
from rasch.results import TestResult

__all__ = ["DataError", "Fit", "GroupFits", "OddsRatios", "TestResult", "fit", "fit_groups", "odds_ratios"]
