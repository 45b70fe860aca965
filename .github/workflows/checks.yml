name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        session: [lint, types, tests, slow, docs, lowest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |  # the last is the default, and `lowest` also needs the first
            3.10
            3.11
      - name: Install a virtual screen for the window's tests
        if: matrix.session == 'tests' || matrix.session == 'lowest'
        run: sudo apt-get update && sudo apt-get install -y xvfb xdotool libgl1 libglu1-mesa libgl1-mesa-dri
      - run: pip install nox
      - run: nox -s ${{ matrix.session }}
