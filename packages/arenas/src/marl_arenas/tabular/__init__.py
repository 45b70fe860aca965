"""Two-player stochastic games that are small enough for tables, with their exact models."""
