"""The front door: survey files, study files, tables, plots and reports.

Each name is imported when it is first used, so that the command line starts quickly and the `experiments` extra
stays optional.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rasch.common.errors import DataError
    from raschdif import endorsement, exhibits, heterogeneity
    from raschdif.document import Appendix, Figure, Finding, Section, Table
    from raschdif.exhibits import figures, tables
    from raschdif.files.reading import read
    from raschdif.progress import progress_bar
    from raschdif.scoring import ScaleCalibration, load_calibration, make_calibration, save_calibration
    from raschdif.study.output.record import load_results
    from raschdif.study.running import run

__all__ = [
    "Appendix",
    "DataError",
    "Figure",
    "Finding",
    "ScaleCalibration",
    "Section",
    "Table",
    "endorsement",
    "exhibits",
    "figures",
    "heterogeneity",
    "load_calibration",
    "load_results",
    "make_calibration",
    "progress_bar",
    "read",
    "run",
    "save_calibration",
    "tables",
]

_HOMES = {
    "Appendix": "raschdif.document",
    "DataError": "rasch.common.errors",
    "Figure": "raschdif.document",
    "Finding": "raschdif.document",
    "ScaleCalibration": "raschdif.scoring",
    "Section": "raschdif.document",
    "Table": "raschdif.document",
    "figures": "raschdif.exhibits",
    "load_calibration": "raschdif.scoring",
    "load_results": "raschdif.study.output.record",
    "make_calibration": "raschdif.scoring",
    "progress_bar": "raschdif.progress",
    "read": "raschdif.files.reading",
    "run": "raschdif.study.running",
    "save_calibration": "raschdif.scoring",
    "tables": "raschdif.exhibits",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in __all__:
        return importlib.import_module(f"raschdif.{name}")
    if name == "__version__":
        from importlib.metadata import version

        return version("raschdif")
    raise AttributeError(f"module 'raschdif' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
