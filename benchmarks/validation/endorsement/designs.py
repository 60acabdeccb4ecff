"""Bias and coverage of the endorsement model and its correlations, under field designs."""

import numpy as np

from benchmarks.endorsement_designs import WORLDS, World
from benchmarks.harness import markdown
from raschdif import endorsement

SHORT = endorsement.Sampler(chains=2, draws=200, warmup=50, r_hat=1.2, ess=40)
RUNS = 100
MODEL_RUNS = 150
INTERVAL = 0.95
CORRELATED = World(units=12, regions=4, villages=3, unit_sd=0.4)
CORRELATED_STREAM = 7
OUTSIDE_DRAWS, TRUE_CORRELATION = 5, 0.6


def covers(frame, truth):
    return np.mean((frame["lower"] <= truth) & (truth <= frame["upper"]))


def _with_error(values, digits=3):
    return f"{np.mean(values):.{digits}f} ({np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f})"


def percent(values):
    return f"{np.mean(values):.1%} ({100 * np.std(values, ddof=1) / np.sqrt(len(values)):.1f})"


def fitted(world, stream, run, **options):
    rng = np.random.default_rng([stream, run])
    units = world.draw_units(rng)
    data = world.draw(units, rng)
    options |= {"covariates": "z"} if world.number else {}
    return endorsement.fit(data, **world.keywords(), **options, sampler=SHORT, seed=run, workers=1), units, rng


def model_row(world, stream):
    runs = []
    for run in range(MODEL_RUNS):
        post, units, _ = fitted(world, stream, run, interval=INTERVAL)
        truth, shares = world.truth(units), endorsement.supporters(post, draws=400).by_actor
        overall, by_unit, shares = (frame.query("actor == 'actor'") for frame in (post.by_actor, post.support, shares))
        covered = covers(overall, truth.mean()), covers(by_unit, truth), covers(shares, world.supporters(units))
        runs.append([overall["mean"].item() - truth.mean(), *covered])
    errors, overall, by_unit, supporters = np.transpose(runs)
    by_unit = percent(by_unit) if world.units > 1 else ""
    return [len(runs), _with_error(errors), percent(overall), by_unit, percent(supporters)]


def correlation_rows():
    world, results = CORRELATED, {}
    for run in range(RUNS):
        post, (_, support), rng = fitted(world, CORRELATED_STREAM, run, region="region")
        cases = [("Support and the ideal point, unrelated", 0, endorsement.correlate(post).table.iloc[0])]
        for _ in range(OUTSIDE_DRAWS):
            related = TRUE_CORRELATION * support / world.unit_sd
            related += np.sqrt(1 - TRUE_CORRELATION**2) * world.unit_values(rng)
            for name, truth, values in (
                ("Support and pure noise", 0, rng.normal(size=world.units)),
                ("Support and noise that goes by region", 0, world.unit_values(rng)),
                (f"Support and a variable that correlates {TRUE_CORRELATION}", TRUE_CORRELATION, related),
            ):
                outside = post.by_unit[["unit"]].assign(outside=values)
                cases.append((name, truth, endorsement.correlate(post, outside, "outside").table.iloc[0]))
        for name, truth, row in cases:
            missed = [not row[f"{kind}lower"] <= truth <= row[f"{kind}upper"] for kind in ("", "fixed_")]
            results.setdefault(name, []).append([row["estimate"], *missed])
    for name, missed in results.items():
        estimates, *by_run = np.reshape(missed, (RUNS, -1, 3)).mean(axis=1).T
        yield [name, len(missed), _with_error(estimates, 2), *map(percent, by_run)]


def section():
    model = [[name, *model_row(world, stream)] for stream, (name, world) in enumerate(WORLDS.items())]
    headers = ["Variables", "Intervals", "Mean estimate", "Default interval", "Fixed interval"]
    return f"""## Endorsement experiments: field designs

Simulated surveys of 800 to 960 respondents, with one actor and three policies (`benchmarks/endorsement_designs.py`).
The surveys are small and the chains short ({SHORT.chains} × {SHORT.draws} draws) so that many can be run.
Intervals are {INTERVAL:.0%}. Monte Carlo errors are in parentheses.

| Design | What it has |
|---|---|
| Coin flips | 20 units. Everyone has a chance of 15% of meeting the actor. |
| Blocks | 20 units. Those with the higher ideal points are 80% endorsed, and the others 20%. |
| Different places | 20 units. 50% meet the actor and 10% a rival where opinion and support are high; else reversed. |
| Follows a number | The chance is 75% or 25% by a covariate. Ideal points follow it in a parabola. |
| Unequal arms | 15% meet the actor, and their support has a standard deviation of 2. |
| Assigned by village | 40 villages get one version each. They differ in ideal point, support and opinion of policies. |
| Weights | A fifth of the population, who support the actor more, are 55% of the sample. No covariate marks them. |
| In districts | 6 units of 8 villages each. |

Bias is that of overall support, in standard deviations of the ideal points. The other columns are coverage.

{markdown(["Design", "Surveys", "Bias", "Overall support", "Support by unit", "Share of supporters"], model)}

How often `correlate`'s 90% interval misses the true correlation, in {RUNS} surveys of {CORRELATED.units} units in
{CORRELATED.regions} regions, with 60 respondents in each unit. It should be 10%. The fixed interval describes only the
surveyed units.

{markdown(headers, list(correlation_rows()))}
"""
