"""Write this folder's data. Every person and answer is simulated.

A reminder raises turnout by 30 points at age 18, falling evenly to nothing at 70. Nothing else moderates it.
"""

from pathlib import Path

import numpy as np
import pandas as pd

N = 4000
rng = np.random.default_rng(1)
voters = pd.DataFrame(
    {
        "reminder": rng.permutation(N) % 2,
        "age": np.rint(18 + 62 * rng.beta(1.3, 1.6, N)).astype(int),
        "interest": rng.choice([1, 2, 3, 4, 5], N, p=[0.1, 0.2, 0.35, 0.25, 0.1]),
        "region": rng.choice(["North", "East", "South", "West"], N, p=[0.35, 0.3, 0.2, 0.15]),
        "female": rng.integers(2, size=N),
        "voted_before": (rng.random(N) < 0.6).astype(int),
    }
)
baseline = 0.02 + 0.003 * voters["age"] + 0.04 * voters["interest"] + 0.2 * voters["voted_before"]
effect = 0.3 * np.clip((70 - voters["age"]) / 52, 0, 1)
voters.insert(0, "voted", (rng.random(N) < baseline + effect * voters["reminder"]).astype(int))
voters["interest"] = voters["interest"].astype("Int64").mask(rng.random(N) < 0.04)
voters.to_csv(Path(__file__).parent / "reminders.csv", index=False)
