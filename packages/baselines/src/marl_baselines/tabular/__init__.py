"""Learners that keep tables. `table` holds them, `collector` plays, and each rule has a file."""
