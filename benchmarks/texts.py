"""Seeded text. Each script has its own storage width in CPython, or its own cost in UTF-8 or JSON."""

import random

_WORDS = {
    "ASCII": "tests |passed |in |module |alpha. |the |build |wrote |config, |version |42 |files ",
    "Latin": "vérifié |le |fichier |größer |año |écrit |dans |prüfung, |não |version |à |módulo. ",
    "CJK": "验证|版本|并|写入|文件|测试|通过|模块|配置，|完成。|テスト|결과",
    "Emoji": "🚀|🎉|🐛|🔥|📦|🧪|👍🏽|🟢|🙂|🔧|✅|💥",
    "Escapes": 'FAILED |"tests/a.py"|\n|\t|C:\\tmp\\x |\x1b[31m|\x1b[0m|{"k":"v"}|\r\n|line 3 |boom |\\n',
}
SCRIPTS = tuple(_WORDS)
RESULT_BYTES = 2_048


def text(script: str, size_bytes: int = RESULT_BYTES, seed: int = 0) -> str:
    """As many whole characters as fit `size_bytes` of UTF-8."""
    words = random.Random(f"{script} {seed}").choices(_WORDS[script].split("|"), k=size_bytes)
    return "".join(words).encode()[:size_bytes].decode(errors="ignore")
