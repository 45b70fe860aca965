from lbforaging.single import SingleEnv


class ForagingEnv(SingleEnv):
    """Level-based foraging."""
