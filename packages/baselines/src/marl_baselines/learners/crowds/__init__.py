"""Learners for games of thousands or millions of agents, which work on whole arrays."""
