"""Games of many agents, each of which matters little."""
