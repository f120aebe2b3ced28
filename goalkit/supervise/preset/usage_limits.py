"""Telling a usage limit from another error, and reading when it ends."""

import re
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_LIMIT = re.compile(
    r"\b429\b|too many requests|resource.exhausted|(?:usage|rate|weekly|session|hour).limit"
    r"|hit your (?:\w{1,20} ){0,2}limit|out of extra usage|quota (?:exceeded|exhausted|will reset)"
    r"|(?:exhausted|exceeded) your (?:\w{1,20} ){0,2}(?:quota|capacity)",
    re.IGNORECASE,
)
_CUE = r"(?:try again|retry|resets?)"
_AMOUNT = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|[dhms])(?:[a-z]{0,7})"
_DURATION = re.compile(rf"{_CUE} (?:in|after) ((?:{_AMOUNT},? ?(?:and )?){{1,4}})", re.IGNORECASE)
_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    rf"{_CUE}(?: at| on)? (?:(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}} (?P<day>\d\d?)(?:st|nd|rd|th)?,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?=:\d\d| ?[ap]m)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)? ?(?:\((?P<zone>[\w/+-]{1,40})\))?",
    re.IGNORECASE,
)
_EPOCH = re.compile(r'(?:limit reached\||"resets_at": ?)(\d{10})\b', re.IGNORECASE)
# A time that passed no longer ago than this means "now", and not the same time tomorrow or next year.
_JUST_PASSED = timedelta(minutes=10)


def is_usage_limit(message: str, status: int | None = None) -> bool:
    """The HTTP status decides if it is known, and else the wording of the provider's error."""
    return status == 429 if status else bool(_LIMIT.search(message))


def reset_time(message: str, now: float) -> float | None:
    """When the limit ends, in seconds since the epoch, if `message` says so. A time with no zone is local."""
    if found := _EPOCH.search(message):
        return float(found[1])
    if found := _DURATION.search(message):
        amounts = re.findall(_AMOUNT, found[1].lower())
        return now + sum(float(number) * _UNIT_SECONDS[unit] for number, unit in amounts)
    found = _CLOCK.search(message)
    try:
        return _clock_time(found, now) if found else None
    except (ValueError, OSError, ZoneInfoNotFoundError):
        return None


def _clock_time(found: re.Match[str], now: float) -> float:
    zone: tzinfo | None = ZoneInfo(found["zone"]) if found["zone"] else None
    present = datetime.fromtimestamp(now, zone)
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    time = present.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        time = time.replace(year=int(found["year"] or time.year), month=month, day=int(found["day"]))
    if time < present - _JUST_PASSED and not found["year"]:
        time = time.replace(year=time.year + 1) if found["month"] else time + timedelta(days=1)
    return time.timestamp() + 60  # the message leaves the seconds out
