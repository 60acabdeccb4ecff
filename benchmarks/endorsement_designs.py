"""Endorsement experiments as they are run in the field, with known support. This shares no code with the product."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

SLOPES = {"a": 0.8, "b": 1.0, "c": 1.3}
CUTS = np.array([-1.6, -0.6, 0.4, 1.4])
COLUMNS = {"answers": {policy: policy for policy in SLOPES}, "endorsers": "version", "scale": [1, 2, 3, 4, 5]}
HIDDEN_GAP = 1.0
"""How much more the oversampled fifth of the population supports the actor. It is 55% of the sample."""


@dataclass(frozen=True, kw_only=True)
class World:
    """One actor and three policies. Spreads and support are in sds of the ideal points within a village."""

    support: float = -0.1
    units: int = 1
    regions: int = 1
    """With several, half of the variance between units is between regions."""
    villages: int = 40
    """In each unit."""
    village_size: int = 20
    endorsed: tuple[float, float] = (0.5, 0.5)
    """The share who meet the actor, in the units with the lower ideal points and in the others."""
    by_village: bool = False
    """Whether whole villages get one version."""
    unit_sd: float = 0.0
    """Of both ideal points and support."""
    village_sd: float = 0.0
    """Of ideal points. That of support, and that of opinion on each policy, are half of it."""
    support_sd: float = 0.5
    oversampled: bool = False
    coin: bool = False
    """Whether `endorsed` is each respondent's chance, and not an exact share."""
    rival: bool = False
    """Whether a second actor has the shares the other way round. The first is then asked most where it is popular."""
    number: bool = False
    """Whether the chance is 0.75 or 0.25 by a number, with which ideal points rise in a curve and support in a line."""
    refusals: float = 0.0
    """The mean chance of a refusal under any endorser. It differs between persons, and between villages that differ."""
    silence: float = 0.0
    """The chance that someone withholds, under the actor, an answer that would be the lowest."""
    binary: bool = False

    def keywords(self):
        """Those of both `fit` and `baselines`."""
        named = {"unit": self.units > 1, "cluster": self.village_sd > 0, "weights": self.oversampled}
        columns = {"unit": "unit", "cluster": "village", "weights": "weight"}
        return (
            COLUMNS
            | ({"scale": [1, 2]} if self.binary else {})
            | {keyword: columns[keyword] for keyword, wanted in named.items() if wanted}
        )

    def unit_values(self, rng):
        """A standard normal value for each unit."""
        values = rng.normal(size=self.units)
        if self.regions == 1:
            return values
        return (values + rng.normal(size=self.regions).repeat(self.units // self.regions)) / np.sqrt(2)

    def draw_units(self, rng):
        """Each unit's mean ideal point, and its support."""
        ideal, support = self.unit_sd * self.unit_values(rng), self.unit_sd * self.unit_values(rng)
        if self.endorsed[0] != self.endorsed[1]:
            ideal = np.sort(ideal)
        support = np.sort(support) if self.rival else support
        return ideal - ideal.mean(), self.support + support - support.mean()

    def supporters(self, units):
        """The share of the population whose support is above zero."""
        gaps, shares = ([-0.2 * HIDDEN_GAP, 0.8 * HIDDEN_GAP], [0.8, 0.2]) if self.oversampled else ([0], [1])
        sd = np.linalg.norm([self.support_sd, self.village_sd / 2, 0.2 * self.number])
        return np.mean(ndtr(np.add.outer(units[1], gaps) / sd) @ shares)

    def truth(self, units):
        """Each unit's standardised support."""
        ideal, support = units
        return support / np.sqrt(1 + self.village_sd**2 + ideal.var() + self.number * (0.5**2 + 2 * 0.35**2))

    def draw(self, units, rng):
        village = np.arange(self.units * self.villages).repeat(self.village_size)
        unit, n, n_villages = village // self.villages, len(village), self.units * self.villages
        share = np.where(unit < self.units / 2, *self.endorsed)
        members = self.villages if self.by_village else self.villages * self.village_size
        order = rng.permuted(np.tile(np.arange(members), (self.units, 1)), axis=1).ravel()
        place = rng.random(n) if self.coin else ((order[village] if self.by_village else order) + 0.5) / members
        z = rng.normal(size=n) * self.number
        endorsed = place < (np.where(z > 0.5, 0.75, 0.25) if self.number else share)
        rival = self.rival & ~endorsed & (place < sum(self.endorsed))
        ideal = units[0][unit] + rng.normal(0, self.village_sd, n_villages)[village] + rng.normal(size=n)
        support = units[1][unit] + rng.normal(0, self.village_sd / 2, n_villages)[village]
        ideal, support = ideal + 0.5 * z + 0.35 * (z**2 - self.number), support + 0.2 * (z - z.mean())
        version = np.select([endorsed, rival], ["actor", "rival"], "control")
        data = {"unit": unit, "village": village, "z": z, "version": version}
        reticence = rng.exponential(size=n) * (rng.uniform(0, 2, n_villages)[village] if self.village_sd else 1)
        data["region"] = unit * self.regions // self.units
        if self.oversampled:
            hidden = rng.random(n) < 0.55
            support += HIDDEN_GAP * (hidden - 0.2)
            data["weight"] = np.where(hidden, 0.2 / 0.55, 0.8 / 0.45)
        for policy, slope in SLOPES.items():
            local = rng.normal(0, self.village_sd / 2, n_villages)[village]
            latent = slope * (ideal + endorsed * rng.normal(support, self.support_sd))
            # The village's opinion of the policy is part of the answer's noise, whose variance stays 1.
            noise = local + rng.normal(0, np.sqrt(1 - self.village_sd**2 / 4), n)
            answer = np.searchsorted(CUTS[1:2] if self.binary else CUTS, latent + noise) + 1
            withheld = (rng.random(n) < self.silence) & endorsed & (answer == 1)
            data[policy] = np.where(withheld | (rng.random(n) < self.refusals * reticence), np.nan, answer)
        return pd.DataFrame(data)


WORLDS = {
    "Coin flips": World(units=20, villages=2, endorsed=(0.15, 0.15), coin=True, unit_sd=0.4),
    "Blocks": World(units=20, villages=2, endorsed=(0.2, 0.8), unit_sd=0.4),
    "Actors in different places": World(units=20, villages=2, endorsed=(0.1, 0.5), rival=True, unit_sd=0.4),
    "A chance that follows a number": World(number=True, coin=True),
    "Unequal arms": World(endorsed=(0.15, 0.15), support_sd=2.0),
    "Assigned by village": World(by_village=True, village_sd=0.5),
    "Assigned by village, in districts": World(units=6, villages=8, by_village=True, village_sd=0.5, unit_sd=0.4),
    "Weights": World(oversampled=True),
}
