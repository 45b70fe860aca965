"""The rules, written once as scalar code: compiled where numba is installed, else run as is."""
