"""Trains many runs of an algorithm as one stack. Here alone, tensors have the runs R first."""
