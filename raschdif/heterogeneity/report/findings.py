"""The sentences for an appendix's first page."""

import math
from collections.abc import Iterator, Sequence

import dif
from rasch.common.errors import counted
from raschdif.document import Evidence, Finding
from raschdif.exhibits.kit.wording import Labels, decimal, label, named, p_is, quoted
from raschdif.heterogeneity.data.covariates import MISSING
from raschdif.heterogeneity.data.traits import disturbed_items
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.effects import Effects
from raschdif.heterogeneity.groups import ALPHA, SubgroupEffects
from raschdif.heterogeneity.overall import Averages
from raschdif.heterogeneity.regression.attrition import Attrition
from raschdif.heterogeneity.regression.comparisons import without_error
from raschdif.heterogeneity.report import wording
from raschdif.heterogeneity.report.average_tables import BOUNDS
from raschdif.heterogeneity.split.results import SplitSample

_CEILING = "A ceiling or a floor of the outcome's scale can explain that."


def on_average(result: Averages, trial: Trial, table: str, labels: Labels) -> Finding:
    found = result.table.to_dict("index")[trial.comparison]
    evidence = Evidence([wording.comparison_label(trial, labels)])
    if math.isnan(found["se"]):
        return Finding("", "effect", f"The average effect has no standard error: {without_error(trial)}.", table)
    where = "" if trial.columns.weights is None else " in the weighted population"
    arms = "" if wording.has_plain_arms(trial) else f", comparing {trial.arms[1]} with {trial.arms[0]}"
    size = _with_interval(found, wording.effect_digits(trial, found["se"]), wording.unit(trial))
    text = f"On average{where}, the treatment changes {wording.measure(trial, labels)} by {size}{arms}."
    text += f" That rests on {counted(int(found['n']), 'person')}."
    if len(result.table) > 1:
        verdict = "is more than chance" if found["p_holm"] <= ALPHA else "could be chance"
        text += f" Allowing for the {len(result.table)} comparisons, it {verdict} ({p_is(found['p_holm'])})."
    return Finding("", "effect", text, table, evidence=evidence)


def on_balance(result: Averages, trial: Trial, labels: Labels) -> Iterator[Finding]:
    significant = result.balance.index[result.balance["p_holm"] < ALPHA]
    if uneven := [name for arm, name, _ in significant if arm == trial.arms[1]]:
        text = (
            f"The arms differ in {quoted(uneven, labels)} more than chance would usually give. The effects allow for "
            "the covariates, but not for anything else that the chance of treatment may have followed."
        )
        yield Finding("", "validity", text, "balance")


def on_items(screen: dif.Screen, labels: Labels) -> Finding:
    text = "No item stands out as disturbed by the treatment; the interval allows for some that would not."
    if screen.camps:
        camps = " and ".join(f"({quoted(camp, labels)})" for camp in screen.camps)
        text = f"The items fall into two camps with different effects, {camps}, and the data cannot say which is right."
    elif disturbed := disturbed_items(screen):
        text = f"The treatment moves {quoted(disturbed, labels)} apart from the trait, and the effect allows for that."
    return Finding("", "validity", text, "dif-by-arm")


def on_losses(lost: Attrition, trial: Trial, labels: Labels) -> Iterator[Finding]:
    if lost.bounds.empty:
        return
    (n_control, n_treated), (control, treated) = lost.table["lost"], lost.table["share"]
    text = f"The outcome is missing for {n_treated:,} of the treated ({treated:.1%})"
    text += f" and {n_control:,} of the controls ({control:.1%})."
    if lost.unequal:
        where = f" within groups of {quoted(lost.differs_within, labels)}" * bool(lost.differs_within)
        text += f" The arms' losses differ by more than chance{where}, so every effect here may be biased."
    yield Finding("", "validity", text, "lost-outcomes")
    if lost.bounds["se"].notna().all():
        digits = wording.effect_digits(trial, lost.bounds["se"].max())
        (low, lower, _), (high, _, upper) = (
            lost.bounds[["estimate", "lower", "upper"]].map(decimal, digits=digits).values
        )
        text = (
            f"For those who would have an outcome in either arm, the effect is between {low} and {high} (95% interval "
            f"{lower} to {upper}), if the treatment moves the losses in one direction"
            f"{' in each group' * bool(lost.differs_within)}."
        )
        yield Finding("", "validity", text, "lost-outcomes", evidence=Evidence(list(BOUNDS.values())))


def on_preregistered(found: SubgroupEffects, labels: Labels) -> Finding:
    moderator, p_value = f"the preregistered moderator {quoted([found.by], labels)}", found.test.p_value
    p = p_is(p_value)
    if math.isnan(p_value):
        text = f"The effect could not be tested against {moderator}."
    elif p_value > found.alpha:
        text = f"The effect was not shown to {'differ by' if found.trend is None else 'rise or fall with'} {moderator}"
        text += f" ({p})." if p_value > ALPHA else f" ({p}, which is too large for so many comparisons)."
    elif found.loss:
        text = f"The effect seems to differ by {moderator} ({p}), but the arms' unequal losses can explain that."
    elif found.trend is not None:
        size = _with_interval(found.trend, wording.digits_for(found.trend["se"]))
        text = f"The effect {'rises' if found.trend['estimate'] > 0 else 'falls'} with {moderator}"
        text += f": each unit changes it by {size}."
    else:
        effects = found.effects["estimate"].drop(MISSING, errors="ignore")
        digits = wording.effect_digits(found.trial, found.average["se"])
        high, low = (
            f"{decimal(effects[str(group)], digits)} for “{group}”" for group in (effects.idxmax(), effects.idxmin())
        )
        text = f"The effect differs by {moderator} ({p}), from {low} to {high}."
    ending = f" {_CEILING}" if found.ceiling and found.confirmed else ""
    return Finding("", "moderators", text + ending, named("subgroup-effects", found.by))


def on_search(result: Effects | SplitSample, known: Sequence[str], labels: Labels) -> Iterator[Finding]:
    """`known` are the preregistered moderators that passed their own tests."""
    if isinstance(result, Effects):
        yield Finding(
            "", "moderators", "The curves of the effect against the covariates are exploratory, and confirm nothing."
        )
    else:
        yield from (_on_confirmed(result, name, labels) for name in result.confirmed)
        sentences = []
        if result.losses:
            sentences.append(
                f"The effect seems to vary with {quoted(result.losses, labels)}, but the arms' unequal losses can "
                "explain that."
            )
        if not result.confirmed:
            further, none = (f"The search confirmed no {word}moderator." for word in ("further ", ""))
            sentences += [further] if known else result.when_none_confirmed(none)
        if sentences:
            yield Finding("", "moderators", " ".join(sentences), "moderators")
    if not all(effects.converged for effects in wording.fits_of(result).values()):
        yield Finding("", "next", "Some curves have not settled. Run longer chains before showing them.")


def _on_confirmed(study: SplitSample, name: str, labels: Labels) -> Finding:
    size = _with_interval(study.tests.to_dict("index")[name], wording.split_digits(study), wording.unit(study.trial))
    lowest, highest = study.ends.loc[name]
    text = (
        f"The effect is higher where {quoted([name], labels)} is {highest} than where it is {lowest}, by {size}: one "
        "half of the sample suggested this, and the other confirmed it."
    )
    text += f" {_CEILING}" * (name in study.ceilings)
    return Finding("", "moderators", text, "moderators", evidence=Evidence([label(name, labels)]))


def _with_interval(found: wording.Numbers, digits: int, unit: str = "") -> str:
    estimate, lower, upper = (decimal(found[name], digits) for name in ("estimate", "lower", "upper"))
    return f"{estimate}{unit} (95% interval {lower} to {upper})"
