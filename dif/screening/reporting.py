"""A screen's table of items, and its notes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dif.screening.decision import Decision
from dif.screening.effects import NOT_ESTIMABLE, SEPARATED, PairEffects
from dif.screening.grouping import Grouping
from dif.screening.linking.styles import Linked
from dif.screening.marginal.answers import Tallies
from dif.screening.observed import Observed
from dif.screening.sources import ScreenRequest, Sources
from rasch.common.arrays import Floats, members
from rasch.common.errors import counted, listing
from rasch.common.notes import Note, bare, listed, named
from rasch.common.significance import TestResult

FEW_ITEMS = 4
_OTHER_ITEMS = 0.02  # a gap in the share who answer. It decides one sentence's wording, and no number.
_OF_EFFECT = ["group", "estimate", "se", "lower", "upper", "score_gap", "slope_dif"]
_OF_MANTEL = ["mh_odds_ratio", "mh_delta", "ets_class"]


def item_table(
    sized: PairEffects, decision: Decision, slopes: Floats, effects: pd.DataFrame, observed: Sequence[Observed]
) -> pd.DataFrame:
    grouping, tests = sized.grouping, [found.test for found in decision.examined]
    leading, widest = effects.take(sized.leading_rows()), sized.widest()
    n_focal = len(grouping.focal)
    by_item = (effects.iloc[start : start + n_focal] for start in range(0, len(effects), n_focal))
    columns = {
        **decision_columns(decision),
        **{name: widest[name].to_numpy() for name in ("size", "matters")},
        "size_at_most": sized.sizes_at_most,
        **{name: leading[name].to_numpy() for name in _OF_EFFECT},
        **{name: widest[name].to_numpy() for name in ("easier_for", "harder_for")},
        **{f"pair_{name}": widest[name].to_numpy() for name in ("estimate", "se", "score_gap")},
        "slope_pair_dif": widest["slope_dif"].to_numpy(),
        **slope_columns(decision, slopes),
        **{name: leading[name].to_numpy() for name in _OF_MANTEL},
        **_test_columns("mh_", [side.mantel for side in observed]),
        **_test_columns("uniform_", [side.regression.uniform for side in observed]),
        **_test_columns("nonuniform_", [side.regression.nonuniform for side in observed]),
        "delta_r2": [side.regression.delta_r2 for side in observed],
        "note": [" ".join(_item_notes(*found)) for found in zip(tests, by_item, observed, strict=True)],
    }
    return pd.DataFrame(columns, index=pd.Index(grouping.sample.items, name="item"))


def decision_columns(decision: Decision) -> dict[str, Any]:
    tests = _test_columns("", [found.test for found in decision.examined])
    joint = {"p_value": decision.p_values, "p_holm": decision.p_holm, "flagged": decision.flagged}
    return {"anchor": decision.choice.anchors} | tests | joint


def slope_columns(decision: Decision, slopes: Floats) -> dict[str, Any]:
    return {
        "slope": slopes,
        "easiness_p_value": [found.test.p_value for found in decision.examined],
        **_test_columns("slope_", decision.slopes.tests),
        "slopes_differ": decision.slopes_differ,
    }


def _test_columns(prefix: str, tests: Sequence[TestResult | None]) -> dict[str, list[float]]:
    blanks = {"statistic": np.nan, "df": 0, "p_value": np.nan}
    return {prefix + name: [getattr(test, name, blank) for test in tests] for name, blank in blanks.items()}


def _item_notes(result: TestResult, effects: pd.DataFrame, side: Observed) -> Iterator[str]:
    if not result.df:
        yield result.note
    groups, status = effects["group"].to_numpy(), effects["status"].to_numpy()
    if result.df and (status == SEPARATED).any():
        yield f"The effect is infinite in {listing(groups[status == SEPARATED])}."
    if result.df and (status == NOT_ESTIMABLE).any():
        yield f"The answers do not determine the effect in {listing(groups[status == NOT_ESTIMABLE])}."
    if not (finite := np.isfinite([contrast.mh_delta for contrast in side.contrasts])).all():
        yield f"Too few matched answers differ for a finite Mantel-Haenszel delta in {listing(groups[~finite])}."
    for test in (side.mantel, side.regression.uniform, side.regression.nonuniform):
        if test is not None and not test.df:
            yield f"{test.name} is {test.note[0].lower()}{test.note[1:]}"


def unused_categories(grouping: Grouping, tallies: Tallies) -> Iterator[str]:
    sample, totals = grouping.sample, tallies.totals.sum(axis=1).T
    unused = sample.possible & (totals == 0) & (np.count_nonzero(totals, axis=1) > 1)[:, None]
    if names := [f"{sample.codes[item][score]} of " + bare(sample.items[item]) for item, score in np.argwhere(unused)]:
        yield Note("Unused category: ", listed(names), ". The other scores keep their values.")


def cause_of_bias(sources: Sources, tallies: Tallies, grouping: Grouping) -> str:
    """What can put plain scores off, as the subject of a sentence."""
    rates = tallies.sizes / grouping.sizes.to_numpy()[:, None]
    others = ["styles of answering"] * sources.corrected
    others += ["the groups' answering different items"] * bool(np.ptp(rates, axis=0).mean() > _OTHER_ITEMS)
    return f"DIF, together with {' and '.join(others)}," if others else "DIF"


def link_notes(sources: Sources, linked: Linked, request: ScreenRequest) -> Iterator[str]:
    """What the gaps assume about items that are nearly the same, and about styles of answering."""
    items, sets = np.array(sources.grouping.sample.items, dtype=object), sources.items.sets
    if sources.plain is None:
        return
    for twins in (twins for twins in members(sets, sets.max() + 1) if len(twins) > 1):
        yield Note("So alike that they count as one item: ", named(items[twins]), ".")
    if sources.items.opposed.any():
        yield Note(
            "The data cannot tell a readiness to agree from DIF in all the items that are worded the other way (",
            named(items[sources.items.opposed]),
            "). The gaps take it to be a readiness to agree.",
        )
    elif "extreme" in linked.styles and not request.opposed.any():
        yield Note(
            "No item is named as worded the other way, so a group's readiness to agree with anything cannot be seen.",
            advice="If some are, name them with `opposed`.",
        )
    if linked.in_doubt:
        yield Note(
            "The groups differ in how often they choose the end categories. That may be a style of answering or part "
            "of the trait, so the gaps are not corrected for it, and the verdict weighs both readings alike.",
            advice="To correct for it, set `styles` to true.",
        )
    if sources.corrected and (request.form.slopes == "equal" or request.separate):
        yield "The gaps allow for styles of answering, but these tests of the items may take a style for DIF."


def caveats(items: pd.DataFrame, *, chosen: bool, camps: bool) -> Iterator[str]:
    """What a reader must know before trusting the flags."""
    tested = items["p_value"].notna()
    n_compared = int((tested | items["anchor"]).sum())
    if chosen and n_compared <= FEW_ITEMS:
        yield Note(
            f"With {counted(n_compared, 'item')} only theory can name the anchor: the data can show that items differ "
            "from one another, but not which of them has the DIF.",
            advice="Name the anchor with `anchors`.",
        )
    elif camps:
        yield Note(
            "The anchors lean on one of the two camps. With the other as anchors, the DIF would be in the other items.",
            advice="Name the items that theory trusts with `anchors`.",
        )
    elif chosen:
        yield "The anchors were chosen from the data, on the assumption that most items are free of DIF."
    if len(doubtful := items.index[items["anchor"] & items["flagged"]]):
        yield Note(
            "Flagged against the other anchors: ",
            named(doubtful),
            ". The anchors do not all work alike, so every effect is relative to their average.",
        )
    if len(reversed_items := items.index[items["slope"] < 0]):
        yield Note(
            "The answers to ",
            named(reversed_items),
            " fall as those to the other items rise. The screen allows for that, but a sum score would not.",
            advice="Check how they are coded.",
        )
    if not tested.all():
        yield Note("Not testable, and so not counted in Holm's correction: ", named(items.index[~tested]), ".")


def on_groups(grouping: Grouping, items: pd.DataFrame) -> Iterator[str]:
    """The same for a screen of groups alone, which has infinite effects and the classical statistics."""
    if grouping.terms is not None:
        yield "The Mantel-Haenszel and logistic statistics do not hold the covariates fixed."
    if len(infinite := items.index[np.isinf(items["pair_estimate"])]):
        yield Note("Boundary fit: a group's effect is infinite for ", named(infinite), ". No item was dropped.")
    if (grouping.sample.scores < 0).any():
        yield (
            "As some answers are missing, Mantel-Haenszel compares only persons who answered the same items, and the "
            "logistic regressions use each score's equivalent on all the items."
        )
    if grouping.sample.sampling.design_based:
        yield (
            "The tests have the Rao-Scott correction for the sampling design, and the effects and means are "
            "weighted. The Mantel-Haenszel tests and ETS classes have no such correction and are withheld."
        )
