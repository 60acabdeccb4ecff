"""Coverage of the endorsement experiments' standard analyses, under field designs."""

from dataclasses import replace

import numpy as np

from benchmarks.endorsement_designs import WORLDS
from benchmarks.harness import markdown
from benchmarks.validation.endorsement.designs import INTERVAL, RUNS, covers, percent
from raschdif import endorsement

LARGER = 40
"""The true values come from one survey with this many times the villages."""


def baseline_row(world, stream):
    rng = np.random.default_rng([stream, 10_000])
    units = world.draw_units(rng)
    truth = endorsement.baselines(replace(world, villages=LARGER * world.villages).draw(units, rng), **world.keywords())
    runs = []
    for _ in range(RUNS):
        found = endorsement.baselines(world.draw(units, rng), **world.keywords(), interval=INTERVAL)
        pairs = [(found.differences, truth.differences), (found.probit, truth.probit)]
        if world.units > 1:
            pairs.append((found.probit_by_unit, truth.probit_by_unit))
        runs.append([covers(frame, true["estimate"]) for frame, true in pairs])
    return [len(runs), *map(percent, np.transpose(runs)), ""][:4]


def section():
    rows = [[name, *baseline_row(world, k)] for k, (name, world) in enumerate(WORLDS.items()) if not world.number]
    return f"""## Endorsement experiments: baselines

How often {INTERVAL:.0%} intervals cover the baselines' own values in a survey {LARGER} times as large, with Monte Carlo
errors. The designs are those under "field designs", less the one that needs a covariate.

{markdown(["Design", "Surveys", "Differences in means", "Ordered probit", "Ordered probit by unit"], rows)}
"""
