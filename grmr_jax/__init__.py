"""Conversational question answering in JAX and Flax."""
