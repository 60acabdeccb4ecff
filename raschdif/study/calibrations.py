"""The files in calibrations/, each with the recodes that its scale needs."""

from collections.abc import Mapping

from raschdif.calibration import text
from raschdif.calibration.schema import StoredDif
from raschdif.document.naming import file_stem, unused
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.recipe import Recipe
from raschdif.study.data.shareable import Words
from raschdif.study.protocol import Outcome, ScaleAnalysis


def calibration_files(outcomes: Mapping[str, Outcome], prepared: Prepared, words: Words) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for key, outcome in outcomes.items():
        for calibration in outcome.calibrations:
            analysis, keys = prepared.study.analyses[key], calibration.keys
            assert isinstance(analysis, ScaleAnalysis)
            scale = str(prepared.study.samples_of(analysis)[calibration.sample].scale)
            levels = (
                {name: column.levels for name, column in keys.columns.items()} if isinstance(keys, StoredDif) else {}
            )
            recipe = Recipe.of(prepared, scale, levels).model_dump(mode="json", by_alias=True, exclude_defaults=True)
            keys = keys.model_copy(update={"study": words.sealed(recipe)})
            files[unused(file_stem(calibration.name), files)] = text.dumps(keys)
    return {f"calibrations/{stem}.json": content for stem, content in files.items()}
