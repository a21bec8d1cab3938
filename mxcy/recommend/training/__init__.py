"""Fitting: hold-outs, the hyperparameter search, early stopping and checkpoints."""
