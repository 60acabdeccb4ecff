"""Choosing moderators in the first half, and testing them in the second."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from raschdif.heterogeneity.data.coding import TreeCoding
from raschdif.heterogeneity.effects import Effects
from raschdif.heterogeneity.regression.linear import linear_fit
from raschdif.heterogeneity.regression.robust import RobustEstimate, coefficient
from raschdif.heterogeneity.split.held_out import HeldOut

LEAST_SIGNAL = 0.3
"""Lenient: a covariate that is not chosen can never be confirmed, and one chosen in vain costs only some power."""
MOST_CHOSEN = 10


def choose(explore: Effects) -> pd.DataFrame:
    """The covariates whose curves have enough signal, the clearest first.

    Each has its `signal_share`, the `gap` between the ends of its smoothed curve, and their labels, `lowest` and
    `highest`. Those are named in reports, so a point that few persons reach is no end.
    """
    rows = {}
    for coding in explore.posterior.problem.codings:
        curve, share = (
            _curve(explore, coding)[~coding.is_rare(coding.grid())],
            explore.wald["signal_share"][coding.name],
        )
        if share > LEAST_SIGNAL and (gap := curve.max() - curve.min()) > 0:
            rows[coding.name] = share, gap, curve.idxmin(), curve.idxmax()
    chosen = pd.DataFrame(list(rows.values()), list(rows), ["signal_share", "gap", "lowest", "highest"])
    return chosen.sort_values("signal_share", ascending=False, kind="stable")[:MOST_CHOSEN]


def _curve(explore: Effects, coding: TreeCoding) -> "pd.Series[float]":
    return explore.curves[explore.curves["covariate"] == coding.name].set_index("label")["smoothed"]


def score(explore: Effects, name: str, x: Floats) -> Floats:
    """A smoothed first-half curve at new values, less its mean over the first half.

    A level that the first half lacks, "missing" included, gets 0.
    """
    coding = next(coding for coding in explore.posterior.problem.codings if coding.name == name)
    curve = _curve(explore, coding).to_numpy()
    curve = curve - curve[coding.nearest(coding.grid())].mean()
    size = len(curve) - coding.any_missing
    scores: Floats = np.interp(x, coding.grid()[:size], curve[:size])
    if coding.categorical:
        scores[~np.isin(x, coding.seen)] = 0
    scores[np.isnan(x)] = curve[-1] if coding.any_missing else 0
    return scores


def held_out_gaps(second: HeldOut, scores: Mapping[str, Floats]) -> tuple[dict[str, RobustEstimate], RobustEstimate]:
    """How far each chosen curve recurs in the second half, and how far the individual effects as a whole do.

    Each is a coefficient in a regression of the second half's outcome on treatment-by-score terms, where the scores
    were fixed by the first half.
    """
    assignment = second.trial.assignment
    y, arm = second.trial.y - second.trial.y.mean(), assignment.treated.astype(float)
    # Centring the treatment on its fitted chance guards against what estimated chances leave, being shrunk.
    chance = linear_fit(arm, second.bins, assignment.balancing_weight)[0]
    common = np.column_stack([np.ones(len(y)), chance, second.expected(chance), arm - chance])

    main_terms = np.array(list(scores.values())).reshape(-1, len(y)).T
    products = main_terms * (arm - chance)[:, None]
    gaps = {}
    for position, name in enumerate(scores):
        controls = np.column_stack([common, main_terms, np.delete(products, position, axis=1)])
        gaps[name] = coefficient(y, products[:, position], controls, assignment)
    predicted = second.predicted_effect - second.predicted_effect.mean()
    return gaps, coefficient(y, predicted * (arm - chance), np.column_stack([common, predicted]), assignment)
