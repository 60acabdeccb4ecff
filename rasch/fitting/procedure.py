"""From data to a fit, with the notes on it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rasch.checks import classical
from rasch.cml.drift import LARGE_DRIFT, drift
from rasch.cml.existence import calibrate
from rasch.cml.fixed import Fixed, FixedValues, read_fixed
from rasch.cml.parameters import ItemParameters
from rasch.cml.routing import Routing, find_routing, refuse_routing
from rasch.cml.sample import LACKING, ConditionalSample, read_sample
from rasch.cml.shared import Shared
from rasch.common.answers import Scale
from rasch.common.errors import counted, left_out
from rasch.common.notes import Note, bare, listed, named
from rasch.common.sampling import DesignKeywords, SamplingColumns, takes_design
from rasch.fitting.result import Fit


@takes_design
def fit(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    model: str = "rasch",
    scale: Scale = None,
    missing: str = "keep",
    fixed: Fixed | None = None,
    **design: Unpack[DesignKeywords],
) -> Fit:
    """Fit one scale by conditional maximum likelihood.

    Parameters
    ----------
    data, items
        One row per person, and the columns that hold the answers.
    model
        "rasch" for binary answers; "partial_credit" or "rating_scale" for ordered answers.
    scale
        The answers' codes, lowest first, for all items or by item: [2, 1] where 1 is yes and 2 is no. By default
        binary answers are 0 and 1, or No and Yes, and ordered ones come from the data.
    missing
        "keep" uses every answer given, and "drop" only the persons who answered all items.
    fixed
        Items to hold at given values in logits: a difficulty, or an ordinal item's list of thresholds. The other items
        and the persons are then on the scale of those values, and `drift` shows which of them still hold.
    counts
        A column of frequencies. The result is that of the expanded data.
    weights, strata, psu
        Columns of a sampling design. Standard errors and tests then follow it.
    blank_psu
        "person" makes each person a PSU in the strata whose `psu` is wholly blank. By default a blank is refused.
    person
        In a panel, the column that shows which rows are the same person. Standard errors and tests allow for it.
    replicates, replicate_method, fay
        In place of strata and PSUs, the columns of replicate weights and how they were made: "jk1", "jk2", "jkn",
        "brr" or "bootstrap". `fay` is Fay's factor, which is 0.5 in PISA.
    """
    sample = read_sample(data, items, model, scale, missing, SamplingColumns(**design))
    held = read_fixed(fixed, sample.items, sample.codes)
    if held is None or len(np.unique(held.item)) < len(sample.items):
        refuse_routing(data, sample)
    elif routing := find_routing(data, sample):  # with every item fixed, the person estimates are right all the same
        return _routed(fit_sample(sample, missing, data.index, held), routing)
    return fit_sample(sample, missing, data.index, held)


def _routed(fit: Fit, routing: Routing) -> Fit:
    notes = [note for note in fit.notes if note not in _drift_notes(fit.drift)]
    caution = (
        f"This looks like a routed or adaptive test: {routing.evidence}. The person estimates hold, but drift cannot "
        "be measured, and tests of the model do not apply."
    )
    return replace(fit, drift=None, notes=(*notes, caution))


def fit_sample(
    offered: ConditionalSample, missing: str, index: "pd.Index[Any]", fixed: FixedValues | None = None
) -> Fit:
    sample = offered.select(offered.usable(missing))
    parameters = ItemParameters(calibrate(sample, fixed))
    drifts = None if fixed is None else drift(parameters.fitted, fixed)
    solution = parameters.fitted.solution
    n_dropped = offered.sampling.n_records - sample.sampling.n_records
    return Fit(
        items=sample.items,
        codes=sample.codes,
        model=sample.model,
        missing=missing,
        weighted=sample.sampling.design_based,
        conditional_loglik=solution.loglik,
        n_parameters=solution.n_parameters,
        n_persons=sample.sampling.n_persons,
        n_extreme=sample.n_extreme,
        n_dropped=n_dropped,
        notes=(*_sample_notes(sample, missing, n_dropped), *parameters.notes(), *_drift_notes(drifts)),
        drift=drifts,
        _parameters=parameters,
        _index=index,
        _offered=offered.rows,
        _missing_shares=classical.missing_shares(offered) if missing == "drop" else None,
    )


def on_shared_scale(fit: Fit, shared: Shared) -> Fit:
    """A group's fit with the origin, and the range of each difficulty, that it has in common with the other groups."""
    alone, parameters = fit._parameters.notes(), replace(fit._parameters, shared=shared)
    notes = [note for note in fit.notes if note not in alone]
    return replace(fit, _parameters=parameters, notes=(*notes, *parameters.notes(), *shared.notes))


def _sample_notes(sample: ConditionalSample, missing: str, n_dropped: int) -> list[str]:
    cells, notes = sample.reduced[0].cells, []
    if n_dropped:
        notes.append(left_out(n_dropped, LACKING[missing]))
    notes += sample.sampling.notes
    if n_single := sample.count(cells.sets.sum(axis=1)[cells.set] == 1):
        notes.append(f"One answer says nothing about the items: {counted(n_single, 'person')} gave only one.")
    if sample.width > 2 and (binary := [name for name, m in zip(sample.items, sample.highest, strict=True) if m == 1]):
        advice = "If higher categories went unused, state them with `scale`."
        notes.append(Note("Read as binary: ", named(binary), ".", advice=advice))
    return notes


def _drift_notes(drifts: pd.DataFrame | None) -> list[str]:
    if drifts is None:
        return []
    notes = ["The fixed items set the origin of the scale. Standard errors take their values as exact."]
    if unknown := named(drifts.index[drifts["drift"].isna()]):
        notes.append("No drift can be measured for " + unknown + ": that takes two fixed items with free estimates.")
    if drifted := listed(bare(item) + f" ({size:+.2f})" for item, size in drifts["drift"][drifts["drifted"]].items()):
        advice = "Holding them shifts every estimate, so consider leaving them out of `fixed`."
        notes.append(
            Note(f"Fixed items that have drifted by {LARGE_DRIFT} logits or more: ", drifted, ".", advice=advice)
        )
    return notes
