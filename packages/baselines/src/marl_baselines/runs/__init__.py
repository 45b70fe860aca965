"""The run folder: what training writes, and all that reports read."""
