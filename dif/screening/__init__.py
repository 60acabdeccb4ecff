"""Finding DIF when nobody knows the anchors."""

from dif.screening.procedure import screen
from dif.screening.result import Screen

__all__ = ["Screen", "screen"]
