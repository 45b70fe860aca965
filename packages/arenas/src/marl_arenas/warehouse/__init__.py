"""The multi-robot warehouse (Christianos et al. 2020; Papoudakis et al. 2021)."""
