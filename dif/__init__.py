"""Differential item functioning: mixed-logit models, their comparison, and screening."""

from dif.comparison import Comparison, compare
from dif.consequences import Impact, impact
from dif.fitting import fit
from dif.inference import cluster_test, equal_variances_test, posterior_means, profile_bound, variance_intervals, wald
from dif.planning import Power, power
from dif.results import Fit
from dif.screening import Screen, screen
from dif.sensitivity import AnchorSensitivity, anchor_sensitivity
from dif.simulation import Population, population, simulate

__all__ = [
    "AnchorSensitivity",
    "Comparison",
    "Fit",
    "Impact",
    "Population",
    "Power",
    "Screen",
    "anchor_sensitivity",
    "cluster_test",
    "compare",
    "equal_variances_test",
    "fit",
    "impact",
    "population",
    "posterior_means",
    "power",
    "profile_bound",
    "screen",
    "simulate",
    "variance_intervals",
    "wald",
]
