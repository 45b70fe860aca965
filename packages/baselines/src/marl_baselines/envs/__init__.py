"""Environments, reached by id and only through the vector API."""
