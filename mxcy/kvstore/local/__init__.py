"""The stores of one process."""
