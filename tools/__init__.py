"""Programs for those who work on mxcy."""
