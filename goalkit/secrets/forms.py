"""Secrets that their form gives away: tokens with a known prefix, private keys, and passwords in addresses.

Each function takes a position that the kernel found, and gives the secret there, or None.
"""

from collections.abc import Iterator

from goalkit.secrets.values import Found, changes, in_any_case, is_mixed, pattern
from goalkit_ext.kernels import WordFinder

# By their prefixes, what must follow.
_TOKENS = {
    ("sk-", "xai-", "pplx-", "glpat-", "github_pat_", "dckr_pat_", "lsv2_", "GOCSPX-", "tvly-"): r"[\w-]{20,}",
    ("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "hvs.", "ya29.", "sb_secret_", "AGE-SECRET-KEY-"): r"[\w-]{20,}",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "hf_", "npm_", "gsk_", "dop_v1_", "shpat_", "r8_"): r"[^\W_]{30}\w*",
    ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"): r"[^\W_]{20,}",
    ("AKIA", "ASIA"): r"[A-Z0-9]{16}\b",
    ("AIza", "pypi-AgE"): r"[\w-]{35,}",
    ("SG.",): r"[\w-]{22}\.[\w-]{43}",
    ("eyJ",): r"[\w-]{8,500}+\.eyJ[\w-]{8,}(?:\.[\w-]+)?",
    ("hooks.slack.com/services/", "discord.com/api/webhooks/"): r"[\w/-]{30,}",
}
_RESTS = {prefix: rest for prefixes, rest in _TOKENS.items() for prefix in prefixes}
TOKEN_PREFIXES = tuple(_RESTS)
# A word starts here, also after an escape such as \n, \u0027 or %20.
_WORD_START = r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u00[0-9a-f]{2})"

KEY_OPENING = "-----BEGIN "
# Its lines may be escaped or quoted, and may have line numbers or a diff's signs before them.
_KEY = r"""[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----((?:[\w+/=\s\\"',>#:|→]++|-(?!----[BE]))*+)(-----END)?"""

# A password, or a token in the user's place. People leave a raw slash in a PostgreSQL password.
_IN_URL = (
    r"""(?:(?<=postgres)|(?<=postgresql))://[^\s:/]{0,256}+:(?P<raw>[^\s"]{1,256})@"""
    r"""|://(?:[^\s:/?#"]{0,256}+:(?P<password>[^\s/"]{1,1024})|(?P<token>[\w.%~+=-]{16,1024}+))@"""
)
# A password as a URL's parameter, in a connection string of ODBC or JDBC, or in one of libpq.
_PARAMETER = r"(?i)(?:(?P<url>[?&])|(?P<odbc>; ?)|(?P<libpq>[\s\"']|\A))(?:(?:ssl)?password|pwd)\Z"
_PARAMETER_VALUES = {
    "url": r"""=([^\s&"'\\]{1,1024})""",
    "odbc": r"""=(\{[^}\n]{1,256}\}|[^\s;"'\\]{1,1024})""",
    "libpq": r"""=('(?:[^'\\\n]|\\.){1,256}'|[^\s"'\\]{1,1024})""",
}
_LIBPQ_KEYWORD = r"(?:host|hostaddr|port|user|dbname|sslmode)="
_PARAMETER_NAMES = in_any_case("password", "pwd")
_find_connections = WordFinder(("://",), _PARAMETER_NAMES).find


def token(text: str, position: int) -> Found | None:
    if not text.startswith(TOKEN_PREFIXES, position) or not pattern(_WORD_START).match(text, position):
        return None
    # What follows the prefix must be random, unlike sk-learn-is-a-library or ghp_xxxxxxxx.
    word = pattern(r"[^\w./-]").split(text[position : position + 100], maxsplit=1)[0]
    if not (changes(word) >= 4 or pattern(r"[^\W_]{20}").search(word)) or pattern("EXAMPLE|[xX]{8}").search(word):
        return None
    prefix = next(prefix for prefix in TOKEN_PREFIXES if word.startswith(prefix))
    rest = pattern(_RESTS[prefix]).match(text, position + len(prefix))
    return (position, rest.end(), "token") if rest else None


def private_key(text: str, position: int) -> Found | None:
    """All between its two markers. If it is cut short, up to the end of its last long line."""
    key = pattern(_KEY).match(text, position + len(KEY_OPENING)) if text.startswith(KEY_OPENING, position) else None
    ends = [line.end() for line in pattern(r"[A-Za-z0-9+/]{24,}").finditer(text, *key.span(1))] if key else []
    return (key.start(1), key.end(1) if key[2] else ends[-1], "private key") if key and ends else None


def connection_secrets(text: str) -> Iterator[Found]:
    return filter(None, (connection_secret(text, position) for position in _find_connections(text)))


def connection_secret(text: str, position: int) -> Found | None:
    """`position` is that of a URL's `://`, or of the `=` after a parameter's name."""
    if text[position] != "=":
        found = pattern(_IN_URL).match(text, position)
        if found and found.lastgroup and (found.lastgroup != "token" or is_mixed(found["token"])):
            return *found.span(found.lastgroup), "password"
        return None
    if not text.endswith(_PARAMETER_NAMES, 0, position):
        return None
    name = pattern(_PARAMETER).search(text, max(0, position - len("; sslpassword")), position)
    value = pattern(_PARAMETER_VALUES[name.lastgroup or ""]).match(text, position) if name else None
    if name and value and name["libpq"]:
        # It has another keyword beside it and, unlike a call's arguments, no comma between them.
        follows = pattern(rf"{_LIBPQ_KEYWORD}[^\s,]+ *\Z").search(text, max(0, position - 300), name.start())
        precedes = not value[0].endswith(",") and pattern(rf" {{1,8}}{_LIBPQ_KEYWORD}").match(text, value.end())
        value = value if follows or precedes else None
    return (*value.span(1), "password") if value else None
