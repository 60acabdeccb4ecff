"""How the rows stand for people: frequencies, sampling weights, strata, PSUs, replicate weights and panels.

`SamplingColumns` is what the user declared, and `Sampling` is what those columns hold. Every design-based variance is
a method of `Sampling`, so no other code needs to know which kind of design it has.
"""

from rasch.common.sampling.columns import SamplingColumns, read_sampling
from rasch.common.sampling.keywords import DesignKeywords, takes_design
from rasch.common.sampling.record import Sampling
from rasch.common.sampling.totals import sum_rows

__all__ = ["DesignKeywords", "Sampling", "SamplingColumns", "read_sampling", "sum_rows", "takes_design"]
