"""Ids, interactions, sequences and click logs as arrays, with their features and splits. No file formats."""
