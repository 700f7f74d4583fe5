"""The official CoQA, QuAC and SQuAD scores, in NumPy."""
