"""The tables of each result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from raschdif.document import Column, Panel, Row, Table, italic
from raschdif.endorsement.inference.correlations import Correlations
from raschdif.endorsement.inference.predictive import PredictiveCheck
from raschdif.endorsement.inference.profiles import ProfileSupport
from raschdif.endorsement.inference.respondents import RespondentSupport
from raschdif.endorsement.inference.roc import RocComparison
from raschdif.endorsement.inference.supporters import Supporters
from raschdif.endorsement.posterior import POPULATIONS, Posterior
from raschdif.endorsement.refusals import ASSUMED
from raschdif.endorsement.report.withholding import shareable, withheld_notes
from raschdif.endorsement.report.wording import MODEL_NAMES, term_label, variable_names
from raschdif.endorsement.simulation import SimulationStudy
from raschdif.endorsement.standard import Baselines
from raschdif.exhibits import register_tables
from raschdif.exhibits.kit.cells import SE, Footnotes
from raschdif.exhibits.kit.wording import Labels, P, in_words, label

_P = Column(P, kind="p")
_ANSWERS = Column("Answers", kind="count")
_PERSONS = Column("Persons", kind="count")
_CHECK = "Posterior predictive check of the"
_SCALE = "Posterior summaries, in standard deviations of the ideal points. ESS = effective draws."
_STATUS_NOTES = {
    "pooled": "No endorsed answers: the estimate is pooled from the others.",
    "no control": "No control answers in this unit: the estimate leans on pooling.",
    "fixed": "Fixed, as there is only one policy.",
}


def _interval(level: float) -> dict[str, Column]:
    return {end.lower(): Column(end, spanner=f"{level:.0%} interval") for end in ("Lower", "Upper")}


def _summaries(level: float) -> dict[str, Column]:
    checks = {"ess": Column("ESS", digits=0), "r_hat": Column("R-hat")}
    return {"mean": Column("Mean"), "sd": Column("SD"), **_interval(level), **checks}


def _table(
    name: str,
    title: str,
    frame: pd.DataFrame,
    columns: Mapping[str, Column],
    labels: Labels,
    *,
    stub: str,
    panel: str | None = None,
    notes: Sequence[str] = (),
    detail: bool = False,
) -> Table:
    """A row for each of the frame's, named by its `stub`, under a heading for each value of `panel`."""
    shown, footnotes = shareable(frame), Footnotes()
    named = term_label if stub == "covariate" else label
    rows: list[Row | Panel] = []
    for heading, part in shown.groupby(panel, sort=False) if panel else [(None, shown)]:
        if panel:
            rows.append(Panel(label(heading, labels)))
        for record in part.to_dict("records"):
            first = footnotes.on(named(record[stub], labels), _STATUS_NOTES.get(record.get("status", ""), ""))
            rows.append([first, *(record[field] for field in columns)])
    all_notes = [*notes, *withheld_notes(frame), *footnotes.notes]
    return Table(name, title, [Column(stub.capitalize()), *columns.values()], rows, all_notes, detail=detail)


@register_tables
def posterior_tables(result: Posterior, *, labels: Labels = None) -> Iterator[Table]:
    survey, columns = result.draws.model.survey, _summaries(result.interval)
    notes = [_SCALE, f"From {result.n_persons:,} respondents, and averaged over {POPULATIONS[result.population.name]}."]
    if result.n_clusters is not None:
        notes.append(f"Intervals allow for {result.n_clusters:,} clusters.")
    has_refusals = result.refusals["refused"].any()
    yield from _support_tables(result, labels, [*notes, ASSUMED] if has_refusals else notes)
    if has_refusals:
        yield from _refusal_tables(result, labels)
    table = partial(_table, columns=columns, labels=labels)
    if len(result.effects):
        frame = pd.concat([result.effects, result.ideal_effects.assign(actor="Ideal point")])
        notes = [_SCALE, "A level's effect is against the first level, and a number's is for one more of it."]
        title = "Effects of covariates on support and on the ideal point"
        yield table("covariate-effects", title, frame, stub="covariate", panel="actor", notes=notes)
    if result.ideal_points is not None:
        title, panel = "Mean ideal point of each unit", "region" if len(survey.regions) > 1 else None
        yield table("ideal-points", title, result.ideal_points, stub="unit", panel=panel, notes=[_SCALE], detail=True)
    notes = ["On the model's own scale, with the mean ideal point at zero."]
    if result.n_clusters is not None:
        notes.append("These intervals do not allow for the clusters.")
    title, frame = "Other parameters of the model", _parameters(result, labels)
    yield table(
        "endorsement-parameters", title, frame, labels={}, stub="parameter", panel="kind", notes=notes, detail=True
    )


def _support_tables(result: Posterior, labels: Labels, notes: list[str]) -> Iterator[Table]:
    survey, columns = result.draws.model.survey, _summaries(result.interval)
    table = partial(_table, labels=labels, stub="actor", notes=notes)
    frame = result.by_actor
    if len(survey.actors) > 1:
        frame = pd.concat([frame, result.overall.assign(actor="All actors", respondents=result.n_persons)])
    policies = in_words(label(policy, labels) for policy in survey.policies)
    pooled = f"Pooled over the policies that were asked about ({policies}), which are all that it describes."
    headline = {"respondents": _PERSONS, **columns}
    yield table("support-by-actor", "Support for each actor", frame, headline, notes=[*notes, pooled])
    if result.by_policy is None or result.any_policy is None:
        if len(survey.regions) > 1:
            yield table("support-by-region", "Support by region", result.by_region, columns, panel="region")
        columns = {"answers": _ANSWERS, **columns}
        yield table("support-by-unit", "Support by unit", result.support, columns, stub="unit", panel="actor")
        return
    counted = {"answers": _ANSWERS, "weight": Column("Weight", digits=2), **columns}
    weighted = [*notes, "The weight is what the policy counts for in pooled support."]
    yield table("support-by-policy", "Support by policy", result.by_policy, counted, panel="policy", notes=weighted)
    title, frame = "Support on policies in general", result.any_policy
    general = [*notes, "The policies asked about are taken as a sample of all policies. A few tell little about those."]
    yield table("support-on-any-policy", title, frame, columns, notes=general, detail=True)


def _refusal_tables(result: Posterior, labels: Labels) -> Iterator[Table]:
    points, found = ["difference", "se", "spread"], result.refusals
    frame: Any = found.assign(**{name: 100 * found[name] for name in points}).astype(object)
    frame.loc[frame["p_value"].isna(), [*points, "p_value"]] = None
    columns = {"persons": _PERSONS, "asked": Column("Asked", kind="count"), "refused": Column("Refused", kind="count")}
    columns["share"] = Column("Share", 1, "percent")
    against = {"difference": Column("Points", 1), "se": replace(SE, digits=1), "p_value": _P}
    for name, column in (against | {"spread": Column("Spread", 1)}).items():
        columns[name] = replace(column, spanner="Against the control")
    note = (
        "A refusal is a blank answer beside an endorser. Persons include those who answered nothing. Differences are "
        "in percentage points, with the policy, unit and covariates held fixed. They allow for each person's several "
        "answers, and any weights and clusters. The p-values are Holm's. The spread is the difference's standard "
        "deviation between policies, units or the two sides of a covariate, beyond what chance could give."
    )
    yield _table("refusals", "Refusals under each endorser", frame, columns, labels, stub="endorser", notes=[note])
    columns = {"persons": _PERSONS, "least": Column("Least"), "most": Column("Most"), **_interval(result.interval)}
    columns |= {f"worst_{end.lower()}": Column(end, spanner="At worst") for end in ("Lower", "Upper")}
    note = (
        "Support if the refusals by which the actor and the control differ, overall or within groups, hid the lowest "
        "answers, or the highest. The other refusals are taken to be like the answers given. At worst, every refusal "
        "hid an extreme answer."
    )
    yield _table("support-bounds", "Bounds on support", result.bounds, columns, labels, stub="actor", notes=[note])


def _parameters(result: Posterior, labels: Labels) -> pd.DataFrame:
    parts = {
        "Slopes": result.slopes,
        "Cut points": result.cuts,
        "Variances of support between respondents": result.within_variances,
        "Ideal points": result.ideal_sd.assign(cut="Standard deviation"),
    }
    frames = []
    for kind, frame in parts.items():
        keys = frame[[key for key in ("unit", "actor", "policy", "cut") if key in frame]].to_numpy()
        frames.append(frame.assign(kind=kind, parameter=[", ".join(label(n, labels) for n in row) for row in keys]))
    return pd.concat(frames)


@register_tables
def supporter_tables(result: Supporters, *, labels: Labels = None) -> Iterator[Table]:
    shares = {"mean": Column("Share"), **_interval(result.interval)}
    columns = {name: replace(column, kind="percent", digits=0) for name, column in shares.items()}
    notes = [f"In {POPULATIONS[result.population]}.", *result.notes]
    title, table = "Share of supporters", partial(_table, columns=columns, labels=labels, notes=notes)
    yield table("supporters", title, result.by_actor, stub="actor")
    if result.by_unit is not None:
        yield table("supporters-by-unit", f"{title}, by unit", result.by_unit, stub="unit", panel="actor", detail=True)


@register_tables
def profile_tables(result: ProfileSupport, *, labels: Labels = None) -> Iterator[Table]:
    columns, first = _summaries(result.interval), result.by_actor["profile"].iloc[0]
    frames = {
        ("support-by-profile", "Support by profile"): result.by_actor,
        ("profile-differences", f"Support by profile, less that of {label(first, labels)}"): result.differences,
    }
    notes = [_SCALE, *result.notes]
    for (name, title), frame in frames.items():
        if len(frame):
            yield _table(name, title, frame, columns, labels, stub="profile", panel="actor", notes=notes)


@register_tables
def respondent_tables(result: RespondentSupport, *, labels: Labels = None) -> Iterator[Table]:
    columns = {"mean": Column("Posterior mean"), **_interval(result.interval)}
    columns["of_estimates"] = Column("Of point estimates")
    title, frame = "Correlation of support with the ideal point, over respondents", result.correlations
    yield _table("respondent-correlations", title, frame, columns, labels, stub="actor", notes=result.notes)


@register_tables
def roc_tables(result: RocComparison, *, labels: Labels = None) -> Iterator[Table]:
    areas = result.areas
    frame = areas.assign(sample=areas["sample"].str.capitalize(), policy=areas["policy"].replace("", "All policies"))
    columns = {"model": Column("Model"), "probit": Column("Ordered probit"), "difference": Column("Difference")}
    notes = [
        "The area is the chance that a high answer is given a higher prediction than a low one: .5 is no better than "
        f"guessing. Predictions use the unit, the covariates and the endorser. Each of {result.folds} random parts of "
        "the sample was held out in turn."
    ]
    title, columns = "Areas under the ROC curves", columns | _interval(result.interval)
    yield _table("roc-areas", title, frame, columns, labels, stub="policy", panel="sample", notes=notes)


@register_tables
def baseline_tables(result: Baselines, *, labels: Labels = None) -> Iterator[Table]:
    columns = {"answers": _ANSWERS, "estimate": Column("Estimate"), "se": SE, **_interval(result.interval)}
    table = partial(_table, columns=columns | {"p_value": _P}, labels=labels, stub="actor")
    weighting = "Weighted." if result.weighted else "Unweighted."
    errors = "Standard errors allow for the dependence among each respondent's answers."
    difference = "Mean endorsed answer less mean control answer, in steps of the scale."
    if result.n_clusters is not None:
        errors = f"Standard errors allow for {result.n_clusters:,} clusters."
        difference += f" {errors}"
    title, frame, notes = "Differences in means", result.differences, [f"{difference} {weighting}"]
    yield table("differences-in-means", title, frame, panel="policy", notes=notes)
    title, by_unit = "Ordered probit coefficients of the endorsements", result.probit_by_unit
    notes = [f"With indicators of {'policy' if by_unit is None else 'policy and unit'}. {errors} {weighting}"]
    yield table("ordered-probit", title, result.probit, notes=notes)
    if by_unit is not None:
        title += ", by unit"
        yield table("ordered-probit-by-unit", title, by_unit, stub="unit", panel="actor", notes=notes, detail=True)


@register_tables
def correlation_tables(result: Correlations, *, labels: Labels = None) -> Iterator[Table]:
    names, frame = variable_names(result, labels), result.table
    actors = frame["actor"].replace("", "All actors").mask(frame["first"] == "ideal_point", "All units")
    pairs = frame["first"].map(names) + " with " + frame["second"].map(names)
    shown: Any = frame.astype(object).assign(pair=pairs, actor=actors)
    shown.loc[frame["first"] == "probit", ["estimate", "lower", "upper"]] = None
    columns = {"units": Column("Units", kind="count"), "estimate": Column("Correlation"), **_interval(result.interval)}
    columns["of_estimates"] = Column(italic("r"), spanner="Of point estimates")
    columns["p_value"] = Column(P, kind="p", spanner="Of point estimates")
    note = (
        "The correlation is that among units like these, corrected for the error in each unit's estimate. Its interval "
        "allows for having few units. The correlation of the point estimates, and its test, take them as known."
    )
    title = "Correlations over units"
    yield _table("unit-correlations", title, shown, columns, labels, stub="actor", panel="pair", notes=[note])


@register_tables
def check_tables(result: PredictiveCheck, *, labels: Labels = None) -> Iterator[Table]:
    pairs, shares, shown = result.correlations, result.shares, partial(label, labels=labels)
    columns = {"observed": Column("Observed"), "mean": Column("Replicated"), **_interval(result.interval)}
    notes = [f"From {result.replications:,} surveys simulated from the posterior. A small p-value is a sign of misfit."]
    table = partial(_table, columns=columns | {"p_value": _P}, labels={}, notes=notes)
    if len(pairs):
        frame = pairs.assign(policies=pairs["policy"].map(shown) + " with " + pairs["other"].map(shown))
        yield table("check-correlations", f"{_CHECK} correlations between answers", frame, stub="policies")
    else:  # a single policy
        frame = shares.assign(answer=shares["endorser"].map(shown) + ": " + shares["answer"].astype(str))
        yield table("check-shares", f"{_CHECK} shares of each answer", frame, stub="answer")


@register_tables
def simulation_tables(result: SimulationStudy) -> Iterator[Table]:
    columns = {
        "persons": Column(italic("N"), kind="count"),
        "replications": Column("Surveys", kind="count"),
        "bias": Column("Bias"),
        "bias_se": SE,
        "rmse": Column("RMSE"),
        "coverage": Column("Coverage"),
        "coverage_se": Column("SE ", kind="se"),
        "type_i_error": Column("Type I error"),
        "power": Column("Power"),
    }
    note = (
        "Averages over the support parameters, with Monte Carlo standard errors. Intervals are "
        f"{result.interval:.0%}. Type I error and power are the shares of intervals that exclude zero, where true "
        "support is zero and where it is not."
    )
    title = "Simulation summary"
    yield _table("simulation-summary", title, result.summary, columns, MODEL_NAMES, stub="model", notes=[note])
