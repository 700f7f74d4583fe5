"""Experiments: sweeps, comparisons and reports."""
