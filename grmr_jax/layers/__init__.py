"""Building blocks, each written for one example."""
