"""Tensor building blocks for stacks of runs. The leading axis is always R, the runs."""
