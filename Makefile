PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or newer is needed: make PYTHON=PATH")'
BIN := .venv/bin
MIND2WEB ?= $(if $(DATA),$(DATA)/mind2web-train)
COLLECT := $(BIN)/python train/collect.py --out runs/training
MEMORY := $(BIN)/python train/stage_b.py --episodes runs/training
SETTLE := --max-steps 700 --batch-size 24 --learning-rate 0.001 --seed 1

.PHONY: setup demo test conformance crawl lint checkpoints

setup: .venv/installed
	$(BIN)/python -m memonaut.envs.install

.venv/installed: pyproject.toml
	@$(PYTHON) $(RECENT)
	@$(BIN)/python $(RECENT) 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@

demo: setup
	$(BIN)/memonaut demo

test: setup
	$(BIN)/python -m pytest

# Operates real widget libraries, which npm installs into an ignored directory. Needs Node.js 26.
conformance: setup
	npm install --prefix tests/envs/conformance --no-package-lock --ignore-scripts --no-audit --no-fund
	npm run --prefix tests/envs/conformance build
	$(BIN)/python -m pytest tests/envs/conformance/check_libraries.py

# Observes 208 pages of the training and validation applications, and the saved pages in ../shared/data/wcxb.
crawl: setup
	$(BIN)/python -m pytest tests/envs/conformance/check_crawl.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Records the demonstrations, trains the ranker and the policy, then the compressor and its controls against it, then the locator.
# The malloc settings keep glibc from handing each activation's pages back.
checkpoints: export MALLOC_TOP_PAD_ = 1000000000
checkpoints: export MALLOC_MMAP_THRESHOLD_ = 1000000000
checkpoints: export MALLOC_TRIM_THRESHOLD_ = 4000000000
checkpoints: export MEMONAUT_HOME = runs
checkpoints: setup
	$(COLLECT) apps --seeds 0:4
	$(COLLECT) miniwob --seeds 0:12
	$(COLLECT) trails --only working,episodic,visual --seeds 0:70
	$(COLLECT) trails --only plain --seeds 0:160
	$(if $(DATA),$(COLLECT) go-browse --shards $(DATA)/go-browse-wa)
	$(if $(MIND2WEB),$(COLLECT) mind2web --shards $(MIND2WEB))
	$(BIN)/python train/ranker.py --episodes runs/training $(if $(DATA),--reading $(DATA)) --out runs/ranker
	$(BIN)/python train/policy.py --episodes runs/training $(if $(DATA),--reading $(DATA)) --out runs/policy
	for name in ranker policy; do cp runs/$$name/*.* checkpoints/$$name/; done
	$(MEMORY) --out runs/compressor
	$(MEMORY) --out runs/compressor --start-from runs/compressor $(SETTLE)
	$(MEMORY) --out runs/fixed --without roles,readout,gate
	$(MEMORY) --out runs/fixed --without roles,readout,gate --start-from runs/fixed $(SETTLE)
	$(MEMORY) --out runs/task-only --without roles,readout,gate,evidence --batch-size 1 --max-steps 300 --policy-share 1
	$(BIN)/python train/locator.py --episodes runs/training --out runs/locator
	$(BIN)/python train/locator.py --episodes runs/training --out runs/pixels-only --without text
	for name in compressor fixed task-only locator pixels-only; do cp runs/$$name/*.* checkpoints/$$name/; done
