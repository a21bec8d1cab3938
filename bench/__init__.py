"""The regression suite and the comparison with other libraries. Run it with `pytest --benchmark`."""
