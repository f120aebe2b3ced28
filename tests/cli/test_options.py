import argparse

import pytest

from goalkit.cli.commandline import shell_warning
from goalkit.cli.options import duration_seconds


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0.5s", 0.5), ("30m", 1800), ("1.5h", 5400)])
def test_a_time_is_seconds_unless_it_has_a_unit(text, seconds):
    assert duration_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "s", "0", "-1", "nan", "inf", "5ms", "1,5h"])
def test_any_other_time_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError):
        duration_seconds(text)


@pytest.mark.parametrize("text", ["a && b", "a|b", "a; b", "a 2>&1", "a 'x' > 'y'", "a\nb"])
def test_an_operator_needs_a_shell(text):
    assert "without a shell" in shell_warning("--check", text)


@pytest.mark.parametrize("text", ["sh -c 'a && b'", 'grep "a\\"|b" f', r"find -exec a {} \;", "a\n", "a 'b\nc'"])
def test_a_quoted_operator_is_text(text):
    assert shell_warning("--check", text) is None
