"""Reports leave out the units, regions, endorsers and levels that have too few respondents to be shown safely."""

import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.errors import counted
from raschdif.privacy import is_small, too_few


def shareable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame without its rows of too few `persons`, or too few in the `smaller_arm`."""
    return frame[~_too_few(frame, "persons") & ~_too_few(frame, "smaller_arm")].reset_index(drop=True)


def withheld_notes(frame: pd.DataFrame) -> list[str]:
    """Notes on what `shareable` leaves out, if it leaves out anything."""
    notes = []
    if len(small := frame[_too_few(frame, "persons")]):
        column = next(name for name in ("unit", "region", "covariate", "endorser", "actor") if name in small)
        count, noun = small[column].nunique(), "level" if column == "covariate" else column
        notes.append(f"Not shown: {counted(count, noun)} of {too_few()}.")
    if _too_few(frame, "smaller_arm").any():
        notes.append(f"Not shown: whatever rests on the answers of {too_few()} under an endorser.")
    return notes


def _too_few(frame: pd.DataFrame, column: str) -> Flags:
    """A row of nobody gives nothing away."""
    persons = frame.reindex(columns=[column])[column].to_numpy(float)
    return is_small(persons) & (persons > 0)
