"""The table of scales by groupings, which every study with a screen has."""

from collections.abc import Mapping
from dataclasses import replace

import dif
from dif.screening.grouping import read_grouping
from dif.screening.marginal.answers import Tallies
from rasch.checks.classical import plain_moments
from rasch.cml.sample import read_sample
from rasch.common.sampling import SamplingColumns
from raschdif.document import Finding, Section
from raschdif.exhibits.dif.screening.shown import ShownScreen
from raschdif.exhibits.questionnaire.summary import SummarisedScreen, summary_section
from raschdif.study.protocol import Context, Outcome


def with_summary(
    sections: list[Section], outcomes: Mapping[str, Outcome], contexts: Mapping[str, Context]
) -> list[Section]:
    """Where several scales were screened, the summary opens the sections in place of their own means.

    It has the screens' own persons and groups, so it can single out nobody whom they would not.
    """
    screens: dict[str, list[SummarisedScreen]] = {}
    for key, outcome in outcomes.items():
        for name, result in outcome.results.items():
            if isinstance(result, dif.Screen):  # two sections have one key if they screen by the same groups
                screens.setdefault(outcome.sections[0].key, []).append(_summarised(result, name, contexts[key]))
    sections = [_with_lengths(section, screens.get(section.key, [])) for section in sections]
    if len({one.shown.subject for section in screens.values() for one in section}) < 2:
        return [*sections, summary_section(screens, opens=False)] if screens else sections
    whole = {key for key, section in screens.items() if all(one.is_whole for one in section)}
    return [summary_section(screens, opens=True), *(_shortened(one) if one.key in whole else one for one in sections)]


def _with_lengths(section: Section, screens: list[SummarisedScreen]) -> Section:
    """Without this, a verdict against plain scores would be put down to DIF."""
    text = "Some group was asked fewer items, which alone lowers its plain scores."
    uneven = (one.shown for one in screens if one.lengths_differ and one.shown.subject in section.results)
    found = [Finding(shown.subject, "comparison", text, by=shown.by) for shown in uneven]
    return replace(section, findings=[*section.findings, *found])


def _shortened(section: Section) -> Section:
    """Only the tables of items, which are named "screen" and not "screen-means" or the like, stay in the main text."""
    tables = [replace(table, detail=table.detail or table.name.startswith("screen-")) for table in section.tables]
    return replace(section, tables=tables)


def _summarised(screen: dif.Screen, name: str, context: Context) -> SummarisedScreen:
    sample = context.samples[name]
    options = dict(sample.options)
    model, scale, missing = (options.pop(key) for key in ("model", "scale", "missing"))
    offered = read_sample(sample.data, sample.items, model, scale, missing, SamplingColumns(**options))
    grouping = read_grouping(sample.data, offered, screen.by, None, missing)
    plain = plain_moments(grouping.sample, grouping.group).set_axis(grouping.sizes.index)
    lengths_differ = len(set(Tallies.of(grouping).lengths)) > 1
    return SummarisedScreen(ShownScreen(screen, name, context.labels), plain, lengths_differ)
