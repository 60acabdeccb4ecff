PYTHON ?= python3
BIN := .venv/bin

.PHONY: appendix test numerical-test check peers

appendix: .venv/base
	$(BIN)/raschdif run tables/protest.toml

test: appendix .venv/dev
	$(BIN)/pytest -n auto

# The study, and the tests of the estimates. Those of files, layout and wording are left out.
numerical-test: appendix .venv/dev
	$(BIN)/pytest -n auto tests/rasch tests/dif tests/raschdif/endorsement tests/raschdif/heterogeneity \
		tests/raschdif/test_banks.py tests/raschdif/test_calibrations.py tests/raschdif/study/test_protest.py

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The software that benchmarks/ compares with. Needs Debian and micromamba.
peers: .venv/dev
	$(BIN)/python -m pip install --quiet -e ".[peers]"
	apt-get install -y --no-install-recommends jags r-cran-erm r-cran-glmmtmb r-cran-jsonlite r-cran-lme4 \
		r-cran-mass r-cran-multcomp r-cran-psychotools r-cran-survey
	micromamba create -y -p ./.peers -c conda-forge r-dbarts r-jsonlite r-mirt r-sirt r-tam

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/dev: .venv/base
	$(BIN)/python -m pip install --quiet -e ".[experiments,dev]"
	touch $@
