"""The paper's two models on its own survey, which may not be shipped."""

import pandas as pd

from benchmarks.harness import SURVEYS
from raschdif import endorsement

POLICIES = ["polio", "fcr", "durand", "curriculum"]
COLUMNS = {
    "answers": {policy: f"{policy}_answer" for policy in POLICIES},
    "endorsers": {policy: f"{policy}_endorser" for policy in POLICIES},
    "unit": "division",
}
COVARIATES = {"covariates": ["education", "income", "female", "rural"], "categorical": ["education", "income"]}


def pakistan():
    return pd.read_csv(SURVEYS / "pakistan.csv")


def fit_pakistan(**options):
    return endorsement.fit(pakistan(), **COLUMNS, region="province", seed=1, workers=1, **options)
