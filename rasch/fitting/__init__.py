"""`rasch.fit` and its result."""

from rasch.fitting.procedure import fit, fit_sample, on_shared_scale
from rasch.fitting.result import MODEL_NAMES, Fit, scorer_of

__all__ = ["MODEL_NAMES", "Fit", "fit", "fit_sample", "on_shared_scale", "scorer_of"]
