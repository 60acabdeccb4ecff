"""The endorsement division model in JAGS, through its command line."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import ROOT


def _dump(path, values):
    """R's dump format, which lists arrays column by column."""
    lines = []
    for name, value in values.items():
        value = np.asarray(value)
        text = f"c({', '.join(map(repr, value.ravel(order='F').tolist()))})"
        lines.append(f'"{name}" <- ' + (f"structure({text}, .Dim = c{value.shape})" if value.ndim > 1 else text))
    path.write_text("\n".join(lines) + "\n")


def _data(survey):
    person, policy = np.nonzero(survey.scores >= 0)
    order = np.argsort(survey.endorser[person, policy] == 0, kind="stable")
    person, policy = person[order], policy[order]
    actor = survey.endorser[person, policy]
    return {
        "n_persons": len(survey.scores),
        "n_answers": len(person),
        "n_endorsed": int((actor > 0).sum()),
        "n_policies": len(survey.policies),
        "n_levels": len(survey.codes[0]),
        "n_units": len(survey.units.levels),
        "n_regions": len(survey.regions),
        "n_actors": len(survey.actors),
        "unit": survey.units.codes + 1,
        "region": survey.unit_region + 1,
        "person": person + 1,
        "policy": policy + 1,
        "actor": actor,
        "y": survey.scores[person, policy] + 1,
        "one": np.ones(len(person), dtype=int),
    }


def _start(posterior, chain):
    """A draw from raschdif's posterior, which spares JAGS most of its burn-in."""
    draws, survey = posterior.draws, posterior.draws.model.survey
    ideals = draws.unit_ideals[chain, -1]
    origin, slopes = ideals[survey.unit_region == 0].mean(), draws.block("slopes")[chain, -1]
    return {
        "beta": slopes,
        "alpha": draws.block("cuts", len(slopes), -1)[chain, -1] - origin * slopes[:, None],
        "delta": ideals - origin,
        "lambda": draws.by_source("levels")[chain, -1, 1:],
        "omega2": draws.block("omega2")[chain, -1, 1:],
        "x": (ideals - origin)[survey.units.codes],
        ".RNG.seed": chain + 1,
    }


def run_jags(posterior, chains, warmup, draws):
    """Standardised support by chain, draw, unit and actor for the posterior's survey, and JAGS's CPU seconds."""
    survey = posterior.draws.model.survey
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _dump(folder / "data.R", _data(survey))
        script = [f'model in "{ROOT / "benchmarks" / "peers" / "endorsement.bug"}"', 'data in "data.R"']
        script.append(f"compile, nchains({chains})")
        for chain in range(chains):
            _dump(folder / f"start{chain}.R", _start(posterior, chain))
            with (folder / f"start{chain}.R").open("a") as file:
                file.write('".RNG.name" <- "base::Mersenne-Twister"\n')
            script.append(f'parameters in "start{chain}.R", chain({chain + 1})')
        script += [
            "initialize",
            f"adapt {warmup}",
            "monitor lambda",
            "monitor delta",
            f"update {draws}",
            "coda *",
            "exit",
        ]
        (folder / "script").write_text("\n".join(script) + "\n")
        before = os.times()
        subprocess.run(["jags", "script"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds = sum(os.times()[2:4]) - sum(before[2:4])
        series = [
            np.loadtxt(folder / f"CODAchain{chain + 1}.txt")[:, 1].reshape(-1, draws).T for chain in range(chains)
        ]
    shares = posterior.population.shares
    support, ideals = np.split(np.array(series), [-len(shares)], axis=2)
    sd = np.sqrt(1 + ideals**2 @ shares - (ideals @ shares) ** 2)
    return (support / sd[..., None]).reshape(chains, draws, len(shares), -1), seconds
