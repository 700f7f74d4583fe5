"""A trainer for any model that gives it batches and a loss."""
