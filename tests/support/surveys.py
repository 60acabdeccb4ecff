"""Where the tests find their data and reference values."""

import json
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "data" / "cases"
REFERENCE = ROOT / "tests" / "reference"


def survey_path(name):
    """A survey file. Skips the test where it is one that the project may not ship, and it is absent."""
    for folder in (ROOT / "tables", ROOT / "tests" / "data" / "psychotools", ROOT.parent / "shared" / "data"):
        if (folder / name).exists():
            return folder / name
    pytest.skip(f"{name} may not be shipped, and is not in ../shared/data")


def survey(name):
    return pd.read_csv(survey_path(f"{name}.csv"))


def case(name):
    return pd.read_csv(CASES / f"{name}.csv")


def reference(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())
