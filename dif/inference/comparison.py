"""Compare DIF models of the same answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np
import pandas as pd

from dif.design.sample import ModelSample
from dif.design.settings import Settings
from dif.fitting.results import Fit
from dif.fitting.solution import solve
from dif.inference.likelihood_ratio import between, require_likelihood
from dif.inference.nesting import is_nested, same_family
from dif.problem import pose
from dif.simulation import Generator, generator_of
from rasch.common.columns import is_list
from rasch.common.errors import DataError, counted, require_option, suggestion
from rasch.common.notes import Note, listed
from rasch.common.replications import Progress, progress_of_part, replicate, require_replications
from rasch.common.results import Result
from rasch.common.significance import TestResult

_MORE_THAN_DIF = "The models differ in the trait or in the slopes too, so this is not a test of DIF alone."
_UNEVEN = "Only some models allow items to vary between clusters, so AIC and BIC count plain parameters for all."
CLUSTERED_CRITERIA = "AIC and BIC allow for the clusters: they charge for each parameter at the mean design effect."
CLUSTERED_BOOTSTRAP = "Unlike the Rao-Scott test, the bootstrap takes each item to work alike in all clusters."


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Several models of the same answers, and the tests between them.

    Attributes
    ----------
    models
        By model: deviance, n_parameters, effective_parameters, aic, bic.
    tests
        One row per pair: model, against, chi_square, df, p_value, reference, note; and bootstrap_p if asked for.
    preferred
        The model that "AIC" and "BIC" each prefer.
    base, bootstrap
        As given to `dif.compare`.
    bic, bic_n
        What BIC counts, "answers" or "persons", and their number.
    weighted
        Whether the tests come from a sample design.
    cluster_robust
        Whether every model is `cluster_robust`, so that AIC and BIC too allow items to vary between clusters.
    penalised
        Whether any deviance includes a penalty for shrunk parameters.
    notes
        Why a test is missing, or what it was corrected for.
    """

    models: pd.DataFrame
    tests: pd.DataFrame
    preferred: dict[str, str]
    base: str
    bic: str
    bic_n: int
    bootstrap: int
    weighted: bool
    cluster_robust: bool
    penalised: bool
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Model comparison: AIC prefers {self.preferred['AIC']}, and BIC prefers {self.preferred['BIC']}"
        models = (
            self.models if self.weighted or self.cluster_robust else self.models.drop(columns="effective_parameters")
        )
        return headline, [models, self.tests.drop(columns="note")] if len(self.tests) else [models]


def compare(
    models: Mapping[str, Fit],
    *,
    base: str | None = None,
    pairs: Sequence[Sequence[str]] = (),
    joint: bool = False,
    bic: str = "answers",
    bootstrap: int = 0,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Test each of the `models` against the `base` (by default the first), and each of the named `pairs`.

    Two models that differ both in DIF and in anything else are refused, unless `joint` says that this is meant.
    `bic` says what BIC's n counts: "answers", like lme4, or "persons", like mirt and TAM. `bootstrap` is a number of
    replications for a parametric-bootstrap p-value beside the chi-square's; it takes `seed`, `workers` and `progress`.
    """
    require_option("bic", bic, ("answers", "persons"))
    require_replications(bootstrap, "bootstrap", least=0)
    _require_comparable(models)
    base = next(iter(models)) if base is None else base
    tested = _pairs(models, base, pairs)
    first = models[base]
    if bootstrap and first.weighted:
        raise DataError("A parametric bootstrap cannot reproduce a sample design. Use the Rao-Scott p-value instead.")

    rows = []
    notes: list[str] = []
    for number, (one, other) in enumerate(tested):
        small, large = sorted((models[one], models[other]), key=lambda fit: fit.n_parameters)
        name = f"{one} against {other}"
        if is_nested(small._solution, large._solution):
            test = between(name, small._solution, large._solution)
            if test.df and _tests_more_than_dif(small, large):
                if not joint:
                    _refuse_more_than_dif(name)
                test = replace(test, note=listed(filter(None, [test.note, _MORE_THAN_DIF]), " "))
        else:
            alike = same_family(small._solution.problem, large._solution.problem)
            reason = (
                "neither model is nested in the other" if alike else "their kinds of item, guessing or factors differ"
            )
            test = TestResult.not_testable(name, f"{reason}, so go by AIC and BIC")
        row = {"model": one, "against": other, "chi_square": test.statistic, "df": test.df, "p_value": test.p_value}
        if bootstrap:
            part = progress_of_part(progress, number, len(tested))
            row["bootstrap_p"], test = _bootstrap(small, large, test, bootstrap, seed, workers, part)
        rows.append(row | {"reference": test.reference, "note": test.note})
        if test.note:
            notes.append(Note(f"{name}. ", test.note))

    n = first.n_answers if bic == "answers" else first.n_persons
    columns = ["deviance", "n_parameters", "effective_parameters"]
    table = pd.DataFrame(
        {column: [getattr(fit, column) for fit in models.values()] for column in columns},
        pd.Index(list(models), name="model"),
    )
    robust = [fit.cluster_robust for fit in models.values()]
    if any(robust) and not all(robust):
        table["effective_parameters"] = table.n_parameters.astype(float)
        notes.append(_UNEVEN)
    table["aic"] = table.deviance + 2 * table.effective_parameters
    table["bic"] = table.deviance + math.log(n) * table.effective_parameters
    notes += [f"{name} did not converge." for name, fit in models.items() if not fit.converged]
    if first.weighted:
        notes.append("AIC and BIC are design-based: they charge for each parameter at the model's mean design effect.")
    if all(robust):
        notes.append(CLUSTERED_CRITERIA)
    if bootstrap and any(robust):
        notes.append(CLUSTERED_BOOTSTRAP)
    empty = pd.DataFrame(columns=["model", "against", "chi_square", "df", "p_value", "reference", "note"])
    preferred = {"AIC": str(table.aic.idxmin()), "BIC": str(table.bic.idxmin())}
    tests = pd.DataFrame(rows) if rows else empty
    settings = [fit._solution.problem.settings for fit in models.values()]
    penalised = any(one.is_penalised or one.guessing == "auto" for one in settings)
    return Comparison(
        table, tests, preferred, base, bic, n, bootstrap, first.weighted, all(robust), penalised, tuple(notes)
    )


def _tests_more_than_dif(small: Fit, large: Fit) -> bool:
    def counts(fit: Fit) -> tuple[int, int]:
        problem = fit._solution.problem
        n_dif = len(problem.design.parameters_of("dif", "slope_dif"))
        return n_dif, problem.n_parameters - n_dif - len(problem.design.parameters_of("item"))

    return all(more > fewer for fewer, more in zip(counts(small), counts(large), strict=True))


def _refuse_more_than_dif(name: str) -> NoReturn:
    raise DataError(
        f"{name} is not a test of DIF: the models also differ in the trait's terms, variances or clusters, or in the "
        "slopes, so a mere gap between the groups would pass for DIF. Give both the same `trait` and options; a model "
        "that states none takes the terms of its `dif`. To test everything at once, set `joint` to true."
    )


def _pairs(models: Mapping[str, Fit], base: str, pairs: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    if not is_list(pairs) or not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        raise DataError('pairs is a list of pairs of names, such as [("M2", "M4")].')
    for name in (base, *(name for pair in pairs for name in pair)):
        if name not in models:
            raise DataError(f"There is no model {name!r} to compare. {suggestion(name, models)}")
    return list(dict.fromkeys([(name, base) for name in models if name != base] + [(a, b) for a, b in pairs]))


def _require_comparable(models: Mapping[str, Fit]) -> None:
    if not isinstance(models, Mapping) or not models or not all(isinstance(fit, Fit) for fit in models.values()):
        raise DataError('Give the fitted models by name, such as {"M1": m1, "M2": m2}.')
    for name, fit in models.items():
        require_likelihood(fit._solution, name)
    (first_name, first), *others = models.items()
    for name, fit in others:
        both = f"{first_name} and {name} cannot be compared"
        if fit.method != first.method:
            raise DataError(f"{both}: one method is {first.method!r} and the other {fit.method!r}. Use one for both.")
        if set(fit.items) != set(first.items):
            raise DataError(f"{both}: they are models of different items. Give both the same items.")
        one, other = first._solution.problem.sample, fit._solution.problem.sample
        if not _same_answers(one, other):
            raise DataError(
                f"{both}: they use different rows ({counted(first.n_persons, 'person')} and {fit.n_persons:,}). "
                "Fit both to the same rows in the same order, first dropping those that lack a covariate of either."
            )
        if not _same_design(one, other):
            raise DataError(
                f"{both}: their weights or sample designs differ. Give both the same; with weights, also the same "
                "`cluster`, and test that with `dif.cluster_test`."
            )


def _same_answers(one: ModelSample, other: ModelSample) -> bool:
    position = {item: number for number, item in enumerate(other.answers.items)}
    return all(
        codes == other.answers.codes[position[item]] and np.array_equal(scores, other.answers.scores[:, position[item]])
        for item, codes, scores in zip(one.answers.items, one.answers.codes, one.answers.scores.T, strict=True)
    )


def _same_design(one: ModelSample, other: ModelSample) -> bool:
    same_units = one.sampling.same_units(other.sampling)
    return same_units and np.allclose(one.overall_weights, other.overall_weights, rtol=1e-9, atol=0)


def _bootstrap(
    small: Fit,
    large: Fit,
    test: TestResult,
    replications: int,
    seed: int,
    workers: int | None,
    progress: Progress | None,
) -> tuple[float, TestResult]:
    """How often answers drawn from the smaller model give a statistic as large as the observed one."""
    if math.isnan(test.p_value):
        return math.nan, test
    generator = generator_of(small, also=large)
    one, other = (generator.settings_for(fit._solution.problem) for fit in (small, large))
    task = partial(_null_statistic, generator, one, other)
    statistics = np.array(list(replicate(task, replications, seed=seed, workers=workers, progress=progress)))
    fitted = statistics[~np.isnan(statistics)]
    if len(fitted) < replications:
        note = f"{test.note} The bootstrap leaves out {counted(replications - len(fitted), 'replication')} with no fit."
        test = replace(test, note=note.strip())
    p_value = (1 + (fitted >= test.statistic - 1e-3).sum()) / (1 + len(fitted)) if len(fitted) else math.nan
    return float(p_value), test


def _null_statistic(generator: Generator, small: Settings, large: Settings, rng: np.random.Generator) -> float:
    data = generator.draw(rng)
    try:
        one, other = (solve(pose(data, settings)) for settings in (small, large))
    except DataError:
        return math.nan
    return one.estimate.deviance - other.estimate.deviance if one.converged and other.converged else math.nan
