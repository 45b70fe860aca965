"""A small combat game in the manner of StarCraft, for the scenarios of Peng et al. 2017."""
