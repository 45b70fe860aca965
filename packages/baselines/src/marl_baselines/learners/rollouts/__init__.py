"""Learners that update from their latest few steps, and may remember within an episode."""
