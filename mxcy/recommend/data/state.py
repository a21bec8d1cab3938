"""What a model has learnt, as it goes into a file."""

from typing import Any

# By name: NumPy arrays, and values for JSON. What comes back from a file is of any type until it is checked.
State = dict[str, Any]
