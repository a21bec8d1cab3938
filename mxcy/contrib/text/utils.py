"""Counting tokens."""

from mxcy._vocabulary import count_tokens_from_str

__all__ = ["count_tokens_from_str"]
