"""Small endorsement experiments, and posteriors that several test modules share."""

from functools import cache

import pandas as pd
from surveys import ROOT

from raschdif import endorsement

EXAMPLE = ROOT / "examples" / "endorsement"
POLICIES = ["clinics", "schools", "courts", "roads"]
SHORT = endorsement.Sampler(chains=2, draws=100, warmup=60, r_hat=1.3, ess=20)


def columns(policies=POLICIES):
    return {
        "answers": {policy: f"{policy}_answer" for policy in policies},
        "endorsers": {policy: f"{policy}_endorser" for policy in policies},
    }


PLACES = {"unit": "district", "region": "province"}


def example(name="survey"):
    return pd.read_csv(EXAMPLE / f"{name}.csv")


def gappy_survey():
    """Six districts. North 1 met no actor, and nobody in the South met the clergy."""
    data = example().iloc[::2]
    data = data[data["district"].str.match("(North|South) [123]")].copy()
    for column in columns()["endorsers"].values():
        data.loc[data["district"] == "North 1", column] = "control"
        data.loc[(data["province"] == "South") & (data[column] == "clergy"), column] = "army"
    return data


@cache
def gappy_posterior():
    return endorsement.fit(gappy_survey(), **columns(), **PLACES, covariates="female", sampler=SHORT, seed=1)
