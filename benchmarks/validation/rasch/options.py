"""How often a right key is doubted and a wrong one missed, and the error rates of the options' group differences."""

from functools import partial

import numpy as np
import pandas as pd

import rasch
from benchmarks.harness import SURVEYS, markdown
from rasch.common.choices import read_choices
from rasch.common.doubts.keys import better_keys
from rasch.common.replications import replicate
from tests.support.exams import LETTERS, exam, in_booklets

TESTS, COMPARISONS = 100, 200
SIZES = (50, 100, 250, 500, 2000)
WORLDS = {
    "20 items": {},
    "8 items": {"n_items": 8},
    "Weak items, slope 0.6": {"slope": 0.6},
    "A fifth of the items have a lure": {"lures": 0.2},
    "50 items (new)": {"n_items": 50},
    "12 steep items, 40% with a lure (new)": {"n_items": 12, "slope": 2, "lures": 0.4},
}


def means(once, count: int) -> np.ndarray:
    return np.mean(list(replicate(once, count, seed=1, workers=1)), axis=0)


def judged(data: pd.DataFrame, key: dict[str, str], rng, **codes) -> list[bool]:
    """Whether a right key is doubted; whether one that is made wrong is; and whether it is doubted or has a rival."""
    answered = [item for item in key if data[item].notna().any()]
    key, item = {name: key[name] for name in answered}, rng.choice(answered)
    false_alarm = bool(better_keys(read_choices(data, key, codes.get("omitted"), codes.get("missing_codes")), []))
    wrong = key | {item: rng.choice([letter for letter in LETTERS if letter != key[item]])}
    found = rasch.options(data, wrong, **codes).items.loc[item]
    return [false_alarm, found["doubtful"], found["doubtful"] or not found["rival_correlation"] <= found["correlation"]]


def simulated_once(world: dict, persons: int, rng) -> list[bool]:
    return judged(*exam(rng, rng.normal(size=persons), **world), rng)


def timss_once(data: pd.DataFrame, key: dict[str, str], persons: int, rng) -> list[bool]:
    return judged(data.iloc[rng.choice(len(data), persons, replace=False)], key, rng, omitted=9, missing_codes=6)


def cell(rates: np.ndarray) -> str:
    return f"{rates[0]:.1%} / {rates[1]:.0%} / {rates[2]:.0%}"


def simulated_table() -> str:
    rows = [
        [name, *(cell(means(partial(simulated_once, world, persons), TESTS)) for persons in SIZES)]
        for name, world in WORLDS.items()
    ]
    return markdown(["Test", *(f"{persons:,} persons" for persons in SIZES)], rows)


def timss_table() -> str:
    data = pd.read_csv(SURVEYS / "timss_options.csv", dtype="category")
    key = pd.read_csv(SURVEYS / "timss_options_items.csv", index_col="item")["key"].to_dict()
    sizes = (700, 1750, len(data))
    cells = [cell(means(partial(timss_once, data, key, persons), TESTS // 2)) for persons in sizes]
    return markdown(
        [f"{persons:,} pupils, about {round(persons / 7, -1):.0f} for each item" for persons in sizes], [cells]
    )


def groups_once(rng, persons=2000, focal=0.5, gap=0.0, spread=1.0, n_items=20, pull=0.0, kind="") -> list[float]:
    school = np.arange(persons) // 25
    group = (school % 2 == 1) if kind == "schools" else rng.random(persons) < focal
    trait = rng.normal(size=persons) * np.where(group, spread, 1) + gap * (0.5 - group)
    drawn, design = pull * group, {}
    if kind == "schools":
        trait += rng.normal(0, 0.5, school.max() + 1)[school]
        drawn, design = drawn + rng.normal(0, 0.7, school.max() + 1)[school], {"psu": "school", "weights": "weight"}
    data, key = exam(rng, trait, n_items, pull=drawn)
    if kind == "booklets":
        data = in_booklets(data, group)
    data = data.assign(group=group, school=school, weight=rng.lognormal(0, 0.4, persons))
    found = rasch.options(data, key, group="group", **design).differences
    first = found["item"] == "q1"
    return [
        (found["p_value"][~first] <= 0.05).mean(),
        found["flagged"][~first | (pull == 0)].any(),
        found["flagged"][first].any(),
    ]


def groups_table() -> str:
    worlds = {
        "Equal groups": {},
        "A gap of 1 SD": {"gap": 1},
        "The same, 8 items": {"gap": 1, "n_items": 8},
        "The same, 20,000 persons": {"gap": 1, "persons": 20_000},
        "The same, a tenth in one group, with SD 1.3": {"gap": 1, "focal": 0.1, "spread": 1.3},
        "The same, a booklet for each group": {"gap": 1, "n_items": 30, "kind": "booklets"},
        "A gap of 0.5 SD, 80 schools and weights": {"gap": 0.5, "kind": "schools"},
        "A gap of 0.5 SD, 30 of 300 persons": {"gap": 0.5, "focal": 0.1, "persons": 300},
    }
    rows = []
    for name, world in worlds.items():
        count = COMPARISONS // 4 if world.get("persons", 0) > 2000 else COMPARISONS
        level, false_flag, _ = means(partial(groups_once, **world), count)
        power = (
            ""
            if world.get("kind") == "booklets"
            else f"{means(partial(groups_once, **world, pull=1), count // 2)[2]:.0%}"
        )
        rows.append([name, f"{level:.1%}", f"{false_flag:.1%}", power])
    return markdown(["Groups", "p below .05", "Tests with a false flag", "Found"], rows)


def section() -> str:
    return f"""## Multiple-choice options

**Keys.** Each cell has three shares, of {TESTS} tests with four options: those in which any right key is doubted; those
in which one key that was made wrong is doubted; and those in which it is at least listed for a second look. A lure is a
wrong option of a hard item that draws most persons, and the abler most of all.

{simulated_table()}

The same for {TESTS // 2} samples from TIMSS 2007 in Russia, with 116 items in booklets. The check's tolerance
and level were chosen with this file and the rows above in view, but for those marked new.

{timss_table()}

**Groups.** {COMPARISONS} tests of 20 items and 2,000 persons unless the row says otherwise, and a quarter as many of
the largest. No option differs at the same trait, except in the last column. It has half as many tests, in which one
wrong option's odds are 2.7 times as high in one group.

{groups_table()}
"""
