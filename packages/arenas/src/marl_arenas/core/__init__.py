"""The one adapter layer: from a `Game` to Gymnasium, its vector API and PettingZoo."""
