PYTHON ?= python3
# For the benchmarks: the folder of data sets that docs/benchmarks.md describes.
DATA ?= data

# Twice quiet: only errors.
INSTALL = -m pip install --quiet --quiet --disable-pip-version-check -c constraints.txt

# One thread for each of the two workers: OpenMP threads that outnumber the cores spin.
PYTEST = OMP_NUM_THREADS=1 $(1)/bin/python -m pytest -n 2 --dist worksteal
QUICK = -m "not slow"

.PHONY: demo test test-quick test-bare test-lowest lint docs benchmark benchmark-speed

demo: .venv/.runs
	@.venv/bin/oodit demo

test: .venv/.tests
	$(call PYTEST,.venv)

test-quick: .venv/.tests
	$(call PYTEST,.venv) $(QUICK)

# The tests run in .venv, and start programs in .venv-bare, which holds no tool of theirs.
test-bare: .venv/.tests
	$(PYTHON) -m venv --clear .venv-bare
	.venv/bin/python -m build --quiet --wheel --outdir .venv-bare/dist
	.venv-bare/bin/python $(INSTALL) .venv-bare/dist/*.whl
	$(call PYTEST,.venv) tests/installing/bare.py

test-lowest: .venv-lowest/.ready
	$(call PYTEST,.venv-lowest) $(QUICK)

lint: .venv/.tests
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/.tests
	NO_MKDOCS_2_WARNING=1 .venv/bin/mkdocs build --strict

benchmark: .venv/.runs .venv-peers/.ready
	.venv/bin/python -m benchmarks.detection "$(DATA)" --peers .venv-peers/bin/python
	.venv-peers/bin/python -m benchmarks.networks "$(DATA)"
	.venv-peers/bin/python -m benchmarks.tables "$(DATA)"
	.venv-peers/bin/python -m benchmarks.series "$(DATA)"
	.venv-peers/bin/python -m benchmarks.scan "$(DATA)"
	DO_NOT_TRACK=1 PYTHONPATH=.venv-peers/pandas2 .venv-peers/bin/python -m benchmarks.checks "$(DATA)"
	.venv-peers/bin/python -m benchmarks.accuracy "$(DATA)"
	.venv/bin/python -m benchmarks.penalties "$(DATA)"
	.venv/bin/python -m benchmarks.repair "$(DATA)"
	.venv/bin/python -m benchmarks.small_data "$(DATA)"
	.venv/bin/python -m benchmarks.groups "$(DATA)"
	.venv/bin/python -m benchmarks.updates "$(DATA)"
	.venv/bin/python -m benchmarks.defects "$(DATA)"
	.venv/bin/python -m benchmarks.courtesies "$(DATA)"
	.venv-peers/bin/python -m benchmarks.watch "$(DATA)"

benchmark-speed: .venv/.tests .venv-peers/.ready
	.venv-peers/bin/python -m benchmarks.speed "$(DATA)"
	.venv/bin/python -m benchmarks.runtimes "$(DATA)"
	.venv/bin/python -m benchmarks.table_speed
	.venv/bin/python -m benchmarks.scale
	.venv/bin/python -m benchmarks.sources
	.venv/bin/python -m benchmarks.cluster
	.venv/bin/python -m benchmarks.cost "$(DATA)"
	.venv/bin/python -m benchmarks.service "$(DATA)"

.venv/.runs: pyproject.toml constraints.txt
	@echo "Installing oodit into .venv. This takes a few minutes, once."
	@$(PYTHON) -m venv .venv
	@.venv/bin/python $(INSTALL) -e ".[deep]"
	@touch $@

# pytorch-ood comes without its dependencies, since torchvision does not import beside this torch.
.venv/.tests: .venv/.runs
	.venv/bin/python $(INSTALL) -e ".[dev,mlflow,onnx,ray,serve,sql]"
	.venv/bin/python $(INSTALL) --no-deps pytorch-ood
	touch $@

.venv-lowest/.ready: pyproject.toml constraints.txt tests/installing/lower_bounds.py
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python tests/installing/lower_bounds.py > .venv-lowest/bounds.txt
	.venv-lowest/bin/python $(INSTALL) -c .venv-lowest/bounds.txt -e ".[deep,mlflow,onnx,ray,serve,sql,test]"
	.venv-lowest/bin/python $(INSTALL) --no-deps pytorch-ood
	touch $@

# So does alibi-detect, which asks for a NumPy that is too old for oodit. Evidently needs pandas 2.
# NannyML would bring cloud storage and GPU libraries, of which CBPE uses none.
.venv-peers/.ready: benchmarks/peers.txt pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python $(INSTALL) -r benchmarks/peers.txt -e ".[deep]"
	.venv-peers/bin/python $(INSTALL) --no-deps alibi-detect nannyml pytorch-ood
	.venv-peers/bin/python -m pip install --quiet --no-deps --upgrade --target .venv-peers/pandas2 "pandas<3" pytz tzdata
	touch $@
