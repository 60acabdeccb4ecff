"""Whether the screen's gap survives styles of answering."""

import numpy as np
import pandas as pd

import dif
from benchmarks.harness import markdown
from benchmarks.workloads import agreement

RUNS, GAP = 150, 0.4
WORLDS = {
    "No styles, and no opposed item": {},
    "No styles, 2 opposed": {"opposed": 2},
    "Agreeing, 2 opposed": {"opposed": 2, "agreeing": 0.45},
    "Agreeing, 3 opposed": {"opposed": 3, "agreeing": 0.45},
    "Agreeing, 4 opposed": {"opposed": 4, "agreeing": 0.45},
    "Extreme, 2 opposed": {"opposed": 2, "extreme": 0.35},
    "Extreme, and no opposed item": {"extreme": 0.35},
}


def at_random(seed: int) -> dict:
    rng = np.random.default_rng([4, seed])
    items = int(rng.choice([4, 6, 10, 16]))
    styles = {"agreeing": rng.normal(0, 0.35), "extreme": rng.normal(0, 0.25)}
    return {
        "persons": int(rng.choice([600, 2000, 6000])),
        "items": items,
        "opposed": rng.integers(items // 2) + 1,
    } | styles


def run(seed: int, persons: int = 4000, items: int = 8, **world: float) -> dict:
    data = agreement(persons, items, seed=seed, **world)
    names = list(data.columns[:-1])
    opposed = names[items - int(world.get("opposed", 0)) :]
    found = dif.screen(data, names, group="group", model="partial_credit", opposed=opposed)
    return found.pairs.iloc[0].to_dict() | {"matters": bool(found.matters)}


def row(name: str, runs: list[dict]) -> list[str]:
    found = pd.DataFrame(runs)
    means = (f"{found[column].mean():.2f}" for column in ("unadjusted", "without_styles", "estimate"))
    covered, verdicts = (found["lower"] <= GAP) & (found["upper"] >= GAP), found["verdict"]
    shares = [covered, verdicts == "comparable", verdicts == "adjust", found["matters"]]
    errors = np.sqrt(np.mean((found["estimate"] - GAP) ** 2)), (found["upper"] - found["lower"]).median()
    return [name, *means, *(f"{size:.3f}" for size in errors), *(f"{share.mean():.0%}" for share in shares)]


def section() -> str:
    rows = [row(name, [run(seed, **world) for seed in range(RUNS)]) for name, world in WORLDS.items()]
    rows.append(row("Both, drawn at random", [run(1000 + seed, **at_random(seed)) for seed in range(2 * RUNS)]))
    headers = ["Styles", "Plain", "Without styles", "Screen", "Error", "Width", "Covers", "Comparable", "Adjust"]
    return f"""## DIF screen: styles of answering

The scales are `agreement` in `benchmarks/workloads.py`: 4,000 persons, 8 five-point items, and a true gap of {GAP}.
One group agrees more by 0.45 logits, or its thresholds lie 30% closer together. Persons vary in both styles too. Each
row has {RUNS} runs, and gives the mean gap three ways, the root mean square error, and the interval's median width.
Without an opposed item the default corrects nothing, and only withholds “comparable”. The form of the correction was
chosen with those worlds in view. The last row's {2 * RUNS} were drawn afterwards, with 4 to 16 items, 600 to 6,000
persons, one to half of the items opposed, and styles of either sign.

{markdown([*headers, "Some DIF matters"], rows)}
"""
