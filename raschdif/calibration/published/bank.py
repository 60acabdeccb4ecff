"""From published parameters to the keys of a calibration. A step's logit is D a (trait - b), or D (a trait + d)."""

from collections.abc import Collection
from itertools import compress
from numbers import Integral, Real

import numpy as np
import pandas as pd

from dif.calibration.learning import estimates_at_ends
from dif.calibration.scorer import DifScorer
from rasch import limits
from rasch.common.arrays import Flags, Floats
from rasch.common.errors import DataError, listing, require_items, require_option
from raschdif.calibration.published.sheet import ParameterSheet
from raschdif.calibration.schema import CONSTANT, FORMAT, StoredDif
from raschdif.calibration.storing import scorer_from

_FAMILIES = {
    **dict.fromkeys(["graded", "gr", "grm", "gradedresponse"], "graded"),
    **dict.fromkeys(["partialcredit", "generalizedpartialcredit", "pc", "pcm", "gpc", "gpcm"], "partial_credit"),
    **dict.fromkeys(["", "rasch", "1pl", "2pl", "3pl"], ""),
}
"""By what a table's own column calls them. With two answers, the families are the same."""
_FAR_TRAIT = 10  # standard deviations: nobody is out there, so no bank has most of its thresholds there
_LEAST_D, _MOST_D = 1.6, 1.82  # the constants in use lie between these: 1.7 or 1.702 as a rule, and at most π / √3


def bank_keys(
    parameters: pd.DataFrame, model: str | None, lowest: int | None, scaling: float, reverse: Collection[str]
) -> StoredDif:
    sheet = ParameterSheet.of(parameters)
    require_items("reverse", reverse, sheet.items)
    if not (isinstance(scaling, Real) and (scaling == 1 or _LEAST_D <= scaling <= _MOST_D)):
        raise DataError(f"scaling is the constant D: 1 for the logistic metric or 1.7 for the normal, not {scaling!r}.")
    slopes, steps = _slopes(sheet), _steps(sheet)
    tops = (~np.isnan(steps)).sum(axis=1)
    family = _family(sheet, model, tops > 1)
    easiness = _easiness(sheet, slopes, steps, family)
    chances, first = _chances(sheet, tops, family), _first_code(lowest, int(tops.max()))
    items = {
        name: {
            "codes": list(range(first, first + top + 1))[:: -1 if name in reverse else 1],
            "easiness": {CONSTANT: (scaling * of_steps[:top]).tolist()},
            "slope": {CONSTANT: scaling * slope},
            "guessing": chance,
        }
        for name, top, of_steps, slope, chance in zip(sheet.items, tops, easiness, slopes, chances, strict=True)
    }
    heading = {"program": "raschdif", "calibration_format": FORMAT, "model": "dif", "family": family, "n_persons": 0}
    trait = {"trait": {}, "norm": {"mean": 0, "sd": 1}, "ends": (0, 0)}
    keys = StoredDif.model_validate(heading | trait | {"items": items, "notes": _notes(sheet, slopes, tops, scaling)})
    scorer = scorer_from(keys)
    assert isinstance(scorer, DifScorer)
    return keys.model_copy(update={"ends": estimates_at_ends(scorer.equations, np.ones((1, 1)), scorer.norm)})


def _named(sheet: ParameterSheet, items: Flags) -> str:
    return listing(map(repr, compress(sheet.items, items)))


def _refuse(sheet: ParameterSheet, items: Flags, message: str) -> None:
    """The message has {} where the items go."""
    if items.any():
        raise DataError(message.replace("{}", _named(sheet, items), 1))


def _slopes(sheet: ParameterSheet) -> Floats:
    if not (positions := list(sheet.headings.get("a", ()))):
        raise DataError(
            "The parameters have no column 'a' of slopes. A Rasch bank's values are in logits, and not on a standard "
            "normal trait: give those to rasch.fit as `fixed`."
        )
    if len(positions) > 1:
        raise DataError(
            f"The parameters have several slopes: {listing(sheet.headings['a'].values())}. Only a bank that measures "
            "one trait can be scored."
        )
    slopes = sheet.column("a", positions[0])
    _refuse(sheet, np.nan_to_num(slopes) == 0, "There is no slope for {}. Give one, or delete the row.")
    return slopes


def _steps(sheet: ParameterSheet) -> Floats:
    """(item, step): the thresholds or the intercepts, with NaN past an item's last."""
    if len(roles := sheet.headings.keys() & {"b", "d"}) != 1:
        raise DataError(
            "The parameters have both b and d. If d is an intercept, delete it; if it is the constant D, give it as "
            "`scaling`. If the d are steps around the location b, as in PARSCALE, give b - d1, b - d2, ... as b1, b2, "
            "... in their place."
            if roles
            else "The parameters have no thresholds. Head them 'b1', 'b2' and so on, or 'b' for binary items."
        )
    (role,) = roles
    if np.nan_to_num(sheet.column(role, 0)).any():
        raise DataError(f"The thresholds start with {sheet.headings[role][0]!r}. Number them from 1.")
    steps = sheet.steps(role)
    given, stated = ~np.isnan(steps), sheet.column("answers")
    gaps = ~given[:, 0] | (given[:, 1:] & ~given[:, :-1]).any(axis=1)
    _refuse(sheet, gaps, "A threshold is missing for {}. Only those past an item's last may be blank.")
    filled = ~np.isnan(stated) & (stated != given.sum(axis=1) + 1)
    filled |= ((steps[:, 1:] == 0) & (steps[:, :-1] == 0)).any(axis=1)
    filled |= (np.abs(steps) >= 99).any(axis=1)  # the codes for a blank are 99, -99, 999 and so on
    _refuse(
        sheet,
        filled,
        "The thresholds of {} do not suit the number of answers, or have 0 or 99 for a blank. An item has one fewer "
        "than it has answers: leave the other cells empty.",
    )
    return steps


def _family(sheet: ParameterSheet, model: str | None, ordinal: Flags) -> str:
    if model is not None:
        require_option("model", model, ("graded", "partial_credit", "rasch"))
    words = sheet.words("model")
    unknown = np.array([word not in _FAMILIES for word in words])
    _refuse(sheet, unknown, "The model of {} is none that can be scored: GRM, GPCM, 2PL or 3PL.")
    for position in sheet.headings.get("ak", ()):
        weights = sheet.column("ak", position)
        _refuse(sheet, ~np.isnan(weights) & (weights != position), "The nominal model of {} cannot be scored.")
    if not ordinal.any():
        return "partial_credit"
    stated = {_FAMILIES[word] for word in compress(words, ordinal)} - {""}
    if 0 in sheet.headings.get("d", ()):  # mirt writes d0 for its partial-credit items alone
        stated |= {"graded" if np.isnan(d0) else "partial_credit" for d0 in sheet.column("d", 0)[ordinal]}
    if len(stated) > 1:
        raise DataError("The parameters have both graded and partial-credit items. A calibration holds one kind.")
    if stated and model not in (None, *stated):
        raise DataError(f"model is {model!r}, but the table says that its items are {stated.pop()!r}. Leave model out.")
    if (family := stated.pop() if stated else model) in (None, "rasch"):
        raise DataError(
            "Thresholds mean different things in different models. Give model as 'graded' for the graded response "
            "model, as in PROMIS, or as 'partial_credit' for the generalized partial credit model."
        )
    return str(family)


def _easiness(sheet: ParameterSheet, slopes: Floats, steps: Floats, family: str) -> Floats:
    if "b" in sheet.headings:
        if np.nanmedian(np.abs(steps)) > _FAR_TRAIT:
            raise DataError(
                "The thresholds are too large for a trait with a mean of 0 and a standard deviation of 1. If they are "
                "T-scores, give (b - 50) / 10 as the thresholds, and 10 a as the slopes."
            )
        easiness = -slopes[:, None] * steps
    elif family == "graded":  # thresholds under this heading would rise, and so be refused below
        easiness = steps
    elif 1 in sheet.headings["a"] and (0 in sheet.headings["d"] or steps.shape[1] == 1):
        easiness = np.diff(steps, axis=1, prepend=0)  # mirt's d is the sum of the steps so far
    else:
        raise DataError(
            "It is not clear whether d holds difficulties or intercepts. Head difficulties 'b', or 'b1', 'b2' and so "
            "on. Intercepts need mirt's headings: a1 and d, or for partial credit a1, d0, d1 and so on."
        )
    if family == "graded":
        _refuse(
            sheet,
            np.asarray((np.diff(easiness, axis=1) >= 0).any(axis=1)),
            "The thresholds of {} are crossed or equal, which the graded model cannot have: b must rise from each to "
            "the next, and d must fall. Check for a lost minus sign, and whether the model is 'partial_credit'.",
        )
    _refuse(
        sheet,
        (np.abs(np.column_stack([slopes, easiness])) > 2 * limits.MAX_FIXED_LOGITS).any(axis=1),
        "The parameters of {} are too large to be right. Check their decimal points.",
    )
    return np.asarray(easiness)


def _chances(sheet: ParameterSheet, tops: Floats, family: str) -> Floats:
    chances = np.nan_to_num(sheet.column("c"))
    _refuse(sheet, np.nan_to_num(sheet.column("u"), nan=1) != 1, "The upper asymptote of {} is not 1, as it must be.")
    _refuse(
        sheet,
        (chances < 0) | (chances >= 1),
        "The guessing of {} is no chance from 0 to below 1. If the column holds intercepts, as IRTPRO's c does, delete "
        "it. If it holds logits or percentages, turn them into chances.",
    )
    _refuse(sheet, (chances > 0) & (tops > 1), "Only a binary item can be guessed, but there is guessing for {}.")
    _refuse(sheet, (chances > 0) & (family == "graded"), "A bank with graded items cannot have guessing, as for {}.")
    lacking = np.isnan(sheet.column("c")) & (np.array(sheet.words("model")) == "3pl")
    _refuse(sheet, lacking, "The model of {} is 3PL, but there is no guessing. Give it in a column 'c'.")
    return chances


def _first_code(lowest: int | None, top: int) -> int:
    if lowest is None and top > 1:
        raise DataError(
            f"It is not clear how the answers are coded. Give lowest as 1 for the codes 1 to {top + 1}, as in PROMIS, "
            f"or as 0 for 0 to {top}."
        )
    if lowest is not None and not (isinstance(lowest, Integral) and -127 <= lowest <= 127 - top):
        raise DataError(f"lowest is the code of the lowest answer, such as 0 or 1, not {lowest!r}.")
    return int(lowest or 0)


def _notes(sheet: ParameterSheet, slopes: Floats, tops: Floats, scaling: float) -> list[str]:
    metric = "logistic metric (D = 1)" if scaling == 1 else f"normal metric (D = {scaling:g})"
    notes = [f"The parameters were taken to be in the {metric}, for a trait with a mean of 0 and an SD of 1."]
    if (fewer := (tops > 1) & (tops < tops.max()) | (tops == 1) & (np.median(tops) > 1)).any():
        notes.append(
            f"These items have fewer answers than others: {_named(sheet, fewer)}. If the bank joined some of their "
            "answers, recode yours in the same way before scoring."
        )
    if (slopes < 0).any():
        notes.append(f"A higher answer lowers the score on {_named(sheet, slopes < 0)}, as the slope is negative.")
    if sheet.unread:
        notes.append(f"These columns of the parameters were not used: {listing(sheet.unread)}.")
    return notes
