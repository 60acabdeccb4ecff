"""The models behind the mixed-logit reference values, shared by the tests and the validation page."""

from functools import partial

import pandas as pd
import pytest

import dif

RASCH = {"slopes": "equal", "shape": "normal"}
equal_fit = partial(dif.fit, **RASCH)
"""The model that the reference values and most brute-force checks are of."""

FAMILIES = {
    "equal": RASCH,
    "default": {},
    "graded": {"model": "graded"},
    "guessing": {"guessing": 0.1},
    "estimated guessing": {"guessing": "auto"},
}
under_each_family = pytest.mark.parametrize(
    "any_fit", [partial(dif.fit, **one) for one in FAMILIES.values()], ids=FAMILIES
)


def tops_for(any_fit):
    """The highest scores of four items that put the fit's family to work."""
    return (3, 3, 1, 3) if any_fit.keywords.get("model") == "graded" else (1, 1, 1, 1)


FULL = "(cons + lib) * college"
PROTEST_DIF = {
    "M1": {"tea_party": FULL, "occupy": FULL, "gridlock": FULL},
    "M2": {"tea_party": "cons + lib + lib:college", "occupy": "cons + lib + cons:college", "gridlock": "cons + lib"},
    "M3": {"tea_party": "cons + lib + cons:college", "occupy": "cons + lib + lib:college", "gridlock": "cons + lib"},
    "M4": {"tea_party": FULL, "occupy": FULL, "gridlock": "cons + lib"},
}
THREE = ["wrong_track", "tea_party", "occupy"]
PROTEST_SAMPLES = {
    "four_items_wave_2": (2, [*THREE, "gridlock"]),
    "three_items_wave_1": (1, THREE),
    "three_items_wave_2": (2, THREE),
}
ABORTION = ["abrape", "abhlth", "abpoor", "abany"]
ABORTION_DIF = {"no_dif": None, "ideology_dif": "cons + lib", "full_dif": FULL}


def protest(data, sample, model):
    """Each function here returns the arguments of `dif.fit`."""
    wave, items = PROTEST_SAMPLES[sample]
    terms = {item: PROTEST_DIF[model][item] for item in items[1:]}
    return {"data": data[data.wave == wave], "items": items, "trait": FULL, "dif": terms, "variance_by": None}


def math_exam(data):
    return {
        "data": data.assign(g2=data.group == "g2", male=data.gender == "male"),
        "items": list(data.columns[3:16]),
        "trait": "g2 + male + tests",
        "dif": {"quad": "g2", "planning": "g2", "payflow": "g2 + tests"},
        "variance_by": None,
    }


def timss_booklets(data):
    data = data[data.booklet <= 2].dropna(axis=1, how="all")
    items = list(data.columns[4:])
    terms = dict.fromkeys(items[:2], "girl")
    return {
        "data": data.assign(girl=data.sex == "girl"),
        "items": items,
        "trait": "girl",
        "dif": terms,
        "variance_by": None,
    }


def verbal_aggression(data):
    return {
        "data": data.assign(male=data.gender == "male"),
        "items": list(data.columns[2:]),
        "trait": "male + anger",
        "dif": {"S2DoCurse": "male", "S2WantShout": "male"},
        "model": "partial_credit",
        "variance_by": None,
    }


def read_abortion(path):
    import pyreadstat

    raw = pyreadstat.read_dta(path, usecols=[*ABORTION, "polviews", "degree", "wtssall", "vstrat", "vpsu"])[0]
    raw = raw.apply(pd.to_numeric)
    views = raw.polviews.where(raw.polviews <= 7)
    return raw.assign(
        **{item: raw[item].map({1: 1, 2: 0}) for item in ABORTION},
        cons=(views > 4).astype(float).where(views.notna()),
        lib=(views < 4).astype(float).where(views.notna()),
        college=(raw.degree >= 3).astype(float).where(raw.degree <= 4),
    )


def abortion(data, model):
    return {
        "data": data,
        "items": ABORTION,
        "trait": FULL,
        "dif": ABORTION_DIF[model],
        "anchors": ["abrape"],
        "missing": "drop",
        "variance_by": None,
    }


def jackknife_se(arguments, estimates):
    """Delete one PSU of the GSS at a time, and weight up the rest of its stratum."""
    data, variance = arguments["data"], 0.0
    for stratum, units in data.groupby("vstrat").vpsu.unique().items():
        inside, size = data.vstrat == stratum, len(units)
        for unit in units:
            weights = data.wtssall.mask(inside, data.wtssall * (data.vpsu != unit) * size / (size - 1))
            refit = equal_fit(**arguments | {"data": data.assign(wtssall=weights)}, weights="wtssall")
            variance += (refit.coefficients.estimate - estimates) ** 2 * (size - 1) / size
    return variance**0.5


def with_slopes(read):
    """The models of slopes.json, given a function that reads a survey by its name."""
    exam, anger = read("math_exam"), read("verbal_aggression")
    free = {"slopes": "free", "shape": "normal"}
    by_group = {"data": exam, "items": list(exam.columns[3:16]), "trait": "group", **free}
    shifted = dict.fromkeys(["quad", "payflow", "planning"], "group")
    return {
        "math_by_group": by_group,
        "math_by_group_shifted": by_group | {"dif": shifted},
        "math_by_group_shifted_and_quad_slope": by_group | {"dif": shifted, "slope_dif": {"quad": "group"}},
        "anger_by_gender": {"data": anger, "items": list(anger.columns[2:26]), "trait": "gender", **free}
        | {"model": "partial_credit"},
    }
