"""How often the first page of an endorsement experiment says each thing, with and without refusals."""

from dataclasses import replace

import numpy as np

from benchmarks.endorsement_designs import WORLDS, World
from benchmarks.harness import markdown
from benchmarks.validation.endorsement.designs import RUNS, fitted, percent
from rasch.common.significance import two_sided
from raschdif.endorsement.data.survey import read_survey
from raschdif.endorsement.refusals import REFUSAL_LEVEL, direction, excess_refusals
from raschdif.endorsement.report.findings import findings

WORDS = ["People supported", "People opposed", "could explain", "Refusals to answer differed"]
SAID = {
    "No support, no refusals": World(support=0),
    "No support, 10% refuse in both arms": World(support=0, refusals=0.1),
    "No support, half of the lowest answers withheld": World(support=0, refusals=0.03, silence=0.5),
    "The same with yes or no": World(support=0, refusals=0.03, silence=0.5, binary=True),
    "Support of 0.3, no refusals": World(support=0.3),
    "Support of 0.3, 10% refuse in both arms": World(support=0.3, refusals=0.1),
}
TEST_RUNS = 400
TESTED = {
    "Equal arms, 10% refuse": World(refusals=0.1),
    "An arm of 40 persons, 2% refuse": World(endorsed=(0.05, 0.05), refusals=0.02),
    **{f"{name}, 10% refuse": replace(WORLDS[name], refusals=0.1) for name in ("Assigned by village", "Weights")},
}


def said_row(world, stream):
    runs = []
    for run in range(RUNS):
        post = fitted(world, stream, run)[0]
        page = " ".join(finding.text for finding in findings(post, None, None, None))
        runs.append([*(words in page for words in WORDS), direction(post.by_actor).item() > 0])
    return [f"{share:.0%}" for share in np.mean(runs, axis=0)]


def rejections(world, stream):
    rng = np.random.default_rng(stream)
    for _ in range(TEST_RUNS):
        survey = read_survey(world.draw(world.draw_units(rng), rng), **world.keywords(), control="control")
        excess, se, df, spread = excess_refusals(survey.asked, 1)
        yield two_sided(excess / se, df) < REFUSAL_LEVEL, spread > 0


def tested_table():
    rows = [
        [name, *map(percent, zip(*rejections(world, stream), strict=True))]
        for stream, (name, world) in enumerate(TESTED.items())
    ]
    return markdown(["Design", "Said to differ", "Said to depend on the group"], rows)


def section():
    said = [[name, *said_row(world, stream)] for stream, (name, world) in enumerate(SAID.items(), start=20)]
    headers = ["Truth", "Supported", "Opposed", "Refusals could explain", "Refusals differed", "Model alone: supported"]
    return f"""## Endorsement experiments: refusals

The share of {RUNS} surveys of 800 respondents whose first page says each thing. Intervals are the default 90%, so with
no support, "supported" and "opposed" should each be 5% at most. The last column ignores the bounds. A share near 5% has
a Monte Carlo error of {100 * np.sqrt(0.05 * 0.95 / RUNS):.0f} points. Answers are withheld under the actor alone.

{markdown(headers, said)}

How often refusals are said to differ where they do not, in {TEST_RUNS} surveys each. It should be 5% at most. The
chance of a refusal differs between persons, and between the villages.

{tested_table()}
"""
