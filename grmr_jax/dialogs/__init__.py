"""Talking to a trained model from Python."""
