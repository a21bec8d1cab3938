"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

__all__ = []
