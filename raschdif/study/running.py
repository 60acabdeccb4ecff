"""`run`: from a study file to its appendix."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from threadpoolctl import threadpool_limits

from rasch.common.errors import DataError
from rasch.common.replications import Progress
from raschdif import privacy
from raschdif.document import Appendix, Section, Table
from raschdif.document.formats import image_kinds, text
from raschdif.document.naming import numbered
from raschdif.document.outline import Bullets, Paragraph, first_page, outline
from raschdif.study.calibrations import calibration_files
from raschdif.study.data.accounts import data_section
from raschdif.study.data.flow import Flow
from raschdif.study.data.preparing import Prepared, prepare
from raschdif.study.data.selecting import selections, study_rows
from raschdif.study.data.shareable import Words
from raschdif.study.data.small_groups import persons_in, smallest_for
from raschdif.study.findings import with_study_in_view
from raschdif.study.loading import load
from raschdif.study.options import option_sections
from raschdif.study.output.drawing import draw, drawing_processes
from raschdif.study.output.omissions import with_omissions
from raschdif.study.output.outputs import last_run, publish
from raschdif.study.output.persons import person_files
from raschdif.study.protocol import Analysis, Context, Outcome, Selection, blamed_on
from raschdif.study.schema import Study
from raschdif.study.summary import with_summary
from raschdif.terminal import for_stdout

_FEW_ANSWERS = 200_000
"""A study of up to this many is analysed in a few seconds, most of them outside BLAS."""


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A study that has been run. It prints as on the command line: the main tables, and then the findings.

    Attributes
    ----------
    appendix
        Its tables and figures are numbered as in the files.
    folder
        Where the files are.
    notes
        What to check, and sentences on the files, such as one that had been edited and was kept.
    """

    appendix: Appendix
    folder: Path
    notes: tuple[str, ...]

    @property
    def findings(self) -> str:
        """The first page of the documents, as text."""
        return findings(self.appendix)

    @property
    def ending(self) -> str:
        """What the command line prints last: the findings, the notes, and where the files are."""
        return "\n\n".join(filter(None, [self.findings, closing(self)]))

    def __repr__(self) -> str:
        return for_stdout(f"{main_tables(self.appendix)}\n\n{self.ending}")


def main_tables(appendix: Appendix) -> str:
    """The title, the main tables and the notes, as text."""
    parts = outline(appendix)
    opening = [block for block in parts.opening if isinstance(block, Paragraph)]
    results = [block for block in parts.main if isinstance(block, Table | Bullets)]
    results += [block for block in parts.detail if isinstance(block, Bullets)]
    return f"{appendix.title}\n\n{text.in_sequence([*opening, *results])}"


def findings(appendix: Appendix) -> str:
    return text.in_sequence(first_page(appendix))


def closing(done: Run) -> str:
    return "\n\n".join([*done.notes, f"The results are in {done.folder}"])


def run(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], Progress | None] = lambda description: None,
    analysed: Callable[[Appendix], object] = lambda appendix: None,
) -> Run:
    """Run every analysis in a study file, and write its tables, figures and results.json.

    `out` replaces the study's own output folder. `progress=raschdif.progress_bar` shows a bar for each long step.
    `analysed` is called with the appendix as soon as its numbers are known, before any figure or file is made.
    """
    path = Path(study).expanduser()
    settings = load(path)
    folder = _own_folder(path, settings) if out is None else Path(out).expanduser()
    last_run(folder)  # a folder that cannot be used is refused before the work, not after it
    output = settings.output
    with drawing_processes(settings.workers if output.figures else 1) as processes:
        found = _analyse(settings, path, progress)
        analysed(appendix := found.appendix)
        if output.figures:
            draw(appendix.figures, image_kinds(output.formats, output.figures), processes, progress("Figures"))
    notes = publish(
        appendix,
        folder,
        settings=found.settings,
        formats=output.formats,
        figures=output.figures,
        tables=output.tables,
        study=path,
        inputs=found.inputs,
        libraries=[name for analysis in settings.analyses.values() for name in analysis.libraries],
        attachments=found.attachments,
    )
    return Run(appendix, folder, (*found.advice, *notes))


@dataclass(frozen=True, eq=False)
class _Analysed:
    appendix: Appendix
    settings: Mapping[str, object]
    """As they may be shared."""
    inputs: Mapping[str, Path]
    attachments: Mapping[str, bytes]
    advice: Sequence[str]


def _analyse(settings: Study, path: Path, progress: Callable[[str], Progress | None]) -> _Analysed:
    inputs = {"data": path.parent / settings.data.file}
    prepared = prepare(settings, inputs["data"])
    shared, words = study_rows(prepared), Words(prepared)
    outcomes: dict[str, Outcome] = {}
    contexts: dict[str, Context] = {}
    flows: dict[tuple[str, str], Flow] = {}
    for key, analysis in settings.analyses.items():
        chosen = selections(prepared, key, shared)
        samples = {name: selection for name, (selection, _) in chosen.items()}
        contexts[key] = _context(key, samples, prepared, path.parent, progress, outcomes)
        flows |= {(analysis.name(contexts[key]), name): flow for name, (_, flow) in chosen.items()}
        inputs |= {
            f"{key}.{name}": path.parent / file for name, file in (analysis.files() | analysis.documents()).items()
        }
    for key, analysis in settings.analyses.items():
        with privacy.at_least(contexts[key].smallest_group):
            analysis.preflight(contexts[key])
    with _blas_threads(prepared):
        for key, analysis in settings.analyses.items():
            outcomes[key] = _under_the_rule(analysis, contexts[key], settings)

    account = data_section(prepared, flows, shared, words)
    sections = [account, *(section for one in outcomes.values() for section in one.sections)]
    sections = with_summary([*sections, *option_sections(prepared, contexts, words)], outcomes, contexts)
    sections = with_study_in_view(sections, outcomes, contexts)
    sections = with_omissions(sections, [name for _, name in flows if name])
    sections = [_with_data_note(words.in_notes(section), settings.data_note) for section in sections]
    persons = [(table, contexts[key].samples[table.sample]) for key, one in outcomes.items() for table in one.persons]
    appendix = numbered(Appendix(settings.title, _tables_in_place(sections), settings.about, settings.data_note))
    calibrations = calibration_files(outcomes, prepared, words)
    attachments = person_files(persons, settings.data.id, settings.waves) | calibrations
    return _Analysed(appendix, words.settings(), inputs, attachments, prepared.advice)


def _blas_threads(prepared: Prepared) -> AbstractContextManager[object]:
    """One for a small study. More would only spin, and wait for the cores on which the drawing processes start."""
    if not 0 < len(prepared.data) * sum(map(len, prepared.items.values())) <= _FEW_ANSWERS:
        return nullcontext()
    import scipy.linalg  # noqa: F401  # which has a BLAS of its own, and only a loaded one can be limited

    return cast(AbstractContextManager[object], threadpool_limits(1, "blas"))


def _under_the_rule(analysis: Analysis, context: Context, study: Study) -> Outcome:
    """Run with the study's smallest group in force, as it also is whenever one of the figures is drawn."""
    persons, rows_are_persons = context.smallest_group, study.design.person is False

    def in_force(function: Callable[[Any], Any], argument: object) -> Any:
        with privacy.at_least(persons, rows_are_persons=rows_are_persons):
            return function(argument)

    outcome: Outcome = in_force(analysis.run, context)
    sections = [
        replace(section, figures=[replace(figure, draw=partial(in_force, figure.draw)) for figure in section.figures])
        for section in outcome.sections
    ]
    return replace(outcome, sections=sections)


def _own_folder(path: Path, study: Study) -> Path:
    """Study files are passed around, so one may write only below its own folder, and not over another's results."""
    folder = path.parent / (study.output.folder or f"{path.stem}-results")
    home, target = Path(os.path.realpath(path.parent)), Path(os.path.realpath(folder))
    if not target.is_relative_to(home) or any(part.startswith(".") for part in target.relative_to(home).parts):
        raise DataError(
            f"output.folder: {study.output.folder or folder.name!r} is hidden, or outside the study file's folder. "
            "Name a folder inside it, or give another with --out."
        )
    other = last_run(folder).get("study")
    # Windows and macOS take one file's name in any letter case.
    if other and not (os.path.isfile(earlier := path.parent / str(other)) and earlier.samefile(path)):  # noqa: PTH113
        raise DataError(
            f"{str(folder)!r} holds the results of {other}. Give {path.name} its own output.folder or, to replace "
            "them, name that folder with --out."
        )
    return folder


def _context(
    key: str,
    samples: Mapping[str, Selection],
    prepared: Prepared,
    home: Path,
    progress: Callable[[str], Progress | None],
    outcomes: Mapping[str, Outcome],
) -> Context:
    study, analysis = prepared.study, prepared.study.analyses[key]
    with blamed_on(f"[{key}]"):
        files = {name: analysis.read_file(home / file) for name, file in analysis.files().items()}
    return Context(
        key=key,
        samples=samples,
        labels=study.labels,
        references={
            name: level for name, level in prepared.references.items() if name in prepared.uses[key].covariates
        },
        files=files,
        documents={name: home / file for name, file in analysis.documents().items()},
        seed=study.seed,
        workers=study.workers,
        smallest_group=smallest_for(prepared, key),
        persons=persons_in(prepared),
        progress=progress,
        analyses=study.analyses,
        outcomes=outcomes,
    )


def _tables_in_place(sections: list[Section]) -> list[Section]:
    """A study that numbers tables itself keeps them all in their order, and so under the same numbers."""
    if not any(table.number for section in sections for table in section.tables):
        return sections
    return [replace(one, tables=[replace(table, detail=False) for table in one.tables]) for one in sections]


def _with_data_note(section: Section, note: str) -> Section:
    if not note:
        return section
    tables = [replace(table, notes=[*table.notes, note]) for table in section.tables]
    figures = [replace(figure, notes=[*figure.notes, note]) for figure in section.figures]
    return replace(section, tables=tables, figures=figures)
