"""Learners that train on a replay of their past steps, and explore by any strategy."""
