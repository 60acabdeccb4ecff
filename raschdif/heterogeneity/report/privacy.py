"""What tables, plots and results.json may show. They are for sharing, so they leave out groups of a few persons."""

import numpy as np
import pandas as pd

from raschdif.heterogeneity.effects import Effects, Scale
from raschdif.privacy import is_small, too_few


def rare_points_note() -> str:
    return f"Levels with {too_few()} are not shown, nor are numbers that so few persons reach."


def _rare_labels(effects: Effects, coarse: bool) -> set[tuple[str, str]]:
    """Covariates, and the labels of their points that are left out."""
    rare = set()
    for coding in effects.posterior.problem.codings:
        grid = coding.grid(coarse)
        labels = np.array(coding.names(grid)[1], dtype=object)
        rare |= {(coding.name, label) for label in labels[coding.is_rare(grid)]}
    return rare


def _without(points: pd.DataFrame, columns: list[str], rare: set[tuple[str, str]]) -> pd.DataFrame:
    kept = [point not in rare for point in points[columns].itertuples(index=False, name=None)]
    return points.loc[np.array(kept, dtype=bool)].reset_index(drop=True)


def shown_curves(effects: Effects, scale: Scale = "outcome") -> pd.DataFrame:
    return _without(effects.on(scale).curves, ["covariate", "label"], _rare_labels(effects, coarse=False))


def shown_surfaces(effects: Effects, scale: Scale = "outcome") -> pd.DataFrame:
    rare = _rare_labels(effects, coarse=True)
    return _without(_without(effects.on(scale).surfaces, ["covariate", "label"], rare), ["other", "other_label"], rare)


def shown_differences(table: pd.DataFrame) -> pd.DataFrame:
    """Without the small groups, or the means of one with a small arm: either, with its effect, would give the other."""
    shown = table[~is_small(table["n_control"] + table["n_treated"])].copy()
    has_small_arm = is_small(shown[["n_control", "n_treated"]].min(axis=1))
    shown.loc[has_small_arm, ["control", "treated", "difference", "se", "lower", "upper"]] = np.nan
    return shown
