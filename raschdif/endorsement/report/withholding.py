"""Reports leave out the units, regions and levels of covariates that have too few respondents to be shown safely."""

import pandas as pd

from rasch.common.errors import counted
from raschdif.privacy import is_small, too_few


def shareable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame without its rows of too few `persons`."""
    return frame[~is_small(frame["persons"])].reset_index(drop=True) if "persons" in frame else frame


def withheld_notes(frame: pd.DataFrame) -> list[str]:
    """A note that counts what `shareable` leaves out, if it leaves out anything."""
    if "persons" not in frame or (small := frame[is_small(frame["persons"])]).empty:
        return []
    column = next(name for name in ("unit", "region", "covariate", "endorser", "actor") if name in small)
    count, noun = small[column].nunique(), "level" if column == "covariate" else column
    return [f"Not shown: {counted(count, noun)} of {too_few()}."]
