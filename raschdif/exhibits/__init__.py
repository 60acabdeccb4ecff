"""Tables, figures and methods sentences from results."""

from raschdif.exhibits.dif.between import between_section
from raschdif.exhibits.dif.effects import impact_section
from raschdif.exhibits.dif.features import features_section
from raschdif.exhibits.dif.power import power_section
from raschdif.exhibits.dif.samples import Sample
from raschdif.exhibits.dif.screening import screen_section
from raschdif.exhibits.dif.screening.along import trend_section
from raschdif.exhibits.dif.sections import dif_section
from raschdif.exhibits.kit.registry import Exhibits, figures, register_figures, register_tables, tables
from raschdif.exhibits.questionnaire.correlations import correlations_section
from raschdif.exhibits.questionnaire.gaps import gaps_section
from raschdif.exhibits.questionnaire.invariance import invariance_section
from raschdif.exhibits.questionnaire.measurement import loadings_section
from raschdif.exhibits.rasch.options import options_section
from raschdif.exhibits.rasch.sections import diagnostics_section, rasch_section, scales_section

__all__ = [
    "Exhibits",
    "Sample",
    "between_section",
    "correlations_section",
    "diagnostics_section",
    "dif_section",
    "features_section",
    "figures",
    "gaps_section",
    "impact_section",
    "invariance_section",
    "loadings_section",
    "options_section",
    "power_section",
    "rasch_section",
    "register_figures",
    "register_tables",
    "scales_section",
    "screen_section",
    "tables",
    "trend_section",
]
