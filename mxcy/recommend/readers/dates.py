"""Dates as people spell them. Cells of the same shape, such as 00/00/0000, are read together as arrays of digits."""

import re

import numpy as np

LONGEST_DATE = 48
# The seconds since 1970 of the years 1989 to 2039.
EPOCH = 6e8, 2.2e9
MONTHS = "january february march april may june july august september october november december"
_YEAR, _MONTH, _DAY, _NAME = "(?P<year>0000)", "(?P<month>00?)", "(?P<day>00?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]+)\.?"
_SHORT_YEAR = "(?P<year>0000|00)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>00?):(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0{1,9}))?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>00):?(?P<zone_minute>00)?)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _CLOCK)
    for date in (
        rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
        rf"{_DAY}\. ?{_MONTH}\. ?{_SHORT_YEAR}",
        rf"{_DAY}(?P<either>[-/]){_MONTH}[-/]{_SHORT_YEAR}",
        rf"{_DAY}\.?[ -]{_NAME},?[ -]{_SHORT_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
] + [re.compile(rf"{_WEEKDAY}{_NAME} +{_DAY}{_CLOCK} ?{_YEAR}")]


def read_dates(text: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return cells as seconds since 1970 in UTC, or NaN, twice: with 01/02/2024 read day first, and month first."""
    lengths, seconds = ends - begins, np.full((2, len(begins)), np.nan)
    width = min(int(lengths.max(initial=0)), LONGEST_DATE)
    if not width:
        return seconds
    letters = text.take(begins[:, None] + np.arange(width, dtype=np.int32), mode="clip")
    letters *= np.arange(width) < np.where(lengths <= width, lengths, 0)[:, None]
    digits = letters - np.uint8(ord("0"))
    shapes = np.where(digits < 10, np.uint8(ord("0")), letters).view(f"S{width}").ravel()
    order = np.arange(len(shapes)) if (shapes == shapes[0]).all() else np.argsort(shapes, kind="stable")
    for rows in np.split(order, np.flatnonzero(shapes[order[1:]] != shapes[order[:-1]]) + 1):
        shape = shapes[rows[0]].decode("latin-1").lower()
        if found := next(filter(None, (spelling.fullmatch(shape) for spelling in _SPELLINGS)), None):
            seconds[:, rows] = _read(found, digits[rows])
    return seconds


def seconds_of_numbers(numbers: np.ndarray) -> np.ndarray:
    """Return the time that each number seems to be, or NaN: one since 1970 in any unit, or a day such as 20240131."""
    seconds = np.full(len(numbers), np.nan)
    for unit in 1, 1e3, 1e6, 1e9:
        np.divide(numbers, unit, out=seconds, where=(numbers >= EPOCH[0] * unit) & (numbers < EPOCH[1] * unit))
    for unit in 1, 1e6:
        days = (numbers[fits := (numbers >= 19890000 * unit) & (numbers < 20400000 * unit)] // unit).astype(np.int64)
        seconds[fits] = 86400 * _days(days // 10000, days // 100 % 100, days % 100)
    return seconds


def _read(found: re.Match[str], digits: np.ndarray) -> np.ndarray:
    parts = found.groupdict()

    def number(part: str) -> np.ndarray:
        begin, end = found.span(part) if parts.get(part) else (0, 0)
        return digits[:, begin:end] @ 10 ** np.arange(end - begin)[::-1]

    year, month, day, hour = number("year"), number("month"), number("day"), number("hour")
    if len(parts["year"]) == 2:
        year += np.where(year < 69, 2000, 1900)
    if len(name := parts.get("name", "")) >= 3:
        month += next((at for at, each in enumerate(MONTHS.split(), 1) if each.startswith(name)), 0)
    valid = (hour <= (12 if parts["half"] else 23)) & (number("minute") < 60) & (number("second") <= 60)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = (60 * number("zone_hour") + number("zone_minute")) * (-1 if parts["sign"] == "-" else 1)
    clock = 60 * (60 * hour + number("minute") - zone) + number("second")
    clock = np.where(valid, clock + number("fraction") / 10 ** len(parts["fraction"] or ""), np.nan)
    days = _days(year, month, day)
    return 86400 * np.stack([days, _days(year, day, month) if "either" in parts else days]) + clock


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    first, following = (
        start.astype("datetime64[D]").astype(np.int64) for start in (months, months + np.timedelta64(1, "M"))
    )
    return np.where((month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first), first + day - 1, np.nan)
