"""Finding DIF when nobody knows the anchors."""

from dif.screening.along.result import TrendScreen
from dif.screening.procedure import screen
from dif.screening.result import Screen

__all__ = ["Screen", "TrendScreen", "screen"]
