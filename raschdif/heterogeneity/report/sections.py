"""An analysis as a section of the appendix, with its part of results.json."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rasch.common.errors import DataError
from raschdif.document import Figure, Finding, Section, Table, Text
from raschdif.exhibits.kit.notes import reworded
from raschdif.exhibits.kit.wording import Labels, label, named
from raschdif.heterogeneity.arms import Arms, distinctions, with_owners
from raschdif.heterogeneity.bart.estimates import Estimates
from raschdif.heterogeneity.data.trial import Comparison, Trial
from raschdif.heterogeneity.effects import Effects, Scale
from raschdif.heterogeneity.groups import SubgroupEffects
from raschdif.heterogeneity.means import Differences
from raschdif.heterogeneity.overall import Averages
from raschdif.heterogeneity.permutation import Permutations
from raschdif.heterogeneity.regression.attrition import Attrition
from raschdif.heterogeneity.report import (
    design_tables,
    findings,
    fit_tables,
    methods,
    plots,
    privacy,
    split_tables,
    wording,
)
from raschdif.heterogeneity.report.average_tables import average_tables
from raschdif.heterogeneity.split.results import SplitSample

TITLE = "Heterogeneous treatment effects"
"""Also the section's documented key in results.json."""

ArmResult = Effects | SplitSample | Differences | SubgroupEffects


class _ArmReport(NamedTuple):
    tables: list[Table]
    figures: list[Figure]
    notes: list[str]
    methods: list[Text]
    results: dict[str, object]
    findings: list[Finding]


def section(
    result: Effects | SplitSample | Arms[Any] | Averages,
    *,
    differences: Differences | Arms[Differences] | None = None,
    permutations: Permutations | Mapping[str, Permutations] | None = None,
    subgroups: Sequence[SubgroupEffects | Arms[SubgroupEffects]] = (),
    labels: Labels = None,
) -> Section:
    """The findings, tables, figures, methods paragraph and numbers of a fit, a split sample or average effects.

    Parameters
    ----------
    differences
        A result of `differences`, for the table of means.
    permutations
        A result of `permutation_check` or, with several arms, a mapping from each arm to its own.
    subgroups
        A result of `subgroups` for each preregistered moderator.
    labels
        The names to show for columns.
    """
    fits = [] if isinstance(result, Averages) else each_arm([result])
    averages = result if isinstance(result, Averages) else Averages.of([fit.trial for fit in fits])
    if len(fits) > 1 and isinstance(permutations, Permutations):
        raise DataError("The result has several arms, so permutations must be by arm too.")
    checks = {
        fit.trial.comparison: permutations[fit.trial.arms[1]] if isinstance(permutations, Mapping) else permutations
        for fit in fits
        if permutations
    }
    return experiment_section(averages, [*fits, *each_arm([differences, *subgroups])], checks, labels)


def each_arm(results: Iterable[Any]) -> list[Any]:
    return [one for result in results if result for one in (result.values() if isinstance(result, Arms) else [result])]


def experiment_section(
    averages: Averages, results: Sequence[ArmResult], checks: Mapping[Comparison, Permutations], labels: Labels
) -> Section:
    """One section, in which each table, figure and finding names its outcome and its arm if there are several."""
    if strays := [one.trial.comparison for one in results if one.trial.comparison not in averages.trials]:
        raise DataError(f"The result has no effect on {strays[0][0]!r} of the arm {strays[0][1]!r}, unlike the others.")
    tables, figures, found = [*average_tables(averages, labels=labels)], [], []
    sentences, numbers, notes = methods.average_sentences(averages, labels), {}, {}
    for comparison, owners in distinctions(averages.trials).items():
        trial, own = averages.trials[comparison], [one for one in results if one.trial.comparison == comparison]
        part = _part(trial, averages.attrition[comparison], own, checks.get(comparison), labels)
        tables += [wording.owned_by(table, owners, labels) for table in part.tables]
        figures += [wording.owned_by(figure, owners, labels) for figure in part.figures]
        sentences += part.methods
        numbers[comparison], notes[comparison] = part.results, part.notes

        checked = [*findings.on_losses(averages.attrition[comparison], trial, labels)]
        checked += [findings.on_items(trial.screen, labels)] if trial.screen else []
        owned = [
            replace(one, table=one.table and named(one.table, " ".join(owners))) for one in (*checked, *part.findings)
        ]
        said = [
            findings.on_average(averages, trial, tables[0].name, labels),
            *findings.on_balance(averages, trial, labels),
        ]
        subject = f"Effect of {label(trial.treatment, labels)} on {label(trial.outcome, labels)}"
        subject += f": {trial.arms[1]}" * (len(averages.table.index.unique("arm")) > 1)
        found += [replace(one, subject=subject) for one in (*said, *owned)]
    title = TITLE if any(isinstance(one, Effects | SplitSample) for one in results) else "Treatment effects"
    shown = [reworded(note, labels) for note in with_owners(notes)]
    return Section(title, tables, figures, shown, sentences, _nested(averages, numbers), found, key=TITLE)


def _part(
    trial: Trial, lost: Attrition, results: Sequence[ArmResult], permutations: Permutations | None, labels: Labels
) -> _ArmReport:
    """What one comparison adds to the average effects."""
    tables, figures, notes = list[Table](), list[Figure](), [*trial.notes, *lost.notes]
    numbers: dict[str, object] = {"attrition": _fields(lost, "table", "difference", "test", "within", "bounds")}
    if trial.screen:
        numbers["dif_by_arm"] = _fields(trial.screen, "items", "means", "verdict", "camps")
    for means in (one for one in results if isinstance(one, Differences)):
        tables += design_tables.difference_tables(means, labels=labels)
        numbers["differences"] = privacy.shown_differences(means.table)
    subgroups = [one for one in results if isinstance(one, SubgroupEffects)]
    for groups in subgroups:
        tables += design_tables.subgroup_tables(groups, labels=labels)
        figures += plots.subgroup_figures(groups, labels=labels)
    sentences = methods.subgroup_sentences(subgroups, labels)
    numbers["subgroups"] = {
        one.by: _fields(one, "effects", "contrasts", "test", "trend", "confirmed") for one in subgroups
    }
    found = [findings.on_preregistered(groups, labels) for groups in subgroups]
    for fit in (one for one in results if isinstance(one, Effects | SplitSample)):
        is_split, notes = isinstance(fit, SplitSample), list(fit.notes)
        figures += plots.effect_figures(fit, labels=labels)
        sentences += methods.model_sentences(wording.first(wording.fits_of(fit)), labels)
        found += findings.on_search(fit, [groups.by for groups in subgroups if groups.confirmed], labels)
        if isinstance(fit, SplitSample):
            tables += split_tables.search_tables(fit, labels)
            sentences += methods.split_sentences(fit, labels)
            numbers |= _split_numbers(fit)
        else:
            tables += fit_tables.fitted_tables(fit, labels)
            numbers |= _fit_numbers(fit)
        if permutations:
            tables += fit_tables.permutation_tables(permutations)
            figures += plots.permutation_figures(permutations)
            sentences.append(
                f"For comparison, the model was refitted to {permutations.replications:,} permutations of "
                f"{'the first half' if is_split else 'the data'} in which whole rows of covariates were shuffled."
            )
            numbers["permutations"] = _fields(permutations, "summary", "spread")
    return _ArmReport(tables, figures, notes, sentences, numbers, found)


def _nested(averages: Averages, numbers: Mapping[Comparison, Mapping[str, object]]) -> dict[str, object]:
    """Several outcomes stand under `outcomes`, and within an outcome several arms stand under `arms`."""
    by_outcome: dict[str, Mapping[str, object]] = {}
    for (outcome, _), trial in averages.trials.items():
        arms = {arm: part for (owner, arm), part in numbers.items() if owner == outcome}
        several = {"control": trial.arms[0], "averages": averages.table.loc[outcome], "arms": arms}
        by_outcome[outcome] = several if len(arms) > 1 else arms[trial.arms[1]]
    rest = {"outcomes": by_outcome} if len(by_outcome) > 1 else next(iter(by_outcome.values()))
    return {"average_effects": averages.table, "balance": averages.balance, **rest}


def _fields(result: object, *names: str) -> dict[str, object]:
    return {name: getattr(result, name) for name in names}


def _scale_numbers(effects: Effects, scale: Scale) -> dict[str, object]:
    """All but the frame with a row for each person, and the points that describe only a few."""
    numbers = _fields(effects.on(scale), *(name for name in Estimates.__annotations__ if name != "individual"))
    return numbers | {
        "curves": privacy.shown_curves(effects, scale),
        "surfaces": privacy.shown_surfaces(effects, scale),
    }


def _fit_numbers(effects: Effects) -> dict[str, object]:
    latent = _scale_numbers(effects, "latent") if effects.latent else None
    return {
        **_fields(effects, "n_persons", "converged", "on_treated"),
        **_scale_numbers(effects, "outcome"),
        "latent": latent,
    }


def _split_numbers(study: SplitSample) -> dict[str, object]:
    return {
        **_fields(study, "conclusion", "chosen", "confirmed", "tests", "overall", "detectable", "ceilings"),
        **_fields(study, "ends", "losses"),
        **_fields(study, "average", "on_treated", "quantiles", "quantile_gap", "splits", "by_split"),
        "composition": study.composition.rename(columns=str),
        "differences_by_half": study.differences,
        "explore": _fit_numbers(study.explore),
        "confirm": _fit_numbers(study.confirm),
    }
