"""Hiding the values of secret-looking environment variables, in any text that is stored or judged."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote, unquote

# Shorter values, such as "true" or "1234", are too common in honest text to hide.
_SHORTEST_CHARS = 8
# These guard nothing, and hiding them would garble an objective that is about them.
_STOCK_VALUES = frozenset({"postgres", "password", "changeme", "localhost", "disabled", "undefined"})

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|AUTHORIZATION|WEBHOOK|CONNECTION_STRING"
    r"|(?:TOKEN|APIKEY|ACCESSKEY|PRIVATEKEY)(?![A-Z])|(?<![A-Z])(?:KEYS?|PASS|PAT|AUTH|COOKIE|DSN|JWT)(?![A-Z])|_PWD"
)
# These name a secret, or say where it is.
_POINTER_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|USER|USERNAME)\Z|\AGOALKIT_KEY\Z|\AGIT_CONFIG_KEY"
)
_PATH = re.compile(r"(?:/[a-z0-9_.-]+){2}")
_SECRET_VALUE = re.compile(r"(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|hf_|AIza)[\w-]{20}")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@|[?&]password=([^\s&]+)")
_PASSWORDS = re.compile(
    r"(postgres(?:ql)?://[^\s:/]{0,256}:)\S{1,1024}(?=@)|(://[^\s:/]{0,256}:)[^\s/]+(?=@)"
    r"|([?&](?:ssl)?password=)[^\s&'\"]+"
)

JUDGE_KEY_VARIABLE = "GOALKIT_JUDGE_KEY"


def hide_secrets(text: str) -> str:
    """`text` without the secrets of this process's environment."""
    return secret_hider(os.environ)(text)


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment` without the variables that hold a secret."""
    return {name: value for name, value in environment.items() if not any(_secrets_in(name, value.strip()))}


def hide_passwords(text: str) -> str:
    """`text` with stars for each password in a URL or a connection string."""
    return _PASSWORDS.sub(lambda found: f"{found[1] or found[2] or found[3]}***", text)


def secret_hider(environment: Mapping[str, str] = os.environ) -> Callable[[str], str]:
    """A function that puts `[hidden NAME]` in the place of each secret that `environment` holds."""
    names = {
        spelling: name
        for name, value in sorted(environment.items())
        for secret in _secrets_in(name, value.strip())
        for spelling in _spellings(secret)
        if len(spelling) >= _SHORTEST_CHARS and spelling.lower() not in _STOCK_VALUES
    }
    if not names:
        return lambda text: text
    # The longest comes first, in case one secret begins with another.
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: f"[hidden {names[found[0]]}]", text)


def _secrets_in(name: str, value: str) -> Iterator[str]:
    is_named_so = _SECRET_NAME.search(name.upper()) and not _POINTER_NAME.search(name.upper())
    if (is_named_so and not _PATH.match(value)) or _SECRET_VALUE.match(value):
        yield value
        # A diff puts a sign before each line of a private key, and a log may show a header's token alone.
        yield from (part for part in value.split() if len(part) >= 2 * _SHORTEST_CHARS)
    for found in _URL_PASSWORD.finditer(value):
        yield from (found[1] or found[2], unquote(found[1] or found[2]))


def _spellings(secret: str) -> set[str]:
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe="", errors="replace")}
