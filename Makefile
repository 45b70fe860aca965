PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/.packages
	$(BIN)/marl train maddpg --env Foraging-8x8-2p-2f-v4 --env-options rules=thesis \
		--explore central-epsilon thompson --steps 1e6

test: .venv/.tools
	PATH="$(CURDIR)/$(BIN):$$PATH" nox --no-venv

.venv/.packages: constraints.txt $(wildcard packages/*/pyproject.toml)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/python -m pip install --quiet -c constraints.txt -e 'packages/lbforaging[fast]' \
		-e packages/ipd -e 'packages/arenas[fast]' -e packages/baselines
	touch $@

.venv/.tools: .venv/.packages pyproject.toml
	$(BIN)/python -m pip install --quiet -c constraints.txt --group dev
	$(BIN)/python -m pip install --quiet --no-deps --group rware
	touch $@
