"""Results as sections of an appendix."""

from dataclasses import asdict

import pandas as pd

from rasch.common.results import Result
from raschdif.document import Section, Text
from raschdif.endorsement.data.boundaries import GeoJSON
from raschdif.endorsement.inference.correlations import Correlations
from raschdif.endorsement.inference.predictive import PredictiveCheck
from raschdif.endorsement.inference.profiles import ProfileSupport
from raschdif.endorsement.inference.respondents import RespondentSupport
from raschdif.endorsement.inference.roc import RocComparison
from raschdif.endorsement.inference.supporters import Supporters
from raschdif.endorsement.posterior import Posterior

# These register their tables and plots when they are imported.
from raschdif.endorsement.report import comparison_plots, plots, simulation_plots, tabulations  # noqa: F401
from raschdif.endorsement.report.findings import findings
from raschdif.endorsement.report.methods import BASELINE_METHODS, PAPER, model_methods
from raschdif.endorsement.report.withholding import shareable, withheld_notes
from raschdif.endorsement.report.wording import TITLE
from raschdif.endorsement.simulation import SimulationStudy
from raschdif.endorsement.standard import Baselines
from raschdif.exhibits import figures, tables
from raschdif.exhibits.kit.notes import reworded
from raschdif.exhibits.kit.wording import Labels

_FACTS = ("n_persons", "n_answers", "n_clusters", "n_chains", "n_draws", "r_hat", "ess", "divergences", "interval")


def section(
    posterior: Posterior,
    *,
    supporters: Supporters | None = None,
    profiles: ProfileSupport | None = None,
    respondents: RespondentSupport | None = None,
    baselines: Baselines | None = None,
    correlations: Correlations | None = None,
    check: PredictiveCheck | None = None,
    roc: RocComparison | None = None,
    geojson: GeoJSON | None = None,
    name_property: str | None = None,
    labels: Labels = None,
) -> Section:
    """The findings, tables, plots, notes and methods paragraph of an endorsement experiment.

    It holds nothing about one respondent, and no unit, region, endorser or level of a covariate with fewer than five.

    Parameters
    ----------
    supporters, profiles, respondents, baselines, correlations, check, roc
        Further results to include: those of `supporters`, `support_at`, `respondent_support`, `baselines`, `correlate`,
        `predictive_check` and `roc`.
    geojson, name_property
        The units' outlines for a map, as a path or a mapping, and the property that holds their names.
    labels
        The names to show for actors, policies, units, regions and covariates.
    """
    given = {
        "supporters": supporters,
        "profiles": profiles,
        "correlations": correlations,
        "respondents": respondents,
        "baselines": baselines,
        "check": check,
        "roc": roc,
    }
    others = {name: result for name, result in given.items() if result is not None}
    everything: list[Result] = [posterior, *others.values()]
    drawn = [*figures(posterior, labels=labels, geojson=geojson, name_property=name_property)]
    for result in (correlations, check, roc):
        if result is not None:
            drawn += figures(result, labels=labels)
    notes = [reworded(note, labels) for result in everything for note in result.notes]
    notes += [*withheld_notes(posterior.support), *withheld_notes(posterior.effects)]
    facts = {name: getattr(posterior, name) for name in _FACTS} | {"population": posterior.population.name}
    return Section(
        TITLE,
        [table for result in everything for table in tables(result, labels=labels)],
        drawn,
        list(dict.fromkeys(notes)),
        [*model_methods(posterior, labels), *([BASELINE_METHODS] if baselines else [])],
        facts | _frames(posterior) | {name: _frames(result) for name, result in others.items()},
        findings=list(findings(posterior, correlations, check, labels)),
    )


def simulation_section(study: SimulationStudy) -> Section:
    methods: list[Text] = [
        "Surveys were simulated from the endorsement model of " + PAPER + ", and each was fitted with that model.",
        "True support was held fixed; respondents, endorsers, slopes and cut points were drawn afresh for each survey.",
    ]
    results = {"summary": study.summary, "parameters": study.parameters}
    designs = {"designs": [asdict(design) for design in study.designs]}
    exhibits = list(tables(study)), list(figures(study))
    return Section("Simulation study", *exhibits, study.notes, methods, results | designs)


def _frames(result: Result) -> dict[str, object]:
    """Those that may be shared. A frame named `persons` has a row for each respondent."""
    frames = {name: value for name, value in vars(result).items() if isinstance(value, pd.DataFrame)}
    return {name: shareable(frame) for name, frame in frames.items() if name != "persons"}
