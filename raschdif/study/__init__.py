"""Study files: their settings, the recodes, the run, and its outputs."""
