"""Write this folder's data. Every place, actor and answer is simulated."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from raschdif import endorsement

FOLDER = Path(__file__).parent
PROVINCES = ["North", "Centre", "South"]
DISTRICTS = [f"{province} {number}" for province in PROVINCES for number in (1, 2, 3, 4)]
POLICIES = ["clinics", "schools", "courts", "roads"]
ACTORS = ["army", "rebels", "clergy"]

rng = np.random.default_rng(1)
design = endorsement.Design(model="covariates", persons=1500, units=12, regions=3, actors=3, spread=0.5)
truth = design.truth.set_axis(DISTRICTS).set_axis(ACTORS, axis=1)

survey = endorsement.simulate(design, seed=1).drop(columns=["education", "income"])
survey = survey.replace(
    dict(zip(design.places, DISTRICTS, strict=True))
    | {f"region_{k}": name for k, name in enumerate(PROVINCES, start=1)}
    | {f"actor_{k}": name for k, name in enumerate(ACTORS, start=1)}
)
survey.columns = ["district", "province", "female", "rural", *map("_".join, product(POLICIES, ["answer", "endorser"]))]
for policy in POLICIES:
    survey[f"{policy}_answer"] = survey[f"{policy}_answer"].astype("Int64").mask(rng.random(len(survey)) < 0.03)
survey.to_csv(FOLDER / "survey.csv", index=False)

census = pd.DataFrame(product(DISTRICTS, [0, 1], [0, 1]), columns=["district", "female", "rural"])
census["count"] = rng.integers(8_000, 20_000, len(census)) * (1 + 2 * census["rural"])
census.to_csv(FOLDER / "census.csv", index=False)

incidents = rng.poisson(30 * np.exp(-1.5 * truth.mean(axis=1)))
pd.DataFrame({"district": DISTRICTS, "incidents": incidents}).to_csv(FOLDER / "incidents.csv", index=False)

corners = (np.dstack(np.meshgrid(range(5), range(3, -1, -1))) + rng.uniform(-0.25, 0.25, (4, 5, 2))).round(2)
features = [
    {
        "type": "Feature",
        "properties": {"name": name},
        "geometry": {
            "type": "Polygon",
            "coordinates": [corners[k // 4 + np.array([0, 1, 1, 0, 0]), k % 4 + np.array([0, 0, 1, 1, 0])].tolist()],
        },
    }
    for k, name in enumerate(DISTRICTS)
]
(FOLDER / "districts.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")
