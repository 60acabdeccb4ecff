"""Limits on the size of an analysis."""

MAX_ROWS = 2_000_000
MAX_COVARIATES = 100
MAX_LEVELS = 100
"""Of one categorical covariate."""
MAX_COLUMNS = 500
"""One for each numeric covariate and each level of a categorical one."""
MAX_CELLS = 100_000_000
"""Rows times columns."""
MAX_PAIRS = 50
MAX_SURFACE_POINTS = 5_000
"""Over all pairs."""
MAX_TREES = 1_000
MAX_CHAINS = 64
MAX_DRAWS = 20_000
"""Kept draws, over all chains."""
MAX_SWEEPS = 100_000
"""Of one chain, with its burn-in."""
MAX_PERMUTATIONS = 1_000
MAX_ARMS = 20
"""With the control."""
MAX_OUTCOMES = 50
MAX_SPLITS = 100
MAX_QUANTILES = 10

MIN_ARM = 5
"""Persons in each arm of a fit. Each half of a split sample needs as many, of clusters where there are any."""
MIN_DRAWS = 20
"""Kept draws of one chain."""
