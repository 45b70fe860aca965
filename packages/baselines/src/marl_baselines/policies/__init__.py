"""Using what a run folder holds: acting, evaluating and watching."""
