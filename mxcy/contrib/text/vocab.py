"""Numbering tokens."""

from mxcy._vocabulary import Vocabulary

__all__ = ["Vocabulary"]
