"""Making a calibration, saving and loading it, and scoring persons with it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

import dif
import rasch
from dif.calibration.scorer import METHODS as DIF_METHODS
from dif.calibration.scorer import DifScorer
from rasch.common.columns import as_names, require_columns
from rasch.common.conversion import Norm
from rasch.common.doubts.declarations import declare, is_as_coded
from rasch.common.errors import DataError, counted, listing, require_items, require_option
from rasch.common.results import Result
from rasch.persons import METHODS as RASCH_METHODS
from rasch.scoring import RaschScorer
from raschdif.calibration import text
from raschdif.calibration.published.answers import asked_items, refuse_shifted
from raschdif.calibration.published.bank import bank_keys
from raschdif.calibration.schema import StoredDif, StoredRasch
from raschdif.calibration.storing import scorer_from, stored
from raschdif.document import Table
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import Labels
from raschdif.exhibits.scoring import Conversion, conversion_table, family_in_words
from raschdif.files.reading import read
from raschdif.files.survey import UnknownColumn
from raschdif.files.writing import write_whole
from raschdif.privacy import SMALLEST_GROUP
from raschdif.study.data.recipe import Recipe
from raschdif.study.data.waves import Stacking, columns_in


@dataclass(frozen=True, eq=False, repr=False)
class ScaleCalibration(Result):
    """A fitted scale without its respondents, which scores other persons.

    Attributes
    ----------
    model
        "rasch" if it was made from `rasch.fit`, and "dif" if from `dif.fit` or from published parameters.
    codes
        By item, its codes from the lowest answer to the highest, after any recodes of a study.
    columns
        The covariates that scoring reads besides the items. A Rasch calibration has none.
    n_persons
        The number of persons that it was fitted to, which is 0 for published parameters.
    norm
        The trait's mean and standard deviation in the population to which T-scores refer.
    notes
        What it cannot score in the usual way.
    """

    model: str
    codes: Mapping[str, tuple[int, ...]]
    columns: tuple[str, ...]
    n_persons: int
    norm: Norm
    notes: tuple[str, ...]
    _keys: StoredRasch | StoredDif
    _scorer: RaschScorer | DifScorer
    _recipe: Recipe | None

    @property
    def is_published(self) -> bool:
        """Whether `make_calibration` made it."""
        return isinstance(self._scorer, DifScorer) and not self.n_persons

    @property
    def thresholds(self) -> dict[str, list[float]]:
        """By item, in the form that `rasch.fit` takes as `fixed`. Items with a code that has no estimate are absent."""
        if not isinstance(self._keys, StoredRasch):
            raise DataError("A DIF calibration has no thresholds that hold for everybody. Use one of a Rasch fit.")
        return self._keys.thresholds

    def score(self, data: pd.DataFrame, method: str | None = None) -> pd.DataFrame:
        """Each row's score (the sum of its answers), n_answers, estimate, se, t_score, t_score_se and score_100.

        A calibration that a study wrote applies that study's recodes, so give it the data as they stand in the file.
        A row without an answer, or without a covariate that the method reads, has no estimate. Waves that stand
        side by side, as they did in the study, give a row for each wave. Answers whose labels or whose pattern show
        that they are coded otherwise than the fitted ones are refused. With published parameters the data may have any
        of the items, and `attrs["notes"]` says which were found.

        Parameters
        ----------
        method
            For a Rasch calibration, "warm" (the default) or "ml". For a DIF calibration, "posterior" (the default)
            uses what the model knows of the trait in the person's group, and "common" treats all groups alike but for
            their DIF.
        """
        method = self._method(method)
        if not isinstance(data, pd.DataFrame):
            raise DataError("score takes a DataFrame. For a data file use score_file, and for one row data.loc[[row]].")
        if self.is_published:
            return self._of_bank(data)
        if self._recipe is None:
            return self._scorer.score(data, method)
        if stacking := self._recipe.stacking(list(map(str, data.columns)), list(self.codes)):
            return self._of_waves(data, method, self._recipe, stacking)
        return self._scorer.score(self._recipe.apply(data, self.codes, self._covariates(method)), method)

    def _of_bank(self, data: pd.DataFrame) -> pd.DataFrame:
        form = self._with_items(asked_items(self.codes, data.columns))
        refuse_shifted(data, form.codes)
        scores, notes = form._scorer.score(data, DIF_METHODS[0]), []
        if len(form.codes) < len(self.codes):
            notes = [f"The data have {len(form.codes)} of the {len(self.codes)} items: {listing(form.codes, 30)}."]
        scores.attrs = {"notes": notes}
        return scores

    def _with_items(self, items: str | Iterable[str] | None) -> "ScaleCalibration":
        """A short form, on the scale of the whole."""
        if items is None:
            return self
        if not self.is_published:
            raise DataError("items is for published parameters. A fitted scale's table adds up all of its items.")
        if not (names := as_names(items)):
            raise DataError("items is empty. Name the short form's items, or leave it out.")
        require_items("items", names, self.codes)
        return _opened(self._keys.model_copy(update={"items": {name: self._keys.items[name] for name in names}}), "")

    def _of_waves(self, wide: pd.DataFrame, method: str, recipe: Recipe, stacking: Stacking) -> pd.DataFrame:
        sources, waves = recipe.sources([*self.codes, *self._covariates(method)]), stacking.waves
        require_columns(wide, stacking.to_read(sources))
        trusted = [name for name in sources if any(is_as_coded(wide, one) for one in (name, *stacking.sources(name)))]
        data = declare(stacking.stacked(wide, sources), as_coded=trusted)
        # Wave by wave, since one wave alone may be coded the other way.
        n_waves = len(waves.names)
        scores = pd.concat([self.score(data.iloc[wave::n_waves], method) for wave in range(n_waves)]).sort_index()
        scores.insert(0, waves.column, data[waves.column], allow_duplicates=True)
        return scores.set_axis(wide.index.repeat(n_waves))

    def score_file(
        self,
        path: str | os.PathLike[str],
        method: str | None = None,
        *,
        id: str | None = None,
        as_coded: str | Iterable[str] = (),
        **reading: Any,
    ) -> pd.DataFrame:
        """Read a data file, with the options of `raschdif.read`, and score its rows.

        The column `id` is copied to the front, as it is written. By default it is the study's, if the file has that.
        The columns `as_coded` are scored as they stand, although they seem to be coded otherwise than the fitted ones.
        """
        recipe = self._recipe or Recipe()
        items = asked_items(self.codes, columns_in(Path(path), reading)) if self.is_published else self.codes
        sources = recipe.sources([*items, *self._covariates(self._method(method))])
        as_text = [name for name in recipe.as_text if name in sources]
        trusted = recipe.sources(as_names(as_coded))
        if recipe.waves and (stacking := recipe.stacking(columns_in(Path(path), reading), list(self.codes))):
            sources, as_text, trusted = map(stacking.to_read, (sources, as_text, trusted))
        identifier = id or reading.get("person") or recipe.id
        try:
            keys = [identifier] if identifier else []
            data = read(path, columns=list(dict.fromkeys([*keys, *sources])), as_text=[*keys, *as_text], **reading)
        except UnknownColumn as error:
            if id or error.column != recipe.id:
                raise
            identifier, data = None, read(path, columns=sources, as_text=as_text, **reading)
        scores = self.score(declare(data, as_coded=trusted), method)
        if identifier:
            scores.insert(0, identifier, data[identifier].array.take(scores.index), allow_duplicates=True)
        scores.attrs = {"notes": [*data.attrs["notes"], *(scores.attrs["notes"] if self.is_published else ())]}
        return scores

    def score_table(
        self, items: str | Iterable[str] | None = None, *, at: Mapping[str, float] | None = None
    ) -> pd.DataFrame:
        """The conversion table: by the sum of all the answers, estimate, se, t_score, t_score_se and score_100.

        Where nobody answered all the items there are rows for each form, and `attrs["forms"]` has the forms' items.
        With DIF there are rows for each group. `at` gives the values of numeric DIF columns, by default their means.
        With published parameters, `items` names those of a short form.
        """
        if isinstance(scorer := self._with_items(items)._scorer, DifScorer):
            return scorer.score_table(at)
        if at:
            raise DataError("at is for a DIF calibration. A Rasch calibration has one table for everybody.")
        return scorer.score_table()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it for `load_calibration`. An earlier calibration there is replaced, but no other kind of file."""
        target = Path(path).expanduser()
        if target.exists() and not text.is_calibration(target):
            raise DataError(f"{str(target)!r} exists, and is not a calibration. Choose another name.")
        write_whole(target, text.dumps(self._keys))

    def _method(self, method: str | None) -> str:
        methods = DIF_METHODS if self.model == "dif" else RASCH_METHODS
        require_option("method", method or methods[0], methods)
        return method or methods[0]

    def _covariates(self, method: str) -> list[str]:
        return self._scorer.columns(method) if isinstance(self._scorer, DifScorer) else []

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        kind = "DIF" if self.model == "dif" else "Rasch"
        headline = f"{kind} calibration: {counted(len(self.codes), 'item')}, from {counted(self.n_persons, 'person')}"
        if self.is_published:
            headline = (
                f"Published parameters of {counted(len(self.codes), 'item')}: {family_in_words(self._scorer)} model"
            )
        if self.columns:
            headline += f", by {', '.join(self.columns)}"
        return headline, [pd.DataFrame({"codes": {item: list(codes) for item, codes in self.codes.items()}})]


def _opened(keys: StoredRasch | StoredDif, name: str) -> ScaleCalibration:
    try:
        recipe = None if keys.study is None else Recipe.model_validate(keys.study)
    except ValidationError as error:
        raise text.damaged(name, error) from error
    scorer = scorer_from(keys)
    columns = tuple(scorer.columns()) if isinstance(scorer, DifScorer) else ()
    codes, notes = scorer.questions.codes, tuple(keys.notes)
    return ScaleCalibration(keys.model, codes, columns, keys.n_persons, scorer.norm, notes, keys, scorer, recipe)


def make_calibration(
    parameters: pd.DataFrame,
    model: str | None = None,
    lowest: int | None = None,
    *,
    scaling: float = 1.0,
    reverse: str | Iterable[str] = (),
) -> ScaleCalibration:
    """A calibration from the published parameters of an item bank, which scores answers to any of its items.

    The trait is standard normal, `estimate` is its posterior mean, and a T-score is 50 plus 10 times that.

    Parameters
    ----------
    parameters
        A row for each item, named in the index or in a column "item". The columns are a, b1, b2 and so on, with blanks
        past an item's last threshold; or a, b and any guessing c. PROMIS's and mirt's headings are read too.
    model
        "graded", or "partial_credit" for the generalized partial credit model. Binary items need neither.
    lowest
        The code of the lowest answer in the data, such as 1 for PROMIS. Where all items are binary it is 0 by default.
    scaling
        The constant D that multiplies the slopes: 1.7 for parameters in the normal metric.
    reverse
        The items whose highest code in the data is the bank's lowest answer.
    """
    return _opened(bank_keys(parameters, model, lowest, scaling, as_names(reverse)), "")


def save_calibration(
    fit: rasch.Fit | dif.Fit | ScaleCalibration,
    path: str | os.PathLike[str],
    *,
    norm: Sequence[float] | None = None,
    keep_small_groups: bool = False,
) -> ScaleCalibration:
    """Write a fit, or a calibration, as a small JSON file that holds no respondent, and return the calibration.

    Parameters
    ----------
    path
        An earlier calibration there is replaced, but no other kind of file.
    norm
        For a Rasch fit that is linked by `fixed`, the `norm` of the old calibration, so that T-scores keep their
        meaning. By default they refer to the persons of this fit.
    keep_small_groups
        Whether to name groups of fewer than five persons, and keep their coefficients. Without them it cannot score
        such a group.
    """
    if not isinstance(fit, ScaleCalibration):
        fit = _opened(stored(fit, norm, 1 if keep_small_groups else SMALLEST_GROUP), Path(path).name)
    elif norm is not None:
        raise DataError("norm is for a Rasch fit with fixed items. A calibration keeps the one that it has.")
    fit.save(path)
    return fit


def load_calibration(path: str | os.PathLike[str]) -> ScaleCalibration:
    """Open a file that `save_calibration` or a study wrote. Nothing in it is run as code."""
    source = Path(path).expanduser()
    return _opened(text.load(source), source.name)


@register_tables
def _tables(
    result: ScaleCalibration,
    *,
    labels: Labels = None,
    at: Mapping[str, float] | None = None,
    items: str | Iterable[str] | None = None,
) -> list[Table]:
    return [conversion_table(Conversion.of(result._with_items(items)._scorer, at), "", labels)]
