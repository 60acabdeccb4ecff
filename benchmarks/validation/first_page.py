"""How often the first page's own conclusions are wrong. Those that it takes from an analysis are measured with it."""

from contextlib import suppress

import numpy as np
import pandas as pd

import dif
import rasch
from benchmarks.harness import markdown
from benchmarks.workloads import scale
from raschdif import exhibits
from raschdif.exhibits.rasch.findings import OFF_TARGET_FROM

REPLICATIONS = 200
STEPS = np.array([-1.5, -0.5, 0.5, 1.5])


def answers(rng, trait, steps, slopes=1.0, shifts=0.0) -> pd.DataFrame:
    """Eight partial-credit items, located evenly on ±1."""
    logits = (trait[:, None] * slopes - np.linspace(-1, 1, 8) + shifts)[..., None] - np.append(0, steps)
    return pd.DataFrame((logits.cumsum(axis=2) + rng.gumbel(size=logits.shape)).argmax(axis=2)).add_prefix("q")


def fitted(seed: int, persons: int, steps, mean: float = 0.0, slopes=1.0) -> rasch.Fit:
    rng = np.random.default_rng(seed)
    model = "partial_credit" if len(steps) > 1 else "rasch"
    while True:  # a rare survey has no finite estimates, and so no first page
        data = answers(rng, rng.normal(mean, 1.3, persons), steps, slopes)
        with suppress(rasch.DataError):
            return rasch.fit(data, data.columns, model=model, scale=range(len(steps) + 1))


def share(outcomes) -> str:
    return f"{np.mean(list(outcomes)):.1%}"


def disorder() -> list[list[str]]:
    worlds = {
        "In order, 1 logit apart": (STEPS, 1.0),
        "In order, 0.3 apart": (0.3 * STEPS, 1.0),
        "In order, 0.3 apart, slopes from 0.5 to 1.5": (0.3 * STEPS, np.linspace(0.5, 1.5, 8)),
        "All equal, the hardest case": (0 * STEPS, 1.0),
        "One pair reversed by 0.5": (np.array([-1.5, 0.25, -0.25, 1.5]), 1.0),
    }
    return [
        [name]
        + [
            share(fitted(k, n, steps, 0, a).item_summary()["clearly_disordered"].any() for k in range(REPLICATIONS))
            for n in (200, 2000)
        ]
        for name, (steps, a) in worlds.items()
    ]


def targeting() -> list[list[str]]:
    def is_said(seed: int, mean: float, steps) -> bool:
        return abs(round(fitted(seed, 200, steps, -mean).scale_summary()["targeting"], 2)) >= OFF_TARGET_FROM

    return [
        [f"{mean:g}", *(share(is_said(k, mean, steps) for k in range(REPLICATIONS)) for steps in ([0.0], STEPS))]
        for mean in (0.5, 0.75, 1.25, 1.5)
    ]


def ruled_out(seed: int, persons: int, shift: float, size: str) -> tuple[bool, bool]:
    """Whether the item's DIF is missed, and whether its true size is then also said to be ruled out."""
    rng, group = np.random.default_rng(seed), np.arange(2 * persons) % 2
    data = answers(rng, rng.normal(0.5 * group, 1.3), [0.0], shifts=np.outer(group, np.arange(8) == 3) * shift)
    found = dif.screen(data.assign(group=group), data.columns, group="group")
    allowed = {"large", size}
    return not found.matters, not found.matters and found.items["size_at_most"]["q3"] not in allowed


def room() -> list[list[str]]:
    rows = []
    for persons in (62, 300, 1500):
        for shift, size in ((0.43, "moderate"), (0.64, "large")):
            missed, wrong = np.array([ruled_out(k, persons, shift, size) for k in range(REPLICATIONS)]).T
            rows.append([f"{persons:,}", f"{shift} ({size})", share(missed), share(wrong)])
    return rows


def false_claims(seed: int, world: str) -> tuple[bool, bool]:
    data = scale(world, 1000, 8, seed=seed)
    items, group = list(data.columns[:-1]), data.columns[-1]
    fit = dif.fit(data, items, dif=dict.fromkeys(items[1:], group))
    said = exhibits.dif_section({"": exhibits.Sample({"": fit})}).findings[0].text
    return "clearest" in said, dif.fit(data, items).equal_slopes.p_value < 0.05


def section() -> str:
    clearest, unequal = np.array([false_claims(seed, "rasch") for seed in range(REPLICATIONS)]).T
    return f"""## Conclusions of the first page

**Disordered thresholds** are stated without a caveat where a threshold lies below the one before by more than chance:
a one-sided test at 5%, shared over all the scale's steps. The table has the share of {REPLICATIONS} surveys of eight
five-point items in which that is said of any item. Only in the last row is it true.

{markdown(["Thresholds", "200 persons", "2,000 persons"], disorder())}

**The items are aimed above or below the persons** if the mean of the persons' estimates is {OFF_TARGET_FROM:g} logit or
more from that of the items. The table has the share of {REPLICATIONS} surveys, of 200 persons and eight items,
in which that is said.

{markdown(["True distance", "Binary items", "Five-point items"], targeting())}

**What a screen could have missed.** If no item matters, the page gives the largest size of DIF that the items' 95%
intervals allow. Here one of eight binary items has DIF at the very limit of a size, in {REPLICATIONS} screens of
two groups.

{markdown(["Persons in a group", "True DIF", "No item is said to matter", "And its size is ruled out"], room())}

**Models.** A clearest difference is named only if it is significant after Holm's correction. In {REPLICATIONS} Rasch
surveys without DIF, of 1,000 persons and eight items, one was named in {share(clearest)}. Some items were said to
measure better than others in {share(unequal)}.
"""
