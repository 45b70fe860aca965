"""The algorithms, and what they share."""
