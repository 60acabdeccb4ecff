"""Tables, figures and methods sentences from results."""

from raschdif.exhibits.consequences import impact_section
from raschdif.exhibits.dif_sections import dif_section
from raschdif.exhibits.power import power_section
from raschdif.exhibits.rasch_sections import diagnostics_section, rasch_section
from raschdif.exhibits.registry import Exhibits, figures, register_figures, register_tables, tables
from raschdif.exhibits.samples import Sample
from raschdif.exhibits.screening import screen_section

__all__ = [
    "Exhibits",
    "Sample",
    "diagnostics_section",
    "dif_section",
    "figures",
    "impact_section",
    "power_section",
    "rasch_section",
    "register_figures",
    "register_tables",
    "screen_section",
    "tables",
]
