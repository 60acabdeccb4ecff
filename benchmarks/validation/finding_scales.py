"""How often `raschdif init` splits one scale, and how often it recovers several, when the names say nothing."""

import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import SURVEYS, markdown
from benchmarks.surveys import real_scales
from raschdif.study.template import write_template

RUNS = 30
SIZES = (100, 300, 2000)
BIG_FIVE_REVERSED = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]

ONE_TRAIT = (
    "Plain",
    "Reversed items with a wording effect",
    "Agreeing with anything",
    "Binary items of very unequal difficulty",
    "Testlets",
    "Booklets",
    "Skipped answers",
)
SEVERAL_TRAITS = (
    "Plain",
    "Correlations of 0.5",
    "Agreeing with anything",
    "Binary items of very unequal difficulty",
    "Skipped answers",
    "Items that measure nothing",
)
LATER = ("Skewed traits and a floor *", "Guessing *", "Liking extremes *", "Two groups with DIF *")
"""These were written after the constants were set, and so were the cross-loadings."""


def drawn(rng, world: str, persons: int, n_scales: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The answers, each item's scale (or -1), and whether it is reversed."""
    fewest, most = (4, 8) if n_scales > 1 else (24, 60) if world == "Booklets" else (6, 24)
    sizes = rng.integers(fewest, most + 1, n_scales)
    scale = np.repeat(np.arange(n_scales), sizes)
    n_items = len(scale)
    general = np.sqrt(np.full(n_scales, 0.5) if "0.5" in world else rng.uniform(0, 0.5, n_scales))
    traits = general * rng.normal(size=(persons, 1)) + np.sqrt(1 - general**2) * rng.normal(size=(persons, n_scales))
    if "Skewed" in world:
        traits = (np.exp(0.7 * traits) - 1.28) / 1.02 - 1
    is_binary = "Binary" in world or "Guessing" in world or (world in ("Testlets", "Booklets") and rng.random() < 0.5)
    is_reversed = rng.random(n_items) < (0.4 if "wording" in world or "Agreeing" in world else rng.choice([0, 0.3]))
    measured = traits[:, scale]
    if "wording" in world:
        measured += rng.uniform(0.3, 0.9) * rng.normal(size=(persons, 1)) * is_reversed
    if "Agreeing" in world:
        measured += rng.uniform(0.2, 0.5) * rng.normal(size=(persons, 1)) * (1 - 2 * is_reversed)
    if world == "Testlets":
        measured += rng.uniform(0.3, 0.9) * rng.normal(size=measured.shape)[:, np.arange(n_items) // rng.integers(2, 6)]
    if "Cross" in world:
        measured += rng.normal(0, 0.2, n_items) * traits[:, rng.integers(n_scales, size=n_items)]
    if "groups" in world:
        measured += (rng.random((persons, 1)) < 0.5) * (0.5 + rng.normal(0, 0.3, n_items))
    if "nothing" in world:
        measured = np.column_stack([measured, np.zeros((persons, 2))])
        scale, is_reversed, n_items = np.append(scale, [-1, -1]), np.append(is_reversed, [False, False]), n_items + 2
    logits = rng.uniform(1.3, 2) * rng.lognormal(0, 0.2, n_items) * measured + rng.logistic(size=measured.shape)
    logits += rng.uniform(-1, 1, n_items) * (3.5 if "unequal" in world else 1)
    if "extremes" in world:
        logits *= rng.lognormal(0, 0.5, (persons, 1))
    if "Guessing" in world:
        logits[rng.random(logits.shape) < 0.2] = np.inf
    cuts = [0] if is_binary else np.linspace(-2.5, 2.5, rng.choice([3, 4, 6]))
    scores = np.digitize(np.where(is_reversed, -logits, logits), cuts).astype(float)
    if world == "Booklets":  # each has two neighbouring blocks of a ring
        n_blocks = rng.integers(3, 7)
        scores[(np.arange(n_items) - rng.integers(n_blocks, size=(persons, 1))) % n_blocks > 1] = np.nan
    if world == "Skipped answers":  # more by those who are low on a trait
        scores[rng.logistic(size=scores.shape) - traits[:, :1] > rng.uniform(1, 2.5)] = np.nan
    return pd.DataFrame(scores), scale, is_reversed


def initialised(rng, answers: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each item's scale (or -1) and whether it is reversed, in the study file for shuffled items q1, q2 and so on."""
    names = np.array([f"q{k + 1}" for k in rng.permutation(answers.shape[1])])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "survey.csv"
        answers.set_axis(names, axis=1)[[f"q{k + 1}" for k in range(len(names))]].to_csv(file, index=False)
        study = write_template(file, file.with_suffix(".toml"), [], [], {})[0].read_text(encoding="utf-8")
    scale, is_reversed = np.full(len(names), -1), np.zeros(len(names), dtype=bool)
    for number, found in enumerate(tomllib.loads(study)["scales"].values()):
        scale[np.isin(names, found["items"])] = number
        is_reversed |= np.isin(names, found.get("reverse", []))
    return scale, is_reversed


def outcome(rng, answers: pd.DataFrame, scale: np.ndarray, is_reversed: np.ndarray) -> list[bool]:
    """Whether the number of scales is right, every item's place too, and then every direction but a whole scale's."""
    found, turned = initialised(rng, answers)
    is_counted = found.max() == scale.max()
    is_placed = (
        is_counted and len({*zip(found, scale, strict=True)}) == len({*scale}) and ((found < 0) == (scale < 0)).all()
    )
    is_turned = all(len({*(turned ^ is_reversed)[scale == k]}) == 1 for k in range(scale.max() + 1))
    return [is_counted, is_placed, is_placed and is_turned]


def shares(outcomes: list[list[bool]]) -> str:
    return " / ".join(f"{share:.0%}" for share in np.mean(outcomes, axis=0))


def table(rng, worlds: tuple[str, ...], n_scales: range) -> str:
    def cell(world: str, persons: int) -> list[list[bool]]:
        return [outcome(rng, *drawn(rng, world, persons, rng.choice(n_scales))) for _ in range(RUNS)]

    cells = {world: [cell(world, persons) for persons in SIZES] for world in worlds}
    cells["**All**"] = [np.concatenate(of_size) for of_size in zip(*cells.values(), strict=True)]
    rows = [[world, *map(shares, of_world)] for world, of_world in cells.items()]
    print(*rows, sep="\n", file=sys.stderr, flush=True)
    return markdown(["World", *(f"{persons:,} persons" for persons in SIZES)], rows)


def real_rows(rng) -> list[list[str]]:
    def row(name: str, answers: pd.DataFrame, scale: np.ndarray, is_reversed: np.ndarray) -> list[str]:
        samples = (answers.sample(min(300, len(answers)), random_state=rng) for _ in range(RUNS // 2))
        sizes = np.bincount(initialised(rng, answers)[0] + 1)
        found = " + ".join(map(str, sorted(sizes[1:], reverse=True))) + (f", {sizes[0]} left out" if sizes[0] else "")
        return [name, found, shares([outcome(rng, sample, scale, is_reversed) for sample in samples])]

    big_five = pd.read_csv(SURVEYS / "big_five.csv").iloc[:, :25]
    rows = [row("big_five, five scales", big_five, np.arange(25) // 5, big_five.columns.isin(BIG_FIVE_REVERSED))]
    for one in real_scales():
        zeros = np.zeros(one.answers.shape[1], dtype=int)
        rows.append(row(one.name, one.answers.dropna(how="all"), zeros, zeros > 0))
    return rows


def section() -> str:
    rng = np.random.default_rng(24)
    return f"""## Finding the scales

[`raschdif init`](../../docs/study-file.md#how-init-finds-the-scales) is given items
that are shuffled and named q1, q2 and so on.
Each cell has three shares of {RUNS} random surveys, with standard errors of up to {0.5 / RUNS**0.5:.0%}:
the number of scales is right / so is every item's place / so is every item's direction. The worlds marked * were
written after the constants were set.

One trait, with 6 to 24 items, or 24 to 60 in booklets. A wording effect or a testlet has 0.3 to 0.9 of its SD.

{table(rng, (*ONE_TRAIT, *LATER), range(1, 2))}

Two to six traits with 4 to 8 items each. They correlate from 0 to 0.5, unless the row says otherwise.

{table(rng, (*SEVERAL_TRAITS, *LATER, "Cross-loadings *"), range(2, 7))}

Real scales, renamed in the same way. They were in view when the constants were set. Their own names would hold them
together more firmly.

{markdown(["Survey", "Items in each scale, from all persons", f"{RUNS // 2} samples of 300"], real_rows(rng))}
"""
