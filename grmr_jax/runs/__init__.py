"""The root config, and the runs that are built from it."""
