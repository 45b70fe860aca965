"""Exploration strategies, each with its options. `registry` gives them their names."""
