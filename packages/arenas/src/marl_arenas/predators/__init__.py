"""The predator-prey world of Yang et al. 2017, for up to millions of predators."""
