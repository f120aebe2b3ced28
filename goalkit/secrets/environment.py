"""The secrets in an environment variable, and the ways in which a text may spell them."""

from collections.abc import Iterator

from goalkit.secrets.assignments import PASSWORD_NAME, is_secret_name
from goalkit.secrets.forms import connection_secrets, token
from goalkit.secrets.values import SHORTEST_CHARS, is_path, pattern

_SWITCHES = ("true", "false", "yes", "no", "on", "off", "none")
# In a list of headers, a value that is long or has a digit, without a scheme such as Bearer.
_HEADER_VALUE = r"""[=:][ "]*(?:\w+(?: |%20))?([^\s,"]*\d[^\s,"]*|[^\s,"]{16,})"""


def secrets_of_variable(name: str, value: str) -> Iterator[str]:
    """The whole value, if that is the secret, and each part of it that could be printed alone."""
    value, name = value.strip(), name.upper()
    is_named_so = is_secret_name(name) or name.endswith("CONNECTION_STRING")
    if (is_named_so and not is_path(value) and not _is_setting(name, value)) or token(value, 0):
        yield value
        # A diff puts a sign before each line of a private key, and a log may show a header's token alone.
        yield from (part for part in value.split() if len(part) >= 2 * SHORTEST_CHARS)
        if name.endswith(("CREDS", "CREDENTIALS", "AUTH")):
            yield value.partition(":")[2]  # user:password
    if name.endswith(("_HEADERS", "_HEADER", "EXTRAHEADER")):
        yield from pattern(_HEADER_VALUE).findall(value)
    for start, end, _ in connection_secrets(value):
        from urllib.parse import unquote  # slow to import

        password = value[start:end].strip("'{}")
        yield from (password, unquote(password))


def spellings(secret: str) -> set[str]:
    """The secret as it is, in JSON, in a Python repr, in either of those inside JSON, in a URL and in a shell."""
    if secret.isascii() and secret.replace("-", "").replace("_", "").isalnum():
        return {secret}
    import json  # these two are slow to import
    from urllib.parse import quote

    escaped = json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]
    twice = (json.dumps(each)[1:-1] for each in escaped)
    return {secret, *escaped, *twice, quote(secret, safe="", errors="replace"), secret.replace("'", "'\"'\"'")}


def _is_setting(name: str, value: str) -> bool:
    """Whether a variable only switches or sizes something, as USE_AUTH=true and TOKEN_TTL=60 do."""
    is_small_number = value.isdigit() and len(value) < SHORTEST_CHARS
    return value.lower() in _SWITCHES or (is_small_number and not pattern(PASSWORD_NAME).search(name))
