"""A small simulated experiment, and settings that fit it in a moment."""

import numpy as np
import pandas as pd

QUICK = {"trees": 20, "chains": 2, "burn_in": 50, "draws": 30, "thin": 2}
DESIGN = {"outcome": "y", "treatment": "d", "covariates": ["x", "group", "z"]}


def trial(n=400, *, binary=True, seed=0):
    """The effect is 0.1 where x is 0 and 0.5 where it is 1. `z` bears on the outcome, and not on the effect."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "d": rng.permutation(n) % 2,
            "x": rng.integers(2, size=n),
            "group": rng.choice(["a", "b", "c"], n),
            "z": rng.integers(1, 6, size=n),
        },
        index=pd.RangeIndex(n)[::-1] + 1000,
    )
    mean = 0.1 + 0.05 * data["z"] + data["d"] * (0.1 + 0.4 * data["x"])
    return data.assign(y=(rng.random(n) < mean).astype(int) if binary else mean + 0.2 * rng.normal(size=n))
