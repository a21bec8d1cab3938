"""Importing this registers the kernels with a sparse input or output, one module for each family of operators."""
