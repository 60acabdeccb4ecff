"""Further traits for sets of items, as a family of items that wraps any other."""
