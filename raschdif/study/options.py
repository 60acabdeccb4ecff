"""The section on multiple-choice options, which every study with a `key` has."""

from collections.abc import Mapping, Sequence

from rasch.common.sampling import DesignKeywords, SamplingColumns
from rasch.distractors import OptionAnalysis, analyse_options
from raschdif import exhibits, privacy
from raschdif.document import Section
from raschdif.study.analyses.screen import ScreenSettings
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.shareable import Words
from raschdif.study.protocol import Context, ScaleAnalysis, Selection, blamed_on


def option_sections(prepared: Prepared, contexts: Mapping[str, Context], words: Words) -> list[Section]:
    """It takes the samples and groups of the study's analyses, so it can single out nobody whom they would not."""
    study = prepared.study
    results: dict[str, dict[tuple[str, ...], OptionAnalysis]] = {}
    set_aside = {}
    for key, analysis in study.analyses.items():
        samples = study.samples_of(analysis) if isinstance(analysis, ScaleAnalysis) else {}
        by = tuple(prepared.uses[key].groups)
        reference = analysis.reference if isinstance(analysis, ScreenSettings) else None
        if reference is None and len(by) == 1:
            reference = prepared.references.get(by[0])
        for name, sample in samples.items():
            scale = prepared.checked[str(sample.scale)]
            if scale.choices and by not in results.setdefault(name, {}):
                set_aside[name] = {item: words.shown(option) for item, option in scale.set_aside.items()}
                with blamed_on(f"The options of {name}"):
                    selection = contexts[key].samples[name]
                    results[name][by] = _analysed(prepared, str(sample.scale), selection, by, reference, words)
    if not results:
        return []
    with privacy.at_least(study.data.smallest_group):
        by_sample = {name: list(by_grouping.values()) for name, by_grouping in results.items()}
        return [exhibits.options_section(by_sample, set_aside=set_aside, labels=study.labels)]


def _analysed(
    prepared: Prepared, scale: str, sample: Selection, by: Sequence[str], reference: object, words: Words
) -> OptionAnalysis:
    rows, choices = sample.data.index.to_numpy(), prepared.checked[scale].choices
    items = {name: item.select(rows).tidied(words.is_private) for name, item in choices.items()}
    others = [item.in_steps()[rows] for name, item in prepared.items[scale].items() if name not in choices]
    design = {name: value for name, value in sample.options.items() if name in DesignKeywords.__optional_keys__}
    vouched = prepared.study.data.as_coded
    return analyse_options(sample.data, items, others, vouched, by, reference, SamplingColumns(**design))
