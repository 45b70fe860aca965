"""The multi-agent particle games (Mordatch and Abbeel 2017; Lowe et al. 2017)."""
