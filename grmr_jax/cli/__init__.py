"""The `grmr` command."""
