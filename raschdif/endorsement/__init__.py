"""Endorsement experiments: the Bayesian measurement model of Bullock, Imai and Shapiro (2011).

Names are imported when first used, because every study file imports this package for its settings. Only sampling needs
the `experiments` extra.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raschdif.endorsement.correlations import Correlations, correlate
    from raschdif.endorsement.fitting import fit
    from raschdif.endorsement.options import Priors, Sampler
    from raschdif.endorsement.posterior import Posterior
    from raschdif.endorsement.predictive import PredictiveCheck, predictive_check, respondent_ideal_points
    from raschdif.endorsement.report import section
    from raschdif.endorsement.simulation import SimulationStudy, simulation_study
    from raschdif.endorsement.simulator import Design, simulate
    from raschdif.endorsement.standard import Baselines, baselines

__all__ = [
    "Baselines",
    "Correlations",
    "Design",
    "Posterior",
    "PredictiveCheck",
    "Priors",
    "Sampler",
    "SimulationStudy",
    "baselines",
    "correlate",
    "fit",
    "predictive_check",
    "respondent_ideal_points",
    "section",
    "simulate",
    "simulation_study",
]

# The report comes first: importing it registers every result's tables and figures.
_MODULES = ("report", "correlations", "fitting", "predictive", "simulation", "simulator", "standard")


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if name in (names := vars(importlib.import_module(f"{__name__}.{module}"))):
            return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
