"""What an endorsement experiment found, in sentences for the first page."""

from collections.abc import Iterator

import pandas as pd

from rasch.common.errors import counted
from raschdif.document import Evidence, Finding
from raschdif.endorsement.inference.correlations import Correlations
from raschdif.endorsement.inference.predictive import PredictiveCheck
from raschdif.endorsement.posterior import POPULATIONS, Posterior
from raschdif.endorsement.refusals import REFUSAL_LEVEL, direction
from raschdif.endorsement.report.withholding import shareable
from raschdif.endorsement.report.wording import TITLE
from raschdif.exhibits.kit.wording import Labels, decimal, in_words, label, signed

_MOST_ACTORS = 5
"""In one sentence."""
_VERDICTS = {
    1: "People supported {}: their endorsement made a policy more popular.",
    -1: "People opposed {}: their endorsement made a policy less popular.",
    0: "Whether people supported or opposed {} is undecided.",
}


def findings(
    posterior: Posterior, correlations: Correlations | None, check: PredictiveCheck | None, labels: Labels
) -> Iterator[Finding]:
    yield from _on_actors(posterior, labels)
    refusals = shareable(posterior.refusals)
    uneven, varied = refusals[refusals["p_value"] < REFUSAL_LEVEL], refusals[refusals["spread"] > 0]
    if len(uneven):
        text = "Refusals to answer differed from the control's under {}. The estimates rest on those who answered."
        details = [f"{decimal(100 * points, 1, plus=True)} percentage points" for points in uneven["difference"]]
        yield _about(uneven["endorser"], details, uneven["persons"], text, "refusals", labels)
    if len(varied):
        text = "The gap in refusals between the control and {} depended on the policy, the unit or a covariate."
        details = [f"a spread of {decimal(100 * points, 1)} percentage points" for points in varied["spread"]]
        yield _about(varied["endorser"], details, varied["persons"], text, "refusals", labels)
    doubted, units = {*uneven["endorser"], *varied["endorser"]}, shareable(posterior.support).dropna(subset="mean")
    if posterior.by_policy is None and len(units := units[~units["actor"].isin(doubted)]):
        yield _on_units(units, bool(doubted))
    if correlations is not None and correlations.outside is not None:
        overall = shareable(correlations.table).query("first == 'support' and second == 'outside' and actor == ''")
        for _, row in overall.dropna(subset="estimate").iterrows():
            n_persons = correlations.units.dropna(subset=["support", "outside"])["persons"].sum()
            yield _on_outside(row, label(correlations.outside, labels), n_persons, bool(doubted))
    if check is not None and check.missed:
        text = (
            f"The answers of the {posterior.n_persons:,} respondents on these policies do not all follow one attitude, "
            "as the model assumes, so the estimates rest mostly on the policies that go together."
        )
        yield Finding(TITLE, "structure", text, "check-correlations", evidence=Evidence(derived=[posterior.n_persons]))


def _on_actors(posterior: Posterior, labels: Labels) -> Iterator[Finding]:
    """The bounds decide. Without refusals, they are the model's intervals."""
    actors = shareable(posterior.by_actor.assign(verdict=direction(posterior.bounds))).dropna(subset="mean")
    doubtful = shareable(posterior.bounds[direction(posterior.by_actor) != direction(posterior.bounds)])
    for verdict, text in _VERDICTS.items():
        if len(rows := actors[(actors["verdict"] == verdict) & ~actors["actor"].isin(doubtful["actor"])]):
            details = [f"{signed(row['mean'])}; {_limits(row)}" for _, row in rows.iterrows()]
            yield _about(rows["actor"], details, rows["respondents"], text, "support-by-actor", labels)
    if len(doubtful):
        text = _VERDICTS[0] + " The answers lean one way, but refusals to answer could explain that."
        details = [f"{_limits(row)}, allowing for refusals" for _, row in doubtful.iterrows()]
        yield _about(doubtful["actor"], details, doubtful["persons"], text, "support-bounds", labels)
    text = (
        f"Support is a shift in standard deviations of opinion, with a {posterior.interval:.0%} interval. It describes "
        f"{POPULATIONS[posterior.population.name]} and the policies that were asked about, and rests on "
        f"{counted(posterior.n_persons, 'respondent')}, controls included."
    )
    yield Finding(TITLE, "effect", text, "support-by-actor")


def _about(
    actors: "pd.Series[str]", details: list[str], persons: "pd.Series[int]", text: str, table: str, labels: Labels
) -> Finding:
    names = [label(actor, labels) for actor in actors]
    named = [f"{name} ({own}; {counted(n, 'person')})" for name, own, n in zip(names, details, persons, strict=True)]
    evidence = Evidence(names, derived=[len(names) - _MOST_ACTORS])
    return Finding(TITLE, "effect", text.format(in_words(named, _MOST_ACTORS)), table, evidence=evidence)


def _on_units(units: pd.DataFrame, has_doubts: bool) -> Finding:
    """The bounds are for the whole population, and one unit may hold all of an actor's refusals."""
    sides = direction(units)
    counts = [len(units), (sides > 0).sum(), (sides < 0).sum(), units["persons"].min(), units["persons"].max()]
    aside = " leaving aside any actor whose refusals differed," if has_doubts else ""
    sizes = " to ".join(dict.fromkeys(f"{size:,}" for size in counts[3:]))
    text = (
        f"Of {counted(counts[0], 'estimate')} for an actor in a unit,{aside} the interval shows support in "
        f"{counts[1]:,} and opposition in {counts[2]:,}. A unit has {sizes} respondents."
    )
    return Finding(TITLE, "effect", text, "support-by-unit", evidence=Evidence(derived=counts))


def _on_outside(row: "pd.Series[float]", outside: str, n_persons: int, has_doubts: bool) -> Finding:
    text = f"Support is {'higher' if row['lower'] > 0 else 'lower'} in units that are higher on {outside}"
    if row["lower"] <= 0 <= row["upper"]:
        text = f"Whether a unit's support is related to {outside} is undecided"
    text += f" (correlation {signed(row['estimate'])}; {_limits(row)}; {n_persons:,} persons in {row['units']} units)."
    text += " This does not allow for the refusals, which could bring about such a relation." if has_doubts else ""
    evidence = Evidence(["All actors"], panel=f"Support with {outside}", derived=[n_persons])
    return Finding(TITLE, "effect", text, "unit-correlations", evidence=evidence)


def _limits(row: "pd.Series[float]") -> str:
    return f"{signed(row['lower'])} to {signed(row['upper'])}"
