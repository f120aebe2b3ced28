"""What a provider's error means for the caller: wait, pay, send less, or give up.

Providers share few codes, so the HTTP status and the wording decide together. No SDK is imported.
"""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from attrs import frozen

from goalkit.core.text import clip
from goalkit.intake.values import message_of


class ErrorKind(StrEnum):
    LIMIT = "limit"
    """A rate limit or a usage limit, which ends by itself."""
    OUTAGE = "outage"
    """The provider is overloaded, broken or out of reach."""
    NO_CREDIT = "no_credit"
    """The balance is empty or a spending cap is reached, and no wait cures that."""
    TOO_LONG = "too_long"
    """The request is too large for the model."""
    OTHER = "other"


@frozen
class ProviderError:
    """`retry_after` is in seconds. Only a limit or an outage has it, and only if the provider named a time."""

    kind: ErrorKind
    retry_after: float | None = None

    @property
    def is_temporary(self) -> bool:
        return self.kind in (ErrorKind.LIMIT, ErrorKind.OUTAGE)


class ProviderFailure(Exception):
    """An error whose meaning is known already. `read_exception` gives that meaning, also if it is only a cause."""

    def __init__(self, message: str, meaning: ProviderError | None = None) -> None:
        super().__init__(message)
        self.meaning = meaning or ProviderError(ErrorKind.OTHER)


# The patterns are compiled when they are first used, because most processes never meet an error.
_NO_CREDIT = r"""(?ix)
      insufficient[ _](quota|balance|credits?|funds)                  # OpenAI, DeepSeek, Moonshot, Z.ai, OpenRouter
    | credit[ _]balance[ _](is[ ])?(too[ ]low|exhausted) | billing[ _](error|hard[ _]limit)      # Anthropic, OpenAI
    | spend(ing)?[ _](limit|cap) | (all[ ]available|out[ ]of|requires[ ]more)[ ]credits          # xAI, OpenRouter
    | credits[ ]are[ ]depleted | organization_usage_limit_exceeded | payment[ _]?required
    | check[ ]your[ ]plan[ ]and[ ]billing | please[ ]recharge | 请充值 | arrearage           # Moonshot, Z.ai, Alibaba
"""
# Google words its per-minute limit as OpenAI words an empty balance, and Alibaba gives its own OpenAI's code.
_LIMIT_IN_BILLING_WORDS = r"(?i)google\.dev\S{1,30}rate-limits|quota exceeded for metric|error-code#token-limit"
_TOO_LONG = r"""(?ix)
      context[ _]?(length|size|window)[ _]?(has[ ]been[ ])?exceed | context[ _]?overflow         # OpenAI, LangChain
    | max(imum)?[ ](context|prompt|model|allowed[ ]input)[ ]length                   # vLLM, OpenRouter, Mistral, xAI
    | (exceed(s|ed)?|longer[ ]than|greater[ ]than|out[ ]of[ ]room[ ]in)[ _](\S{1,12}[ ]){0,3}
      context[ _](length|size|window|limit)                                # llama.cpp, Together, LM Studio, Codex
    | loaded[ ]with[ ](a[ ])?context[ ]length | >=[ ]n_ctx | configured[ ]context[ ]size             # LM Studio
    | (prompt|input|conversation)[ ](is[ ])?too[ ]long | (request|content|payload|entity)[ _]?too[ _]?large
    | input[ ]token[ ]count | exceeds[ ]the[ ]maximum[ ]number[ ]of[ ]tokens                         # Google
    | reduce[ ]the[ ]length[ ]of[ ]the[ ]messages | input[ ]tokens[ ]exceed | range[ ]of[ ]input[ ]length
    | exceeded[ ]model[ ]token[ ]limit | prompt[ ]token[ ]count                            # Moonshot, GitHub Copilot
"""
# OpenAI answers with a 429 when one request is larger than a whole minute's allowance. It would never pass.
_LARGER_THAN_THE_LIMIT = r"(?i)request too large for"
_LIMIT = r"""(?ix)
      \b429\b | too[ _]?many[ _]?requests | resource.(has[ ]been[ ])?exhausted | throttl
    | (usage|rate|weekly|session|hour).?limit | hit[ ]your[ ](\w{1,20}[ ]){0,2}limit | out[ ]of[ ]extra[ ]usage
    | quota[ ]?(exceeded|exhausted|will[ ]reset) | (exhausted|exceeded)[ ]your[ ](\w{1,20}[ ]){0,2}(quota|capacity)
"""
_OUTAGE = r"""(?ix)
      (api[ ]error|status|status_code|error[ ]code|code['":]|http)\W{1,4}(50[0234]|52\d)\b
    | overloaded(_?error|\W*$) | (is|are|currently|temporarily)[ ]overloaded | (over|at)[ ]capacity | high[ ]demand
    | (service|model|temporarily)[ _]?unavailable | bad[ ]gateway | gateway[ ]?time-?out
    | internal[ _]?server[ _]?error | \bserver_error | ModelServerError | stream[ ]disconnected
    | (API|Model)ConnectionError | connection[ ]error | unable[ ]to[ ]connect[ ]to[ ]api | ConnectTimeout
    | RemoteProtocolError | \bConnectError | APITimeoutError | ReadTimeout | ECONNRESET | EAI_AGAIN | fetch[ ]failed
"""
# These say that the address or a certificate is set wrongly, although the SDKs call them connection errors.
_WRONG_SETTING = r"(?i)connection ?refused|ECONNREFUSED|certificate.verify|UnsupportedProtocol"
# The SDKs' and frameworks' exceptions that come with no status: in a stream, over gRPC, from botocore or the network.
_PROVIDERS_CLASS = r"\b(API|ModelAPI|Model|Rpc|Client|Transport)Error\b|RateLimit"
# A server that quotes the request back is not searched to its end.
_READ_BYTES = 20_000
_MOST_CAUSES = 16


def read_error(
    text: str, *, status: int | None = None, headers: Mapping[str, str] | None = None, now: float | None = None
) -> ProviderError:
    """The meaning of an error response, or of an agent's report of one. `now` is in seconds since the epoch."""
    text, now = clip(text, _READ_BYTES), time.time() if now is None else now
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    error = ProviderError(_kind_of(text, status if status and status >= 400 else None))
    if not error.is_temporary:
        return error
    seconds = _seconds_in_headers(headers, now)
    if seconds is None:
        seconds = _seconds_in_text(text, now)
    return ProviderError(error.kind, None if seconds is None else max(0.0, seconds))


def read_exception(error: BaseException, *, now: float | None = None) -> ProviderError:
    """The meaning of an SDK's or a framework's exception, which may lie among the causes of `error`."""
    causes = list(_causes(error))
    if known := next((cause for cause in causes if isinstance(cause, ProviderFailure)), None):
        return known.meaning
    if isinstance(group := causes[-1], BaseExceptionGroup):
        # Several models were tried, or several tasks failed. A wait is right if it can cure any of them.
        errors = [read_exception(each, now=now) for each in group.exceptions]
        return min(errors, key=lambda each: (list(ErrorKind).index(each.kind), each.retry_after or 0))
    text = "\n".join(f"{type(cause).__name__}: {message_of(cause)}" for cause in causes)
    status = next(filter(None, map(_status_of, causes)), None)
    meaning = read_error(text, status=status, headers=next(filter(None, map(_headers_of, causes)), None), now=now)
    classes = " ".join(base.__name__ for cause in causes for base in type(cause).__mro__)
    # A tool's own "insufficient funds" or "rate limit" says nothing about the provider.
    is_providers = status or re.search(_PROVIDERS_CLASS, classes) or meaning.kind is ErrorKind.TOO_LONG
    return meaning if is_providers else ProviderError(ErrorKind.OTHER)


def _kind_of(text: str, status: int | None) -> ErrorKind:
    if status == 402 or (re.search(_NO_CREDIT, text) and not re.search(_LIMIT_IN_BILLING_WORDS, text)):
        return ErrorKind.NO_CREDIT
    if status == 413 or re.search(_LARGER_THAN_THE_LIMIT, text):
        return ErrorKind.TOO_LONG
    if status == 429 or (status is None and re.search(_LIMIT, text)):
        return ErrorKind.LIMIT
    if re.search(_TOO_LONG, text):
        return ErrorKind.TOO_LONG
    if status is not None:
        return ErrorKind.OUTAGE if status == 408 or (status >= 500 and status not in (501, 505)) else ErrorKind.OTHER
    return ErrorKind.OUTAGE if re.search(_OUTAGE, text) and not re.search(_WRONG_SETTING, text) else ErrorKind.OTHER


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and what it was raised from, down to a group. An error that was only being handled is no cause."""
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        if isinstance(error, BaseExceptionGroup):
            return
        # An HTTP client turns a socket's error into its own, and keeps the first as its argument.
        error = error.__cause__ or next((each for each in error.args if isinstance(each, BaseException)), None)


def _status_of(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    found = getattr(error, "status_code", None), getattr(response, "status_code", None), getattr(error, "code", None)
    return next((int(each) for each in found if isinstance(each, int) and 400 <= each < 600), None)


def _headers_of(error: BaseException) -> Mapping[str, str] | None:
    headers = getattr(error, "headers", None) or getattr(getattr(error, "response", None), "headers", None)
    return headers if isinstance(headers, Mapping) else None


def _seconds_in_headers(headers: Mapping[str, str], now: float) -> float | None:
    for name, per_second in ("retry-after-ms", 1000), ("retry-after", 1):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) / per_second):
                return seconds
    if "retry-after" in headers:
        from email.utils import parsedate_to_datetime  # slow to import

        with suppress(ValueError, OverflowError):
            moment = parsedate_to_datetime(headers["retry-after"])
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now
    return None


_CUE = r"(?:try again|retry|resets?)"
_AMOUNT = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|millis|[dhms])[a-z]{0,7}"
_DURATION = rf"(?:{_CUE} (?:in|after) |retry_?delay\W{{1,12}})((?:{_AMOUNT},? ?(?:and )?){{1,4}})"
_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001, "millis": 0.001}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    rf"(?i){_CUE}(?: at| on)? (?:(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}} (?P<day>\d\d?)(?:st|nd|rd|th)?,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?=:\d\d| ?[ap]m)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)? ?(?:\((?P<zone>[\w/+-]{1,40})\))?"
)
_EPOCH = r"(?i)(?:limit reached\||resets_at\W{1,4})(\d{10})\b"
# A time that passed no longer ago than this means "now", and not the same time tomorrow or next year.
_JUST_PASSED = timedelta(minutes=10)


def _seconds_in_text(text: str, now: float) -> float | None:
    if found := re.search(_EPOCH, text):
        return float(found[1]) - now
    if found := re.search(_DURATION, text.lower()):
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_AMOUNT, found[1]))
    if found := re.search(_CLOCK, text):
        with suppress(ValueError, OSError, KeyError):  # an impossible time, or an unknown zone
            return _clock_time(found, now) - now
    return None


def _clock_time(found: re.Match[str], now: float) -> float:
    """A time of day with no zone is local."""
    from zoneinfo import ZoneInfo  # slow to import

    present = datetime.fromtimestamp(now, ZoneInfo(found["zone"]) if found["zone"] else None)
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    moment = present.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        moment = moment.replace(year=int(found["year"] or moment.year), month=month, day=int(found["day"]))
    if moment < present - _JUST_PASSED and not found["year"]:
        moment = moment.replace(year=moment.year + 1) if found["month"] else moment + timedelta(days=1)
    return moment.timestamp() + 60  # the message leaves the seconds out
