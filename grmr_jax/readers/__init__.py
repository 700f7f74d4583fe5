"""Models that read a passage and point at answers."""
