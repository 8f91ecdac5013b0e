PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
TEST_PACKAGES := chromium clang g++ gfortran libblas-test libblas3 libclblast1 liblapack-test liblapack3 liblapacke libopenblas0 oclgrind openmpi-bin \
	libclblast-dev ocl-icd-opencl-dev pocl-opencl-icd
MESA := build/mesa
LOWEST := build/lowest
# The lowest versions have no wheels for the newest Pythons, so take the oldest that we allow if it is installed.
OLDEST_PYTHON ?= $(shell python$$(sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml) \
	-c 'import ensurepip, sys; print(sys.executable)' 2> /dev/null || echo $(PYTHON))
# Between them, these use every dependency.
LOWEST_TESTS := tests/release/test_files.py tests/compare/test_diff.py tests/compare/test_plugin_beside_others.py \
	tests/layers/test_logging.py tests/report tests/routines tests/verify/test_bounds.py
IN_PARALLEL := -n auto --maxprocesses 8 --dist worksteal

# The tests start Python thousands of times, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

apt-install = dpkg-query -W -f '$${db:Status-Status}\n' $(1) 2>&1 | grep -qvx installed || exit 0; \
	echo "Installing Debian's $(1)"; \
	$(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1)

.PHONY: demo test test-long test-lowest lint conformance generate device test-tools

demo: device
	@mkdir -p build/demo
	@echo "== Judge each BLAS call of a plain NumPy program"
	$(BIN)/blastrace check -o build/demo/report -- $(BIN)/python examples/least_squares.py
	@echo "== Capture those calls, and run them again"
	$(BIN)/blastrace run -o build/demo/numpy.btrace -- $(BIN)/python examples/least_squares.py
	$(BIN)/blastrace replay --verify --unique build/demo/numpy.btrace
	@echo "== Log a solver that runs on blastrace's kernels, replay its trace, and diff it against its golden"
	BLASTRACE_LAYER=trace BLASTRACE_LOG_PATH=build/demo/solver.csv $(BIN)/python examples/solver.py
	$(BIN)/blastrace replay --verify build/demo/solver.csv
	$(BIN)/blastrace diff golden/solver.csv build/demo/solver.csv

test: lint test-tools $(MESA)/vendors device test-lowest
	$(BIN)/pytest $(IN_PARALLEL)

test-long: test-tools $(MESA)/vendors device
	$(BIN)/pytest $(IN_PARALLEL) -m long

test-lowest: test-tools device $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q -p no:cacheprovider $(IN_PARALLEL) $(LOWEST_TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

conformance: test-tools device
	$(BIN)/python tests/conformance.py

generate: .venv/installed
	$(BIN)/python tools/generate.py

device: .venv/installed
	@$(BIN)/blastrace info > /dev/null; [ $$? = 3 ] || exit 0; \
	echo "No OpenCL device passes the probe, so Debian's PoCL is needed."; \
	($(call apt-install,pocl-opencl-icd)) && $(BIN)/blastrace info > /dev/null

test-tools:
	@$(call apt-install,$(TEST_PACKAGES))

# Mesa's OpenCL is unpacked and not installed, so that only its own tests see it.
$(MESA)/vendors:
	rm -rf $(MESA) && mkdir -p $(MESA)
	$(SUDO) apt-get update -qq
	cd $(MESA) && apt-get download -qq mesa-opencl-icd && dpkg -x *.deb .
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get satisfy -y -qq --no-install-recommends "$$(dpkg-deb -f $(MESA)/*.deb Depends)"
	mkdir $@ && ls $(CURDIR)/$(MESA)/usr/lib/*/libRusticlOpenCL.so.1 > $@/rusticl.icd

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import ensurepip' 2> /dev/null || ($(call apt-install,python3-venv))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# pluggy is pytest's dependency, but our plugin must load under an old one too.
$(LOWEST)/installed: .venv/installed tools/lowest.py
	$(OLDEST_PYTHON) -m venv --clear $(LOWEST)
	$(BIN)/python tools/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --no-compile -c $(LOWEST)/constraints.txt --editable . hypothesis pytest-xdist pluggy==1.0.0
	@touch $@

# Other people's libraries, as they lie. This downloads about 300 MB.
.PHONY: libraries
libraries: .venv/installed
	$(BIN)/python tests/real_libraries.py build/libraries

# Other people's programs, under the recorder. This needs micromamba, and downloads about 2 GB.
.PHONY: programs
programs: test-tools device
	$(BIN)/python tests/real_programs.py build/programs

# Public bugs of other libraries, from `check` to reproduce.c. This needs micromamba, and downloads about 300 MB.
.PHONY: bugs
bugs: .venv/installed
	$(BIN)/python tests/real_bugs.py build/bugs

# Planted faults at every size, and honest libraries on hard data. This downloads about 300 MB.
.PHONY: verdicts
verdicts: test-tools device
	$(BIN)/python tests/verdict_trials.py build/verdicts

# NumPy's and SciPy's tests of LAPACK, judged on three libraries. This needs micromamba, and downloads about 600 MB.
.PHONY: lapack
lapack: test-tools .venv/installed
	$(BIN)/python tests/lapack_trials.py build/lapack
