"""What a referee expects to see of each item, and of the scale."""

import numpy as np
import pandas as pd

from rasch.checks import classical, residuals
from rasch.cml.parameters import ItemParameters
from rasch.common.arrays import Floats
from rasch.persons import Persons

_MISFIT_BELOW = -1.645  # the normal distribution's 5% point


def disordered_thresholds(thresholds: pd.DataFrame) -> pd.DataFrame:
    finite = thresholds[np.isfinite(thresholds["estimate"])]
    disordered: pd.DataFrame = finite[finite.groupby("item", sort=False)["estimate"].diff() < 0]
    return disordered


def _clearly_disordered(parameters: ItemParameters) -> "pd.Series[str]":
    """The items in which a threshold falls beyond chance: one-sided at 5%, shared out over all the scale's steps.

    The error of a difference is at most the sum of two errors, and nears it here, as neighbours correlate negatively.
    """
    finite = parameters.thresholds.query("status == 'estimated'")
    before = finite.groupby("item", sort=False)[["estimate", "se"]].shift()
    falls = (before["estimate"] - finite["estimate"]) / (before["se"] + finite["se"])
    critical = parameters.fitted.sample.sampling.critical_value(1 - 2 * 0.05 / max(falls.count(), 1))
    return finite["item"][falls > critical]


def item_summary(parameters: ItemParameters, missing_shares: Floats) -> pd.DataFrame:
    sample = parameters.fitted.sample
    items = pd.Index(sample.items, name="item")
    columns = {
        "n_answers": classical.answer_counts(sample).round().astype(np.int64),
        "missing": missing_shares,
        "item_rest": classical.item_rest(sample),
        "alpha_without": classical.alphas(sample)[1],
        "disordered": items.isin(disordered_thresholds(parameters.thresholds)["item"]),
        "clearly_disordered": items.isin(_clearly_disordered(parameters)),
    }
    return pd.DataFrame(columns, index=items)


def scale_summary(parameters: ItemParameters, persons: Persons) -> "pd.Series[float]":
    sample = parameters.fitted.sample
    alpha, _, n_items = classical.alphas(sample)
    floor, ceiling = classical.floor_and_ceiling(sample)
    scored = np.isfinite(persons.warm.estimate)
    estimates, weight = persons.warm.estimate[scored], persons.reduced[0].cells.weight[scored]
    mean = np.average(estimates, weights=weight)
    difficulties = parameters.difficulties["estimate"]
    return pd.Series(
        {
            "alpha": alpha,
            "alpha_items": n_items,
            "floor": floor,
            "ceiling": ceiling,
            "targeting": mean - difficulties[np.isfinite(difficulties)].mean(),
            "person_sd": np.sqrt(np.average((estimates - mean) ** 2, weights=weight)),
        }
    )


def misfitting_share(persons: Persons) -> float:
    lz = residuals.person_fit(persons)["lz"]
    tested = ~np.isnan(lz)
    return float(np.average(lz[tested] < _MISFIT_BELOW, weights=persons.fitted.sample.weight[tested]))
