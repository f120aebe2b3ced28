"""The wordings are those that the providers' documentation, SDKs and users report."""

import time
from datetime import UTC, datetime

import pytest

from goalkit.providers.errors import ErrorKind, ProviderError, ProviderFailure, read_error, read_exception

NOW = datetime(2026, 12, 30, 14, 0, 30, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86_400
QUOTA = "You exceeded your current quota, please check your plan and billing details."

WORDINGS = {
    "too_long": [
        (400, "This model's maximum context length is 128000 tokens. (context_length_exceeded)"),
        (400, "Your input exceeds the context window of this model."),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000."),
        (400, "prompt is too long: 213462 tokens > 200000 maximum"),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"),
        (413, '{"type": "request_too_large"}'),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens."),
        (400, "Trying to keep the first 9000 tokens. However, the model is loaded with context length of only 4096"),
        (500, "Context size has been exceeded."),
        (400, "the request exceeds the available context size, try increasing it"),
        (400, "Input is too long for requested model."),
        (400, "Please reduce the length of the messages or completion."),
        (400, "The input (300000 tokens) is longer than the model's context length (262144 tokens)."),
    ],
    "no_credit": [
        (429, f"{QUOTA} (insufficient_quota)"),
        (429, QUOTA),
        (429, "Your account is suspended, please recharge your account."),
        (429, "您的账户已欠费，请充值后重试。"),
        (400, "{'code': 'Arrearage'}"),
        (429, "API Error: 429 Insufficient balance. Top up the account."),
        (400, "Your credit balance is too low to access the Anthropic API."),
        (429, "enforced_spend_limit_reached"),
        (403, "Your team has either used all available credits or reached its monthly spending limit."),
        (402, "This request requires more credits, or fewer max_tokens."),
    ],
    "limit": [
        (429, f"{QUOTA} For more information, head to: https://ai.google.dev/gemini-api/docs/rate-limits."),
        (429, "Resource has been exhausted (e.g. check quota)."),
        (429, "Rate limit of 20,000 input tokens per minute. Reduce the prompt length, or try again later."),
        (429, "ThrottlingException: Too many tokens, please wait before trying again."),
        (429, "You’ve hit your usage limit."),
        (429, "You have exhausted your daily quota on this model."),
        (429, "exceeded retry limit, last status: 429 Too Many Requests"),
    ],
    "outage": [
        (529, 'API Error: 529 {"type": "overloaded_error"}'),
        (503, "The model is overloaded. Please try again later."),
        (502, "<html>502 Bad Gateway</html>"),
        (500, "{'message': 'Provider returned error', 'code': 500}"),
        (408, "stream disconnected before completion"),
    ],
    "other": [
        (401, "Incorrect API key provided."),
        (404, "No such model."),
        (501, "Not implemented."),
        (400, "error: call of overloaded function is ambiguous in 500 lines"),
        (400, "Connection error. [SSL: CERTIFICATE_VERIFY_FAILED]"),
        (400, "Connection error. [Errno 111] Connection refused"),
    ],
}


@pytest.mark.parametrize(("kind", "status", "text"), [(kind, *row) for kind, rows in WORDINGS.items() for row in rows])
def test_an_error_is_read_alike_with_its_status_and_without(kind, status, text):
    assert read_error(text, status=status).kind == read_error(text).kind == kind


def test_the_status_outweighs_a_word():
    assert read_error("The field rate_limit is not allowed.", status=400).kind is ErrorKind.OTHER


@pytest.fixture
def local_time_is_utc_plus_one():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "XYZ-1")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("local_time_is_utc_plus_one")
@pytest.mark.parametrize(
    ("text", "seconds"),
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
        ("try again in 500 milliseconds", 0.5),
        ("Try again in 2 days 3 hours and 1 minute.", 2 * DAY + 3 * HOUR + 60),
        ("{'retryDelay': '26s'}", 26),
        (f"usage limit reached|{NOW + 99:.0f}", 99),
        (f"{{'resets_at': {NOW - 99:.0f}}}", 0),
        *((text, None) for text in ("Try again later.", "retry 3 of 5", "resets 2pm (Mars/Base)", "resets 25:61")),
    ],
)
def test_a_reset_time_is_read_from_the_text_and_never_made_up(text, seconds):
    assert read_error(text, status=429, now=NOW).retry_after == seconds


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "300"}, 300),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"Retry-After": "Wed, 30 Dec 2026 14:05:30 GMT"}, 300),
        ({"Retry-After": "-5"}, 0),
        *(({"Retry-After": value}, 7) for value in ("soon", "", "nan", "1e999")),
    ],
)
def test_a_header_comes_before_the_text(headers, seconds):
    assert read_error("Retry in 7s.", status=503, headers=headers, now=NOW).retry_after == seconds


def raised_from(cause):
    error = RuntimeError("The run failed.")
    error.__cause__ = cause
    return error


def test_each_librarys_exception_is_read_through_its_causes():
    httpx, openai, google = map(pytest.importorskip, ("httpx", "openai", "google.genai.errors"))
    pydantic_ai, langchain = map(pytest.importorskip, ("pydantic_ai.exceptions", "langchain_core.exceptions"))
    request = httpx.Request("POST", "http://127.0.0.1")
    response = httpx.Response(429, headers={"Retry-After": "300"}, request=request)
    limit, outage = ProviderError(ErrorKind.LIMIT, 300), ProviderError(ErrorKind.OUTAGE)
    for error, meaning in [
        (openai.RateLimitError("Wait.", response=response, body=None), limit),
        (openai.APIConnectionError(request=request), outage),
        (openai.APITimeoutError(request), outage),
        (httpx.ConnectError("[Errno 101] Network is unreachable"), outage),
        (httpx.ReadTimeout(""), outage),
        (openai.APIError("Overloaded", request, body=None), outage),
        (google.ClientError(429, {"error": {"details": [{"retryDelay": "300s"}]}}), limit),
        (pydantic_ai.ModelHTTPError(429, "m", headers={"retry-after": "300"}), limit),
        (pydantic_ai.ModelContextWindowExceededError("m", "No."), ProviderError(ErrorKind.TOO_LONG)),
        (pydantic_ai.UsageLimitExceeded("The usage limit is 5."), ProviderError(ErrorKind.OTHER)),
        (langchain.ContextOverflowError("No."), ProviderError(ErrorKind.TOO_LONG)),
        (langchain.ModelConnectionError("No."), outage),
        (ExceptionGroup("All failed.", [KeyError(), pydantic_ai.ModelHTTPError(529, "m")]), outage),
        (ProviderFailure("Reported by a program.", limit), limit),
    ]:
        assert read_exception(error) == read_exception(raised_from(error)) == meaning, error


@pytest.mark.parametrize("text", ["Insufficient funds", "No such key: rate_limit", "Order 429 is unknown"])
def test_a_tools_own_error_says_nothing_of_the_provider(text):
    circle = ValueError(text)
    circle.__cause__ = circle
    assert read_exception(raised_from(circle)).kind is ErrorKind.OTHER
