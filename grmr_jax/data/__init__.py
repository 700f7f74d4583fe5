"""Conversations, the files that hold them, and the order in which they are batched."""
