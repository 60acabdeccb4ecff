"""Sampling until the chains agree."""

import numpy as np

from rasch.common.arrays import Floats
from rasch.common.bounds import require_within
from rasch.common.errors import DataError
from rasch.common.replications import Progress
from raschdif.endorsement.data.population import TargetPopulation
from raschdif.endorsement.limits import MAX_STORED
from raschdif.endorsement.options import Sampler
from raschdif.endorsement.sampler.draws import Draws
from raschdif.endorsement.sampler.geometry import find_geometry
from raschdif.endorsement.sampler.model import SupportModel
from raschdif.endorsement.sampler.nuts import run_chains
from raschdif.mcmc.draws import convergence, r_hats

TARGET_ACCEPT = (0.7, 0.9, 0.97)
"""Long steps first, which suit a posterior that is nearly normal; shorter ones after a run that diverged."""
MOST_DIVERGENT = 0.005


def sample(
    model: SupportModel,
    population: TargetPopulation,
    sampler: Sampler,
    rng: np.random.Generator,
    *,
    threads: int,
    progress: Progress | None = None,
) -> tuple[Draws, float]:
    """The first run that meets the criteria, and its largest R-hat. Each starts afresh, so only the seed matters."""
    per_draw = sampler.chains * sum(model.sizes.values())
    require_within(per_draw * sampler.draws, MAX_STORED, "numbers to store", "Ask for fewer draws or chains.")
    geometry = find_geometry(model)
    length, warmup, caution = sampler.draws, sampler.warmup, 0
    while True:
        options = {"chains": sampler.chains, "warmup": warmup, "draws": length, "seed": int(rng.integers(2**63))}
        accept = TARGET_ACCEPT[caution]
        run = run_chains(model.patterns, geometry, target_accept=accept, threads=threads, progress=progress, **options)
        draws = Draws(model, *run)
        (r_hat, ess), divergent = _diagnosed(draws, population), float(draws.diverging.mean())
        if r_hat <= sampler.r_hat and ess >= sampler.ess and divergent <= MOST_DIVERGENT:
            return draws, r_hat
        if divergent > MOST_DIVERGENT / 5 and caution + 1 < len(TARGET_ACCEPT):
            caution += 1
            if divergent > MOST_DIVERGENT:
                continue
        longer = min(2 * length, sampler.max_draws, MAX_STORED // per_draw)
        if longer <= length or divergent > 10 * MOST_DIVERGENT:
            raise DataError(
                f"The sampler could not converge. After {sampler.chains} chains of {length:,} draws, the largest R-hat "
                f"is {r_hat:.3f} (at most {sampler.r_hat:g} is needed), support has {ess:,.0f} effective draws (at "
                f"least {sampler.ess:,.0f}), and {divergent:.1%} of the draws diverged (at most {MOST_DIVERGENT:.1%}). "
                "Raise max_draws, narrow the priors, or use a simpler model."
            )
        length, warmup = longer, max(warmup, min(2 * warmup, 1000))


def _diagnosed(draws: Draws, population: TargetPopulation) -> tuple[float, float]:
    """The largest R-hat of the parameters and support, and the fewest effective draws of support."""
    support: list[Floats] = [draws.support(population)]
    if draws.model.basic:
        support += [draws.policy_support(population), draws.any_policy_support(population)]
    found = convergence(np.concatenate([values.reshape(*values.shape[:2], -1) for values in support], axis=2))
    return float(np.append(found["r_hat"], r_hats(draws.parameters)).max()), float(found["ess"].min())
