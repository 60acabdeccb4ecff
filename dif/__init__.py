"""Differential item functioning: mixed-logit models, their comparison, and screening."""

from dif.between.procedure import between_clusters
from dif.between.result import BetweenClusters
from dif.calibration.learning import score, score_table
from dif.calibration.plausible import plausible_values
from dif.explaining.procedure import explain
from dif.explaining.result import Explanation
from dif.fitting.procedure import fit
from dif.fitting.results import Fit
from dif.inference.comparison import Comparison, compare
from dif.inference.effects import Impact, impact
from dif.inference.scoring import posterior_means
from dif.inference.sensitivity import AnchorSensitivity, anchor_sensitivity
from dif.inference.tests import cluster_test, equal_variances_test, profile_bound, variance_intervals, wald
from dif.planning import Power, power
from dif.scales.correlations import correlations
from dif.scales.gaps import compare_gaps
from dif.scales.results import Correlations, CorrelationTable, GapComparison
from dif.screening import Screen, TrendScreen, screen
from dif.screening.invariance import Invariance, invariance
from dif.simulation import Population, population, simulate

__all__ = [
    "AnchorSensitivity",
    "BetweenClusters",
    "Comparison",
    "CorrelationTable",
    "Correlations",
    "Explanation",
    "Fit",
    "GapComparison",
    "Impact",
    "Invariance",
    "Population",
    "Power",
    "Screen",
    "TrendScreen",
    "anchor_sensitivity",
    "between_clusters",
    "cluster_test",
    "compare",
    "compare_gaps",
    "correlations",
    "equal_variances_test",
    "explain",
    "fit",
    "impact",
    "invariance",
    "plausible_values",
    "population",
    "posterior_means",
    "power",
    "profile_bound",
    "score",
    "score_table",
    "screen",
    "simulate",
    "variance_intervals",
    "wald",
]
