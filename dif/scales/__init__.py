"""Scales side by side, each fitted alone. docs/methods/correlations.md has the mathematics."""
