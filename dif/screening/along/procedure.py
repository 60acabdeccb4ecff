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
from dif.screening.linking.verdict import UNDECIDED, UNLIKELY, overall, pair_table, style_table
from dif.screening.reporting import cause_of_bias, decision_columns, slope_columns
from dif.screening.sources import ScreenRequest
from dif.screening.terms import Terms
from rasch.cml.sample import LACKING, ConditionalSample
from rasch.common.arrays import Floats
from rasch.common.covariates import Variable
from rasch.common.errors import DataError, left_out
from rasch.common.notes import Note, bare, named

_OF_EFFECT = ["size", "matters", "estimate", "se", "lower", "upper", "score_gap", "slope_dif"]
_MAYBE_NO_DIF = "Plain scores give another trend, but that may be due to chance or to a bend, and not to DIF."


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
    return sides, replace(sides, parts=names, group=band, terms=held), values


def screen_along(
    data: pd.DataFrame, sides: Grouping, in_bands: Grouping, values: Floats, request: ScreenRequest, rules: Rules
) -> TrendScreen:
    if request.separate:
        raise DataError("Along a number, DIF shifts an item's steps together. Leave out `dif_steps`.")
    assert sides.terms is not None and sides.along is not None
    along, line, weights = sides.along, sides.terms, sides.sample.weight
    mean = float(np.average(values, weights=weights))
    sd = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
    bands = Bands(Examination.of(data, in_bands, request, rules), line.columns[0])
    lengths = bands.found.tallies.lengths[in_bands.group]  # a sum is higher where more items were asked
    sides = replace(sides, terms=replace(line, plain=line.plain * lengths / np.average(lengths, weights=weights)))
    found = Examination.of(data, sides, request, rules, bands.slope_dif())

    items, pairs = _item_table(found, bands), pair_table(sides, found.linked, found.sources.sds)
    trend = pairs.iloc[0].drop(["sd", "doubt", "verdict"]).astype(float).rename("trend")
    cause = cause_of_bias(found.sources, bands.found.tallies, in_bands)
    verdict, reason = overall(pairs, found.camps, rules.tolerance, cause, of_groups=False)
    is_bent = bands.trait.p_value <= rules.alpha and bands.trait.bend > 2 * rules.tolerance
    # Two ways of fitting a line to a curve differ without any DIF.
    if trend["p_comparable"] <= UNLIKELY and (is_bent or verdict == UNDECIDED) and not found.camps:
        verdict, reason = UNDECIDED, Note(_MAYBE_NO_DIF)
    (by_band, effects), styles = bands.tables(mean, sd), style_table(sides, found.linked)
    return TrendScreen(
        **found.shared_fields(),
        verdict=verdict,
        reason=reason,
        trend=trend,
        items=items,
        trait_bend=pd.Series({"bend": bands.trait.bend, "p_value": bands.trait.p_value}),
        trait_is_bent=is_bent,
        bands=by_band,
        band_effects=effects,
        styles=styles.iloc[-1].rename("styles") if len(styles) else pd.Series(dtype=float),
        along=along,
        mean=mean,
        sd=sd,
        notes=(*_on_bends(along, is_bent, items), *found.notes_on(items)),
    )


def _item_table(found: Examination, bands: Bands) -> pd.DataFrame:
    effects = found.sized.table()
    columns = {
        **decision_columns(found.decision),
        **{name: effects[name].to_numpy() for name in _OF_EFFECT},
        "size_at_most": found.sized.sizes_at_most,
        **slope_columns(found.decision, found.sources.slopes),
        "bend": [course.bend for course in bands.items],
        "bend_p_value": [course.p_value for course in bands.items],
        "bent": bands.bent_items(found.rules.alpha),
    }
    return pd.DataFrame(columns, index=pd.Index(found.grouping.sample.items, name="item"))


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
