"""How often the check of a scale's answers stops good data, and how often it stops miscoded ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import raschdif
from benchmarks import workloads
from benchmarks.harness import ROOT, SURVEYS, markdown
from benchmarks.surveys import real_scales
from rasch import DataError
from rasch.common.answers import read_answers

RUNS = 200
SIZES = (50, 100, 250, 500)
POWER_SIZES = (50, 100, 250, 500, 2000)
CUTS = {2: [0], 4: [-1.7, 0, 1.7], 5: [-2.5, -0.8, 0.8, 2.5]}


def stops(answers: pd.DataFrame, codes: range) -> bool:
    try:
        read_answers(answers, answers.columns, model="partial_credit", scale=codes).check(answers)
    except DataError:
        return True
    return False


def all_real_scales() -> Iterator[tuple[str, pd.DataFrame]]:
    yield from ((scale.name, scale.answers) for scale in real_scales())
    abortion = ["abdefect", "abhlth", "abrape", "abnomore", "abpoor", "absingle", "abany"]
    yield "gss2018, 7 items", pd.DataFrame(2 - raschdif.read(SURVEYS / "gss2018.dta", columns=abortion).to_numpy())
    yield "pakistan, 4 policies", pd.read_csv(SURVEYS / "pakistan.csv").filter(like="_answer")
    protest = pd.read_csv(ROOT / "tables" / "protest.csv").loc[:, "wrong_track":]
    yield from (("protest (rebuilt), 3 items", protest.iloc[:, :3]), ("protest (rebuilt), 4 items", protest.dropna()))
    options = pd.read_csv(SURVEYS / "timss_options.csv", dtype=str)
    key = pd.read_csv(SURVEYS / "timss_options_items.csv", index_col="item")["key"]
    right = {
        item: options[item].eq(key[item]).astype(float).where(options[item].isin([*"ABCDE"])) for item in key.index
    }
    yield "timss_options, 117 items", pd.DataFrame(right)


def real_rows(rng) -> list[list[str]]:
    rows, rates = [], []
    for name, answers in all_real_scales():
        answers, codes = answers.dropna(how="all"), range(int(answers.min(axis=None)), int(answers.max(axis=None)) + 1)
        samples = ([answers.sample(min(n, len(answers)), random_state=rng) for _ in range(RUNS)] for n in SIZES)
        rates.append([np.mean([stops(sample, codes) for sample in of_size]) for of_size in samples])
        rows.append([name, "stops" if stops(answers, codes) else "passes", *(f"{rate:.1%}" for rate in rates[-1])])
    return [*rows, ["**All**", "", *(f"{rate:.2%}" for rate in np.mean(rates, axis=0))]]


def scale(rng, persons: int, items: int, categories: int, styles: float = 0.0, slope: float = 1.5) -> np.ndarray:
    """With `styles`, persons differ in agreeing with anything, of which half is reversed, and in liking extremes."""
    logits = slope * rng.lognormal(0, 0.2, items) * (rng.normal(size=(persons, 1)) - rng.uniform(-0.7, 0.7, items))
    logits += rng.normal(0, styles, (persons, 1)) * (-1) ** np.arange(items) + rng.logistic(size=logits.shape)
    return np.digitize(logits * rng.lognormal(0, styles, (persons, 1)), CUTS[categories])


def good_world(rng, world: str) -> pd.DataFrame:
    persons, items = int(rng.choice([50, 200, 1000, 5000])), int(rng.choice([3, 5, 10, 30]))
    if world == "styles of answering":
        return pd.DataFrame(scale(rng, persons, items, 5, styles=rng.uniform(0.2, 0.7)))
    if world == "no trait at all":
        return pd.DataFrame(scale(rng, persons, items, rng.choice([2, 5]), slope=0))
    seed = int(rng.integers(2**31))
    return workloads.scale(world, persons, items, seed=seed, shift=rng.uniform(-1.5, 1.5)).filter(like="q")


def scrambled(rng) -> np.ndarray:
    while np.abs(np.diff(order := rng.permutation(5))).max() == 1:
        pass
    return order


def miscoded(rng, fault: str, persons: int, items: int) -> pd.DataFrame:
    categories = 2 if "binary" in fault else 4 if "Not sure" in fault else 5
    scores = scale(rng, persons, items, categories)
    if "reversed" in fault:
        turned = items // 2 if "Half" in fault else 1
        scores[:, :turned] = categories - 1 - scores[:, :turned]
    elif "wrong key" in fault:  # one of three wrong options
        scores[:, 0] = (1 - scores[:, 0]) * (rng.random(persons) < 1 / 3)
    elif "scrambled" in fault:
        order = scrambled(rng)
        for item in range(1 if "One" in fault else items):
            scores[:, item] = (order if "alike" in fault else scrambled(rng))[scores[:, item]]
    elif "Not sure" in fault:
        habit = float("same persons" in fault)
        scores[habit * rng.normal(size=(persons, 1)) + rng.normal(size=scores.shape) > 1.4 * np.hypot(1, habit)] = 4
    else:
        scores[:, -1] = scores[:, 0] if "copy" in fault else scores[:, :-1].mean(axis=1).round()
    return pd.DataFrame(scores)


FAULTS = (
    "One binary item reversed",
    "One ordinal item reversed",
    "Half of the items reversed",
    "A binary item with a wrong key",
    "One item's codes scrambled",
    "All codes scrambled alike",
    "Each item's codes scrambled",
    'A top code for "Not sure", in 8% of answers',
    '"Not sure", often from the same persons',
    "A copy of a binary item",
    "A copy of an ordinal item",
    "The rounded mean of the others",
)


def share_stopped(surveys: Iterator[pd.DataFrame]) -> float:
    return np.mean([stops(answers, range(max(answers.max(axis=None), 1) + 1)) for answers in surveys])


def section() -> str:
    rng = np.random.default_rng(22)
    real = real_rows(rng)
    worlds = ["slopes", "skewed", "polarised", "guessing", "floor", "graded", "styles of answering", "no trait at all"]
    good = [f"{share_stopped(good_world(rng, world) for _ in range(2 * RUNS)):.1%}" for world in worlds]

    def power(fault: str, persons: int) -> str:
        shares = (share_stopped(miscoded(rng, fault, persons, items) for _ in range(RUNS // 2)) for items in (5, 10))
        return " / ".join(f"{share:.0%}" for share in shares)

    found = [[fault, *(power(fault, persons) for persons in POWER_SIZES)] for fault in FAULTS]
    return f"""## The check of a scale's answers

[Every fit checks its items](../../docs/guides/codes.md#in-a-scales-items).
These are the shares of {RUNS} random samples of each
size, from real scales that are coded rightly, at which it stops. The tolerances were chosen with these scales in view.

{markdown(["Scale", "All persons", *map(str, SIZES)], real)}

The same for {2 * RUNS} simulated surveys of each kind, with 50 to 5,000 persons and 3 to 30 items. In all but the last
two kinds, one item has DIF of up to 1.5 logits.

{markdown(worlds, [good])}

The share of {RUNS // 2} miscoded surveys that are stopped, with 5 / 10 items and no labels to go by:

{markdown(["Fault", *(f"{persons:,} persons" for persons in POWER_SIZES)], found)}
"""
