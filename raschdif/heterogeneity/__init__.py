"""Treatment effects, and their moderators by Bayesian additive regression trees and a split sample (Green and Kern).

Only sampling needs the `experiments` extra, and imports it. The folders import one way: `report` (tables and plots),
`split` (the split sample), `bart` (the trees), `regression` (estimates that rest on the design alone) and `data`.
"""

from raschdif.heterogeneity.arms import Arms
from raschdif.heterogeneity.bart.estimates import Estimates
from raschdif.heterogeneity.data.columns import ScaleOutcome
from raschdif.heterogeneity.effects import Effects, fit
from raschdif.heterogeneity.groups import SubgroupEffects, subgroups
from raschdif.heterogeneity.means import Differences, differences
from raschdif.heterogeneity.overall import Averages, averages
from raschdif.heterogeneity.permutation import Permutations, permutation_check
from raschdif.heterogeneity.regression.attrition import Attrition
from raschdif.heterogeneity.report.sections import section
from raschdif.heterogeneity.split.confirmation import explore_and_confirm
from raschdif.heterogeneity.split.results import SplitSample

__all__ = [
    "Arms",
    "Attrition",
    "Averages",
    "Differences",
    "Effects",
    "Estimates",
    "Permutations",
    "ScaleOutcome",
    "SplitSample",
    "SubgroupEffects",
    "averages",
    "differences",
    "explore_and_confirm",
    "fit",
    "permutation_check",
    "section",
    "subgroups",
]
