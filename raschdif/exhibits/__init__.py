"""Tables, figures and methods sentences from results."""

from raschdif.exhibits.registry import Exhibits, figures, register_figures, register_tables, tables

__all__ = ["Exhibits", "figures", "register_figures", "register_tables", "tables"]
