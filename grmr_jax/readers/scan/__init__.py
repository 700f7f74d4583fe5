"""A scan over turns, in which a memory chooses where to look and a transformer reads there."""
