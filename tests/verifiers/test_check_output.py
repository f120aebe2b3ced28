import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkit.verifiers.check_output import shorten_output

# For each tool: a line that reports no failure, and the lines that report one.
TOOLS = {
    "go": ("ok  \tshop/errors/pkg{}\t(cached)", "--- FAIL: TestRefund (0.00s)\n    refund_test.go:9: got 3"),
    "pytest": ("tests/test_errors.py::test_failure_{} PASSED", "tests/test_errors.py::test_refund FAILED"),
    "unittest": ("test_error_{} (shop.Test) ... ok", "ERROR: test_refund (shop.Test)"),
    "jest": ("  ✓ shows error {} (2 ms)", "  ● Cart › refunds\n\n    expect(received).toBe(expected)"),
    "mocha": ("    ✔ fails with error {}", "    1) refunds in full"),
    "tap": ("ok {} - exception", "not ok 700 - refund"),
    "cargo": ("test cart::case_{} ... ok", "thread 'refund' panicked at src/lib.rs:4:5:\nleft: 3"),
    "rustc": ("   Compiling crate{} v0.1.0", "error[E0308]: mismatched types\n --> src/lib.rs:4:5"),
    "tsc": ("src/part{}.ts", "src/refund.ts(4,5): error TS2322: Type 'string' is not assignable."),
    "gcc": ("part{}.c:1:1: warning: unused variable", "refund.c:4:5: error: expected ';'"),
    "make": ("make[1]: Entering directory 'part{}'", "make[1]: *** [Makefile:4: refund] Error 2"),
    "colours": ("\x1b[32mPASS\x1b[0m part{}", "\x1b[31mFAIL\x1b[0m refund"),
    "a flood of logs": ("2026-01-01 ERROR: request {} failed as planned", "FAILED tests/test_cart.py::test_refund"),
    "a flood of failures": ("FAILED test_size[{}]", "FAILED test_refund"),
    "unknown": ("checked 部分 {}", "退款的金额不对"),
}


@pytest.mark.parametrize(("good", "bad"), TOOLS.values(), ids=TOOLS)
def test_a_failure_in_the_middle_is_kept_with_the_head_and_the_tail(good, bad):
    lines = [good.format(number) for number in range(1500)]
    lines[700] = bad
    short = shorten_output("\n".join(["Starting.", *lines, "The summary."]), 6000)
    assert (short.startswith("Starting."), bad in short, short.endswith("The summary.")) == (True, True, True)
    assert 5000 < len(short.encode()) <= 6000


def test_every_failure_is_named_before_any_is_explained():
    blocks = (f"--- FAIL: Test{name}\n" + "    a long explanation\n" * 99 for name in "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert shorten_output("".join(blocks), 6000).count("--- FAIL") == 26


@given(
    st.lists(st.builds(str.__mul__, st.sampled_from(["FAIL 验", "\n", "ok\n", "😀", "FAIL\n"]), st.integers(1, 300))),
    st.integers(0, 3000),
)
def test_the_result_fits_and_text_that_fits_is_left_alone(pieces, max_bytes):
    short = shorten_output(text := "".join(pieces), max_bytes)
    assert len(short.encode()) <= max_bytes
    assert short == text or len(text.encode()) > max_bytes


def test_no_cut_goes_through_a_word_that_the_host_may_want_to_redact():
    line = " ".join(["CUSTOMER-4711-0815"] * 50)
    short = shorten_output(f"{line}\n" * 20 + f"FAIL {line}\n" + f"{line}\n" * 20, 6000)
    assert set(re.sub(r"\[\.\.\..*?]", "", short).split()) == {"FAIL", "CUSTOMER-4711-0815"}
