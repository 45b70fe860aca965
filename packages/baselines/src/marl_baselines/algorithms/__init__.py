"""The neural algorithms, one paper to a file. Each is written for one run, in ordinary PyTorch."""
