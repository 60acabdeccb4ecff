"""Calibrations from the item parameters that somebody has published."""
