"""Exploration strategies. `protocol` says what one is, and `registry` gives each its name."""
