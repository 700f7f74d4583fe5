"""Proving that this hardware runs a config rightly, and forecasting what the run will take."""
