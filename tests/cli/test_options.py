import argparse
from pathlib import Path

import pytest

from goalkit.cli.commandline import check_from
from goalkit.cli.exits import UsageError
from goalkit.cli.options import duration_seconds


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0.5s", 0.5), ("30m", 1800), ("1.5h", 5400)])
def test_a_time_is_seconds_unless_it_has_a_unit(text, seconds):
    assert duration_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "s", "0", "-1", "nan", "inf", "5ms", "1,5h"])
def test_any_other_time_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError):
        duration_seconds(text)


OPERATORS = ["&& b", "a|b", "; b", "2>&1", "'x' > 'y'", "\nb"]
EXPANSIONS = ["*.orig", "'a'*", "$X", '"${X}"', '"$(cat a)"', "`a`", "~/a", "--in=~", "# a remark"]


@pytest.mark.parametrize("text", [*OPERATORS, *EXPANSIONS])
def test_what_only_a_shell_would_understand_is_refused(text):
    with pytest.raises(UsageError, match="without a shell"):
        check_from("--check", f"test {text}", Path())


@pytest.mark.parametrize(
    "text",
    ["'a && $b *'", '"a\\"|b"', r"{} \;", "a\n", '"^ok$"', r'"\$X"', "HEAD~1", "a#b", 'sh -c "echo $X"'],
)
def test_what_a_shell_would_leave_alone_is_text(text):
    assert check_from("--check", f"env {text}", Path()).words[0] == "env"


@pytest.mark.parametrize(
    "words", ["--key a status --key b", "status --store a --store b", "resume -m a -m b", "list --limit 1 --limit 2"]
)
def test_no_repeated_flag_drops_a_value(cli, words):
    done = cli(*words.split())
    assert (done.code, "given two" in done.err) == (2, True)
