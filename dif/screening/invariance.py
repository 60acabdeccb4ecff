"""`dif.invariance`: the configural, metric, scalar and partial models of multiple-group factor analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dif.design.families import Chances
from dif.design.settings import Settings
from dif.fitting.results import Fit
from dif.fitting.solution import Solution, solve
from dif.fitting.summary import summarise
from dif.inference.likelihood_ratio import between
from dif.problem import MAX_DENSE, Problem, pose
from dif.screening.linking.verdict import ADJUST, COMPARABLE, UNDECIDED
from dif.screening.marginal.answers import skipped_answers
from dif.screening.procedure import screen
from dif.screening.result import Screen
from rasch.cml.sufficient import category_totals
from rasch.common.answers import Scale
from rasch.common.arrays import Floats, members
from rasch.common.bounds import require_within
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted, listing, require_option
from rasch.common.results import Result
from rasch.common.sampling import DesignKeywords, takes_design
from rasch.common.significance import TestResult

_INDICES = {"statistic": "c2", "df": "c2_df", "p_value": "c2_p_value"} | {
    name: name for name in ("rmsea", "rmsea_lower", "rmsea_upper", "srmsr", "cfi", "tli")
}
_CHANGES = ["cfi", "rmsea", "srmsr"]
# By whether the test rejects, and the screen's verdict.
_BEARING = {
    (True, COMPARABLE): "yet the screen's verdict is {}: the test finds differences of any size, and these are "
    "unlikely to move a gap by more than {:g} SD",
    (True, ADJUST): "and the screen's verdict is {}: plain scores are probably off by more than {:g} SD too",
    (True, UNDECIDED): "but the screen's verdict is {}: that does not settle whether a gap moves by more than {:g} SD",
    (False, COMPARABLE): "and the screen's verdict is {}: plain scores are probably within {:g} SD of each gap too",
    (False, ADJUST): "yet the screen's verdict is {}: the test spreads its power over all the items' parameters, and "
    "can miss what moves a gap by more than {:g} SD",
    (False, UNDECIDED): "but the screen's verdict is {}: a test that finds nothing does not show that plain scores are "
    "within {:g} SD of each gap",
}


@dataclass(frozen=True, eq=False, repr=False)
class Invariance(Result):
    """Models that hold more and more of the items' parameters equal between groups.

    Attributes
    ----------
    table
        By model: "configural" (nothing equal), "metric" (the slopes), "scalar" (the steps too) and, if any item is
        `freed`, "partial". Its deviance, n_parameters, aic and bic, and its `Fit.indices`: c2, c2_df, c2_p_value,
        rmsea, rmsea_lower, rmsea_upper, srmsr, cfi and tli. Then the model that it is tested `against`, the likelihood
        ratio's chi_square, df and p_value, and its indices less that model's: delta_cfi, delta_rmsea and delta_srmsr.
    test
        Of exact invariance: the scalar model against the configural.
    reading
        One sentence on how that test bears on the screen's verdict.
    freed, freed_slopes
        The items whose steps the partial model lets differ, and those of them whose slopes differ too.
    fits, screen
        Each model's `Fit`, by name, and the screen of the same groups. In the configural and the metric model one item
        fixes the groups' origins, so their gaps mean nothing.
    notes
        Why a number is missing, or what it was corrected for.
    """

    table: pd.DataFrame
    test: TestResult
    reading: str
    freed: tuple[str, ...]
    freed_slopes: tuple[str, ...]
    fits: dict[str, Fit]
    screen: Screen
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Invariance by {self.screen.group} ({counted(self.screen.n_persons, 'person')})\n{self.reading}"
        fit = self.table[["deviance", "n_parameters", "c2", "c2_df", *_CHANGES]]
        return headline, [fit, self.table.loc["metric":, "against":]]


@takes_design
def invariance(
    data: pd.DataFrame,
    items: Iterable[str],
    *,
    group: str | Sequence[str],
    screened: Screen | None = None,
    slopes: str = "auto",
    shape: str = "auto",
    model: str = "rasch",
    guessing: Chances = None,
    scale: Scale = None,
    dif_steps: str = "separate",
    missing: str = "keep",
    **design: Unpack[DesignKeywords],
) -> Invariance:
    """Fit and compare the configural, metric and scalar models, and a partial one that frees the items that matter.

    Parameters
    ----------
    data, items, group
        As in `dif.screen`.
    screened
        A screen of the same data, items and groups, such as one with anchors or styles. By default one is run.
    slopes, shape, model, guessing, scale, missing
        As in `dif.fit`, but the slopes cannot be "equal". Guessing is the same in every group.
    dif_steps
        Whether an ordered item that is free has "separate" steps in each group, or shifts them "together", as a rating
        scale's always do.
    counts, weights, strata, psu, blank_psu, person, replicates, replicate_method, fay
        The sampling design, as in `rasch.fit`.
    """
    require_option("slopes", slopes, ("auto", "free"))
    items, by = as_names(items), as_names(group)
    options: dict[str, Any] = {"model": model, "guessing": guessing, "scale": scale, "missing": missing, **design}
    settings = Settings.of(items, slopes=slopes, shape=shape, dif_steps=dif_steps, variance_by=by, **options)
    settings = replace(settings, categorical=by, dif_steps="together" if model == "rating_scale" else dif_steps)
    found = screen(data, items, group=by, slopes=slopes, **options) if screened is None else screened
    if not isinstance(found, Screen) or (set(found.items.index), list(found.by)) != (set(items), by) or found.given:
        raise DataError("screened must be the result of `dif.screen` for the same items and groups, without `given`.")
    terms = found.terms()
    scalar = pose(data, replace(settings, trait=terms["trait"], reference=terms["reference"]))
    if (n_persons := scalar.sample.sampling.n_persons) != found.n_persons:
        raise DataError(f"The screen has {found.n_persons:,} persons, and these data have {n_persons:,}. Use the same.")
    kept = found._basis.data
    if set(kept) != {*items, *by, *settings.sampling.names} or not kept.equals(data[kept.columns]):
        raise DataError("The screen has other data or another sampling design. Use the same for both.")

    freed = tuple(terms["dif"])
    problems = _problems(scalar, found.items, freed)
    freed_slopes = tuple(problems["partial"].settings.slope_dif or ()) if freed else ()
    solutions = _solved(problems)
    fits = {name: summarise(solution, bounds=False) for name, solution in solutions.items()}
    against = {"metric": "configural", "scalar": "metric"}
    against |= {"partial": "configural" if freed_slopes else "metric"} if freed else {}
    tests = {name: between(name, solutions[name], solutions[other]) for name, other in against.items()}
    test = between("Exact invariance", solutions["scalar"], solutions["configural"])
    notes = [*scalar.sample.notes, _partial_note(freed, freed_slopes)]
    notes += [f"The {name} model's test. {one.note}" for name, one in tests.items() if one.note]
    table = _table(fits, against, tests, notes)
    return Invariance(table, test, _reading(test, found), freed, freed_slopes, fits, found, tuple(notes))


def _problems(scalar: Problem, screened: pd.DataFrame, freed: Sequence[str]) -> dict[str, Problem]:
    """From the largest model down. One step and the slope of a marker item fix each group's origin and unit."""
    settings, formula = scalar.settings, scalar.formulas.trait_text
    group, names = scalar.profiles.groups(as_names(settings.variance_by))
    size = len(names) * (int(scalar.sample.top_scores.sum()) + len(settings.items))
    require_within(size, MAX_DENSE, "steps and slopes in all the groups", "Compare fewer groups at a time.")
    scores, width = scalar.sample.answers.scores, len(scalar.sample.answer_counts)
    rows = members(group[scalar.profiles.of_row], len(names))
    counts = np.array([category_totals(scores[some], width, scalar.sample.counts[some]) for some in rows])
    if settings.model == "graded" and settings.dif_steps == "separate":
        _refuse_unused_answers(scalar, counts, names)

    # The marker is the step that says most about the trait in the group where it says least.
    slopes = screened["slope"][list(settings.items)].fillna(1.0)
    steepness = slopes.mask(slopes.index.isin(freed), 0).to_numpy()
    information = np.minimum(counts[..., 1:], counts[..., :-1]).min(axis=0) * steepness[:, None] ** 2
    if not information.any():
        raise DataError("No item has two neighbouring answers in every group, so nothing fixes the groups' origins.")
    position, step = np.unravel_index(information.argmax(), information.shape)
    marker, unheld = settings.items[position], scalar.changed(dif=formula).design.coefficients
    held = [
        entry.name
        for entry in unheld
        if (entry.kind, entry.item) == ("dif", marker)
        and (settings.dif_steps == "together" or entry.loadings[0].number == step + 1)
    ]
    metric: dict[str, Any] = {"dif": formula, "constraints": {"zero": held}}
    # An item has no slope where everybody gave one answer, and a term for it would add an empty degree of freedom.
    has_slopes = ((counts > 0).sum(axis=2) > 1).sum(axis=0) > 1
    others = {item: formula for item in compress(settings.items, has_slopes) if item != marker}
    problems = {"configural": scalar.changed(**metric, slope_dif=others), "metric": scalar.changed(**metric)}
    freed_slopes = {item: formula for item in freed if item in others and screened.loc[item, "slopes_differ"]}
    partial = scalar.changed(dif=dict.fromkeys(freed, formula), slope_dif=freed_slopes)
    return problems | {"scalar": scalar} | ({"partial": partial} if freed else {})


def _refuse_unused_answers(problem: Problem, counts: Floats, groups: Sequence[str]) -> None:
    """`counts` is (group, item, score)."""
    answers, gaps = problem.sample.answers, np.argwhere(skipped_answers(counts.transpose(2, 0, 1)).transpose(1, 2, 0))
    if unused := listing(f"{answers.codes[j][c]} to {answers.items[j]!r} in {groups[g]!r}" for g, j, c in gaps):
        raise DataError(
            f"Nobody answered {unused}, so the graded model cannot give each group its own thresholds. Combine those "
            'answers with the next, or use dif_steps="together" or model="partial_credit".'
        )


def _solved(problems: Mapping[str, Problem]) -> dict[str, Solution]:
    """Each search starts from the model before it, the smallest first."""
    solutions: dict[str, Solution] = {}
    near = None
    for name in reversed(list(problems)):
        try:
            solutions[name] = near = solve(problems[name], near)
        except DataError as error:
            raise DataError(f"The {name} model cannot be fitted. {error}") from None
    return {name: solutions[name] for name in problems}


def _table(
    fits: Mapping[str, Fit], against: Mapping[str, str], tests: Mapping[str, TestResult], notes: list[str]
) -> pd.DataFrame:
    rows, withheld = {}, dict[str, list[str]]()
    for name, fit in fits.items():
        rows[name] = {column: getattr(fit, column) for column in ("deviance", "n_parameters", "aic", "bic")}
        try:
            rows[name] |= dict(zip(_INDICES.values(), fit.indices()[list(_INDICES)], strict=True))
        except DataError as error:
            rows[name] |= dict.fromkeys(_INDICES.values(), np.nan)
            withheld.setdefault(str(error), []).append(name)
    notes += [f"No fit indices for {listing(names)}. {reason}" for reason, names in withheld.items()]
    for name, other in against.items():
        test = tests[name]
        rows[name] |= {"against": other, "chi_square": test.statistic, "df": test.df, "p_value": test.p_value}
        rows[name] |= {f"delta_{index}": rows[name][index] - rows[other][index] for index in _CHANGES}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"))


def _partial_note(freed: Sequence[str], freed_slopes: Sequence[str]) -> str:
    if not freed:
        return "The screen frees no item, so there is no partial model."
    slopes = f", with the slope of {listing(map(repr, freed_slopes))}" if freed_slopes else ""
    return (
        f"The partial model frees {listing(map(repr, freed))}{slopes}. They were chosen from these answers, which "
        "flatters its fit."
    )


def _reading(test: TestResult, found: Screen) -> str:
    verdict = f"“{found.verdict}”"
    if np.isnan(test.p_value):
        return f"The screen's verdict is {verdict}, and exact invariance is {test.note[0].lower()}{test.note[1:]}"
    rejected = test.p_value <= found.alpha
    p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    bearing = _BEARING[rejected, found.verdict].format(verdict, found.tolerance)
    return (
        f"Exact invariance is {'' if rejected else 'not '}rejected (scalar against configural, {p_value}), {bearing}."
    )
