"""The screen along a number. Its model has a line in the number where that of groups has a value for each.

Persons one standard deviation apart on that line then stand for two groups, and are tested and linked as any are.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dif.screening.along.bands import Bands, cut_into_bands, person_shares
from dif.screening.along.result import TrendScreen
from dif.screening.examination import Examination, Rules
from dif.screening.grouping import Grouping, with_covariates
from dif.screening.joint import JointDif
from dif.screening.linking.verdict import (
    ADJUST,
    COMPARABLE,
    UNDECIDED,
    UNIT,
    UNLIKELY,
    chances_in_words,
    pair_table,
    style_table,
)
from dif.screening.marginal.answers import Tallies
from dif.screening.reporting import cause_of_bias, caveats, decision_columns, slope_columns
from dif.screening.sources import ScreenRequest
from dif.screening.terms import Terms
from rasch.cml.sample import LACKING, ConditionalSample
from rasch.common.arrays import Floats
from rasch.common.covariates import Variable
from rasch.common.errors import DataError, left_out
from rasch.common.notes import Note, bare, named

_OF_EFFECT = ["size", "matters", "estimate", "se", "lower", "upper", "score_gap", "slope_dif"]


def read_number(
    data: pd.DataFrame,
    offered: ConditionalSample,
    along: str,
    missing: str,
    given: Sequence[str],
    categorical: Collection[str],
) -> tuple[Grouping, Grouping, Floats]:
    """The two sides of the line, the bands, and each person's number."""
    complete, notes = with_covariates(data, offered, [along, *given], categorical, missing)
    number, sample = Variable.read(data, along, categorical), offered.select(np.flatnonzero(complete))
    if number.levels is not None:
        raise DataError(f"{along!r} holds categories, and `along` takes a number. Name it in `group` instead.")
    if n_unanswered := offered.sampling.n_records - offered.select(offered.usable(missing)).sampling.n_records:
        notes.insert(0, left_out(n_unanswered, LACKING[missing]))
    values, notes = number.values[sample.rows], [*notes, *sample.sampling.notes]
    band = cut_into_bands(along, values, person_shares(sample.sampling))
    line = Terms.read(data, sample, np.zeros_like(band), [along, *given], categorical, along=True)
    sides = Grouping(sample, (along,), (("lower",), ("higher",)), (line.columns[0] > 0) * 1, 0, tuple(notes), line)
    names = tuple((f"band {k + 1}",) for k in range(band.max() + 1))
    sample.sampling.require_two_psus(along, band, [name for (name,) in names])
    held = Terms.read(data, sample, band, given, categorical) if given else None
    in_bands = replace(sides, parts=names, group=band, terms=held)
    lengths = Tallies.of(in_bands).lengths[band]  # a sum is higher where more items were asked
    line = replace(line, plain=line.plain * lengths / np.average(lengths, weights=sample.weight))
    return replace(sides, terms=line), in_bands, values


def screen_along(
    data: pd.DataFrame, sides: Grouping, in_bands: Grouping, values: Floats, request: ScreenRequest, rules: Rules
) -> TrendScreen:
    if request.separate:
        raise DataError("Along a number, DIF shifts an item's steps together. Leave out `dif_steps`.")
    assert sides.terms is not None and sides.along is not None
    sample, mean = sides.sample, float(np.average(values, weights=sides.sample.weight))
    sd = float(np.sqrt(np.average((values - mean) ** 2, weights=sample.weight)))
    bands = Bands(Examination.of(data, in_bands, request, rules), sides.terms.columns[0])
    found = Examination.of(data, sides, request, rules, bands.slope_dif())

    items = _item_table(found, bands, rules.alpha)
    pair = pair_table(sides, found.linked, found.sources.sds).iloc[0]
    trend = pair.drop(["sd", "doubt", "verdict"]).astype(float).rename("trend")
    is_bent = bands.trait.p_value <= rules.alpha and bands.trait.bend > 2 * rules.tolerance
    # Two ways of fitting a line to a curve differ without any DIF.
    verdict = UNDECIDED if found.camps or (is_bent and pair["verdict"] == ADJUST) else str(pair["verdict"])
    notes = caveats(sides, items, chosen=request.anchors is None, camps=bool(found.camps))
    by_band, effects = bands.tables(mean, sd)
    styles = style_table(sides, found.linked)
    return TrendScreen(
        verdict=verdict,
        reason=_reason(
            verdict, trend, found, rules.tolerance, cause_of_bias(found.sources, bands.found.tallies, in_bands)
        ),
        trend=trend,
        items=items,
        trait_bend=pd.Series({"bend": bands.trait.bend, "p_value": bands.trait.p_value}),
        trait_is_bent=is_bent,
        bands=by_band,
        band_effects=effects,
        camps=found.camps,
        anchors=found.names(found.decision.choice.anchors),
        binary_items=found.names(sample.highest == 1),
        styles=styles.iloc[-1].rename("styles") if len(styles) else pd.Series(dtype=float),
        styles_corrected=found.sources.corrected,
        opposed=found.names(found.sources.items.opposed),
        n_persons=sample.sampling.n_persons,
        weighted=sample.sampling.design_based,
        along=sides.along,
        mean=mean,
        sd=sd,
        given=sides.terms.given,
        method=rules.method,
        alpha=rules.alpha,
        tolerance=rules.tolerance,
        model=request.form.model,
        guessing=request.form.guessing,
        slopes=request.form.slopes,
        notes=(*_on_bends(sides.along, is_bent, items), *found.notes, *notes),
        _joint=JointDif.of(found.sources),
    )


def _item_table(found: Examination, bands: Bands, alpha: float) -> pd.DataFrame:
    effects = found.sized.table()
    columns = {
        **decision_columns(found.decision),
        **{name: effects[name].to_numpy() for name in _OF_EFFECT},
        **slope_columns(found.decision, found.sources.slopes),
        "bend": [course.bend for course in bands.items],
        "bend_p_value": [course.p_value for course in bands.items],
        "bent": bands.bent_items(alpha),
    }
    return pd.DataFrame(columns, index=pd.Index(found.grouping.sample.items, name="item"))


def _reason(verdict: str, trend: "pd.Series[float]", found: Examination, tolerance: float, cause: str) -> Note:
    if found.camps:
        return Note(
            f"The items fall into two camps. The trend is {trend['camp_1']:+.2f} {UNIT} on ",
            named(found.camps[0]),
            f", but {trend['camp_2']:+.2f} on ",
            named(found.camps[1]),
            ". The data cannot say which camp is right.",
        )
    chance, within = (
        chances_in_words(trend[["p_comparable"]]),
        f"plain scores are within {tolerance:g} {UNIT} of the trend",
    )
    if verdict == COMPARABLE:
        return Note(f"The chance that {within} is {chance}, so plain scores will do.")
    if verdict == ADJUST:
        return Note(
            f"{cause} moves the trend by {abs(trend['estimate'] - trend['unadjusted']):.2f} {UNIT}, so report the "
            f"linked one. The chance that plain scores are within {tolerance:g} is {chance}."
        )
    if trend["p_comparable"] <= UNLIKELY:
        return Note("Plain scores give another trend, but that may be due to chance or to a bend, and not to DIF.")
    return Note(f"The data cannot say whether {within}: the chance is {chance}. Its interval allows for the doubt.")


def _on_bends(along: str, is_bent: bool, items: pd.DataFrame) -> Iterator[Note]:
    advice = "See `bands` and `band_effects`. Try the logarithm of a skewed number, or cut it into groups."
    if is_bent:
        yield Note(
            "A straight line in ",
            bare(along),
            " will not do for the trait: the trend depends on how the line is fitted.",
            advice=advice,
        )
    if len(bent := items.index[items["bent"]]):
        yield Note("A straight line in ", bare(along), " will not do for the DIF of ", named(bent), ".", advice=advice)
