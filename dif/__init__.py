"""Differential item functioning: mixed-logit models, their comparison, and screening."""
