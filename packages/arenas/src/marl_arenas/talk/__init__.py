"""Games that cannot be played well in silence."""
