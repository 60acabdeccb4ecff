"""Speed and validation evidence. `python -m benchmarks --help` says how to run it."""
