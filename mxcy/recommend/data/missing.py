"""The one rule for missing values: a null, a NaN, an empty cell, or a word that programs write for those."""

_WORDS = r"NA N/A n/a #N/A <NA> NaN nan NAN NaT NULL Null null None none NONE ? \N"
MISSING_WORDS = ("", *_WORDS.split())
# Programs spell the truth values in several ways, each of which is the same feature as that in lower case.
TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
