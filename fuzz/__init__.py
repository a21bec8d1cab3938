"""Fuzzing of mxcy's readers of files. See docs/formats.md."""
