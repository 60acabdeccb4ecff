"""`dif.screen` up to its flags and gaps. The simulations skip the side statistics, which decide nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dif.screening.decision import Decision, decide
from dif.screening.grouping import read_grouping
from dif.screening.marginal.answers import Tallies
from dif.screening.marginal.fits import ModelForm
from dif.screening.sources import ScreenRequest, Sources, fit_sources
from rasch.cml.sample import read_sample
from rasch.common.sampling import SamplingColumns


def screened(
    data: pd.DataFrame,
    items: Sequence[str],
    *,
    slopes: str = "auto",
    method: str = "majority",
    model: str = "partial_credit",
    guessing: float | str | None = None,
    design: SamplingColumns | None = None,
) -> tuple[Sources, Decision]:
    design = design or SamplingColumns()
    sample = read_sample(data, items, "partial_credit", None, "keep", design)
    grouping = read_grouping(data, sample, ["group"], None, "keep")
    form = ModelForm(design, slopes, model, guessing)
    request = ScreenRequest(form, None, np.zeros(len(items), dtype=bool), styles=False, separate=False)
    sources = fit_sources(data, grouping, Tallies.of(grouping), request)
    return sources, decide(grouping, sources.evidence, sources.slope_dif, None, method, 0.05)
