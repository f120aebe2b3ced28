"""Secrets that the name beside them gives away: in a .env file, in settings, code and headers, or after a flag.

Both the name and the value must look the part, so that `token = lexer.next()` and `"key": "<a hash>"` stay.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from goalkit.secrets.values import Found, changes, could_be_secret, in_any_case, is_mixed, pattern

# Every secret's name holds one of these. The patterns take a name in capitals, with underscores between its words.
NAME_PARTS = (
    *in_any_case("secret", "token", "key", "_pat", "cookie", "dsn", "jwt", "webhook", "auth", "authorization"),
    *in_any_case("creds", "credential", "credentials", "pwd"),
    # None of these begins as "passed" does, at which the scan would stop all through a test run's output.
    *("PASS", "Pass", "_pass", "-pass", ".pass", "sshpass", "ssword", "sswd", "ssphrase"),
)
PASSWORD_NAME = r"PASS(?:WORD|WD|PHRASE)(?![A-Z])|SSHPASS|(?<![A-Z])PASS(?![A-Z])|_PWD"
_SECRET_NAME = (
    rf"{PASSWORD_NAME}|SECRET(?!AR)|CREDENTIAL|AUTHORIZATION|WEBHOOK|(?:TOKEN|APIKEY|ACCESSKEY|PRIVATEKEY)(?![A-Z])"
    r"|(?<![A-Z])(?:KEYS?|PAT|AUTH|COOKIE|CREDS|DSN|JWT)(?![A-Z])"
)
# These name a secret, or say where or what it is.
_POINTER_NAME = (
    r"_(?:FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|USER|USERNAME|USR|HOST|DOMAIN|PROVIDER|ALGORITHM)\Z"
    r"|\AGOALKIT_KEY\Z|\AGIT_CONFIG_KEY"
)
# Code and data use the same words for much else, so a text must name a secret more plainly than the environment.
_ORDINARY_NAME = (
    r"(?:PUBLIC|PUB|PUBLISHABLE|CACHE|SORT|PRIMARY|FOREIGN|PARTITION|IDEMPOTENCY|GPG|STORAGE|OBJECT|S3)_?KEY"
    r"|(?:PAGE|NEXT|CONTINUATION|CURSOR|SYNC|EOS|BOS|PAD|UNK)_?TOKEN"
    r"|_(?:IDS?|HASH|SHA\d*|DIGEST|ARN|REF|FIELD|HEADER|PREFIX|PATTERN|REGEX|RE|LABEL|VERSION|AT|ENV|VAR)\Z"
)
_PLAINLY_SECRET_NAME = (
    r"(?:PASS(?:WORD|WD|PHRASE)|SECRET|TOKEN|CREDENTIALS?|CREDS|AUTHORIZATION|JWT|(?:_|SSH)PASS|_PWD|\A_AUTH)\d?\Z"
    r"|(?:API|ACCESS|SECRET|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|AUTH|ACCOUNT|CLIENT|APP|SUBSCRIPTION)_?KEY"
    r"|\A(?:SET_)?COOKIE\Z"
)

# These three read backwards: from the separator over the name, and from the name to the start of its line. An
# escape such as \n or \u0027 is no part of a name, and a line may have a diff's sign or grep's prefix before it.
_NAME = r"""(?P<closers>["'\\\] \t]{0,40}+)(?P<name>(?:(?![nrt]\\|\w\wx\\|\w{4}u\\)[\w.-]){1,80}+)"""
_LINE_START = r"""(?: tropxe| VNE)?(?:[ \t+>#|\d→"'-]|t\\+)*+(?:\Z|[\n:]|n\\)"""
_LOOK_BACK_CHARS = 140
_LINE_END = r"""[ \t]{0,40}+(?:\Z|[\r\n#]|\\{1,8}[rn]|\\{0,7}["'](?:\Z|[,}"]))"""
_PLAIN_PASSWORD = r"(?![a-z]{0,40}(?:pass|pwd))[a-z\d][a-z\d!@#$%^*-]{7,100}+"
_OPENER = (
    r"(?::=|=>|=(?!=)|:(?!//|:))(?P<gap>[ \t]{0,40}+)"
    r"""(?P<quote>\\{0,7}["'`])?+(?:(?:Bearer|Basic|[Tt]oken) )?+(?(quote)|(?=\S{8}))"""
)

# One character of a value: between quotes, to the end of a .env file's line, or anywhere else.
_QUOTED = r"(?:[^\n\\{0}]|\\++[^\n\\{0}])"
_IN_ENV_LINE = r"""(?:[^\s"'`\\]|\\++[^\snrt"'\\])"""
_BARE = r"""[^\s"'`\\,;&()\[\]{}<>]"""
_DECIDING_CHARS = 200

FLAGS = ("--password ", "--token ", "--api-key ", "--secret ", "sshpass -p ", "Bearer ")


def is_secret_name(name: str) -> bool:
    has_part = any(part in name for part in NAME_PARTS) and name not in ("PWD", "OLDPWD")
    return has_part and bool(pattern(_SECRET_NAME).search(name)) and not pattern(_POINTER_NAME).search(name)


def flag_value(text: str, position: int) -> Found | None:
    flag = pattern(r"""(?:sshpass )?\S+ \\*["']?""").match(text, position) if text.startswith(FLAGS, position) else None
    return _value(text, flag.end(), _BARE, "secret", is_mixed) if flag else None


def assigned_secret(text: str, separator: int) -> Found | None:
    """`separator` is the position of an `=` or a `:`."""
    if not (right := pattern(_OPENER).match(text, separator)):
        return None
    backwards = text[max(0, separator - _LOOK_BACK_CHARS) : separator][::-1]
    if not (left := pattern(_NAME).match(backwards)):
        return None
    name = left["name"][::-1].lstrip("-")
    if not _names_secret_in_text(name):
        return None
    if _is_plain_password(text, left, right):
        return _value(text, right.end(), _BARE, name, bool)
    is_password = bool(pattern(PASSWORD_NAME).search(_words_of(name)))
    is_env_line = name.isupper() and right[0][0] == "=" and not (left["closers"] or right["gap"])
    if is_env_line and pattern(_LINE_START).match(backwards, left.end()):
        allowed, looks_secret = _IN_ENV_LINE, _is_secret_in_env_line
    else:
        allowed, looks_secret = _BARE, _is_secret_in_quotes if right["quote"] else _is_secret_when_bare
    if right["quote"]:
        allowed = _QUOTED.format(right["quote"][-1])
    return _value(text, right.end(), allowed, name, partial(looks_secret, is_password=is_password))


def _is_plain_password(text: str, name: re.Match[str], opener: re.Match[str]) -> bool:
    """Whether a line of YAML, JSON or a properties file sets a password to a word, which in code would be a name."""
    if not pattern(r"(?i)drowssap|dwssap|esarhpssap").match(name["name"]):
        return False
    if not (value := pattern(_PLAIN_PASSWORD).match(text, opener.end())):
        return False
    if opener["quote"]:
        return opener[0][0] == ":" and text.startswith(opener["quote"], value.end())
    is_whole_line = pattern(_LINE_START).match(name.string, name.end()) and pattern(_LINE_END).match(text, value.end())
    return bool(is_whole_line) and opener[0] in (": ", "=")


def _words_of(name: str) -> str:
    return pattern(r"(?<=[a-z0-9])(?=[A-Z][a-z])|[.-]").sub("_", name).upper()


@lru_cache(maxsize=1024)
def _names_secret_in_text(name: str) -> bool:
    words = _words_of(name)
    is_plain = (name.isupper() and "_" in name) or pattern(_PLAINLY_SECRET_NAME).search(words)
    return bool(is_plain) and is_secret_name(words) and not pattern(_ORDINARY_NAME).search(words)


def _value(text: str, start: int, allowed: str, name: str, looks_secret: Callable[[str], bool]) -> Found | None:
    """The run of `allowed` characters at `start`, if its beginning looks like a secret, and it is not called."""
    run = pattern(f"{allowed}*+")
    found = run.match(text, start, start + _DECIDING_CHARS)
    if not found or not could_be_secret(found[0]) or not looks_secret(found[0]):
        return None
    whole = None if text.startswith(("(", "["), found.end()) else run.match(text, start)
    return (start, whole.end(), name) if whole else None


def _is_secret_in_env_line(value: str, *, is_password: bool) -> bool:
    """Anything but a URL, or code such as another variable. Only a password may be a number or several words."""
    is_code = pattern(r"[A-Z_]+\Z|[A-Za-z_]+(?:\.[A-Za-z_]+)+\Z|[\w.]+[(\[]|.*[,)]\Z|\w+://").match(value)
    return not is_code and (is_password or not (value.isdigit() or " " in value))


def _is_secret_in_quotes(value: str, *, is_password: bool) -> bool:
    if pattern(r"\s|\w+://|\\[dwsS]|\[\^").search(value):  # words, a URL or a regular expression
        return False
    is_passphrase = is_password and len(value) >= 12 and not pattern(r"(?i)pass|pwd|[_.]").search(value)
    return is_passphrase or (is_mixed(value) and (is_password or len(value) >= 16 or changes(value) >= 3))


def _is_secret_when_bare(value: str, *, is_password: bool) -> bool:
    """In code, a bare value is an identifier. In YAML, a header or a log, it is the secret."""
    if not is_mixed(value) or pattern(r"\w+://|[\w./]+:\d+:|\d+:").match(value):  # a URL, or a place in a file
        return False
    is_identifier = pattern(r"[&*]?[A-Za-z_][\w.]*\Z").match(value)
    is_word_and_number = is_password and pattern(r"(?!.*(?i:pass|pwd))[A-Za-z]+\d+\Z").match(value)
    return not is_identifier or bool(is_word_and_number) or changes(value) >= 3 + value.count("_") + value.count(".")
