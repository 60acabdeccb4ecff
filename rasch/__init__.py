"""One scale: conditional maximum likelihood for Rasch models, with tests of fit."""

from rasch.errors import DataError
from rasch.results import TestResult

__all__ = ["DataError", "TestResult"]
