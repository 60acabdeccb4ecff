"""Limits on size. They bound time and memory, and catch mistakes such as an identifier given as a group."""

MAX_ITEMS = 1_000
MAX_CATEGORIES = 25
"""Answer categories of one item."""
MAX_THRESHOLDS = 2_000
"""Steps between categories, over all the items of one scale."""
MAX_FIXED_LOGITS = 30
"""The size of a fixed difficulty or threshold."""
MAX_GROUPS = 1_000
"""Groups that are fitted or compared."""
MAX_LEVELS = 1_000
"""Levels of one categorical term in a formula."""
MAX_CLUSTERS = 100_000
MAX_PARAMETERS = 50_000
"""Coefficients of one DIF model."""
MAX_REPLICATIONS = 1_000_000
MAX_SCORE_GROUPS = 5_000
"""Groups in an R1c test without pooling: one for each set of answered items and raw score. Fewer past 100 items."""
MAX_SIMULATED_ANSWERS = 2_000_000
"""Persons times items, for a simulated p-value of R1c or Martin-Löf's test."""
MAX_DESIGN_RESIDUALS = 6_000
"""Groups times item parameters, in a design-corrected test of a Rasch model."""
MAX_STRUCTURE_THRESHOLDS = 600
"""Thresholds of a scale whose dimensionality is examined."""
MAX_STRUCTURE_PATTERNS = 20_000
"""Persons from whom dimensionality is judged, unless the scale has fewer possible answer patterns."""
MAX_STRUCTURE_SCORES = 2_000_000
"""Those persons times the thresholds."""
MAX_STRUCTURE_PRODUCTS = 30_000_000
"""Those persons times the pairs of items that each answered."""
MAX_ODDS_RATIOS = 2_000_000
"""Groups times pairs of items."""
