"""Tables, figures and methods sentences from results."""

from raschdif.exhibits.dif.effects import impact_section
from raschdif.exhibits.dif.power import power_section
from raschdif.exhibits.dif.samples import Sample
from raschdif.exhibits.dif.screening import screen_section
from raschdif.exhibits.dif.screening.along import trend_section
from raschdif.exhibits.dif.sections import dif_section
from raschdif.exhibits.kit.registry import Exhibits, figures, register_figures, register_tables, tables
from raschdif.exhibits.rasch.options import options_section
from raschdif.exhibits.rasch.sections import diagnostics_section, rasch_section, scales_section

__all__ = [
    "Exhibits",
    "Sample",
    "diagnostics_section",
    "dif_section",
    "figures",
    "impact_section",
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
