import time
from datetime import UTC, datetime

import pytest

from goalkit.supervise.preset.usage_limits import is_usage_limit, reset_time

NOW = datetime(2026, 12, 30, 14, 0, 30, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86_400


@pytest.fixture(autouse=True)
def local_time_is_utc_plus_one():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "XYZ-1")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Try again at 4:00 PM.", HOUR + 30),
        ("Try again at 3:00 PM.", 30),
        ("Try again at 12:00 AM.", 9 * HOUR + 30),
        ("resets 16:00", HOUR + 30),
        ("resets 2pm", 23 * HOUR + 30),
        ("resets 1am (Asia/Tokyo)", 2 * HOUR + 30),
        ("resets Jan 1, 3pm", 2 * DAY + 30),
        ("Try again at Dec 31st, 2026 3:00 PM.", DAY + 30),
        ("Your quota will reset after 1h2m3s.", 3723),
        ("Please retry in 2.5s.", 2.5),
        ("try again in 500ms", 0.5),
        ("Try again in 2 days 3 hours and 1 minute.", 2 * DAY + 3 * HOUR + 60),
        (f"usage limit reached|{NOW + 99:.0f}", 99),
    ],
)
def test_a_reset_time_is_read_from_the_message(message, seconds):
    assert reset_time(message, NOW) - NOW == seconds


@pytest.mark.parametrize("message", ["Try again later.", "retry 3 of 5", "resets 2pm (Mars/Base)", "resets 25:61"])
def test_no_reset_time_is_made_up(message):
    assert reset_time(message, NOW) is None


@pytest.mark.parametrize(
    ("message", "status", "expected"),
    [
        ("Slow down.", 429, True),
        ("The field rate_limit is not allowed.", 400, False),
        ("You’ve hit your usage limit.", None, True),
        ("You have exhausted your daily quota on this model.", None, True),
        ("exceeded retry limit, last status: 429 Too Many Requests", None, True),
        ("The prompt is over the context limit.", None, False),
    ],
)
def test_a_usage_limit_is_told_from_other_errors(message, status, expected):
    assert is_usage_limit(message, status) is expected
