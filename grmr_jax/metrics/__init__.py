"""The official CoQA and QuAC scores, in NumPy."""
