import os
import re
import signal
import tracemalloc

import pytest

from goalkit.process import running
from goalkit.process.running import HeadAndTail, run_process
from tests.process.processes import eventually, is_gone, pid_in, python, sleeper


def run(command, **options):
    return run_process(command, **{"output_bytes": 1000, "timeout_seconds": 30, **options})


def test_output_and_errors_come_as_one_stream_with_the_exit_code():
    outcome = run(["sh", "-c", "echo one; echo two >&2; echo three; exit 7"])
    assert (outcome.exit_code, outcome.passed, outcome.output) == (7, False, "one\ntwo\nthree\n")
    assert outcome.transcript == "one\ntwo\nthree\n[The command exited with code 7.]"


def test_a_signal_is_named():
    assert run(["sh", "-c", "kill -9 $$"]).ending == "was killed by signal 9"


def test_arguments_meet_no_shell():
    assert run(["echo", "$HOME; *"]).output == "$HOME; *\n"


def test_input_larger_than_a_pipe_goes_through_while_output_comes_back():
    text = "汉字🙂" * 100_000
    assert run(["cat"], stdin_text=text, output_bytes=2_000_000).output == text


def test_a_command_that_never_reads_its_input_ends_or_times_out():
    assert run(["true"], stdin_text="x" * 1_000_000).passed
    assert "timed out" in run(["sleep", "60"], stdin_text="x" * 1_000_000, timeout_seconds=0.1).ending


def test_bytes_that_are_not_utf8_are_replaced():
    assert run(["printf", r"a\377b\346"]).output == "a\ufffdb\ufffd"


@pytest.mark.parametrize("unit", ["x", "é", "汉", "🙂"])
def test_long_output_keeps_whole_characters_of_its_head_and_tail_and_counts_the_rest(unit):
    text = "start" + unit * 30_000 + "end"
    output = run(["cat"], stdin_text=text).output
    head, cut_bytes, tail = re.split(r"\n\[\.{3} (\d+) bytes cut \.{3}\]\n", output)
    assert text.startswith(head)
    assert text.endswith(tail)
    assert len((head + tail).encode()) + int(cut_bytes) == len(text.encode())
    assert 990 <= len(output.encode()) <= 1000


def test_output_that_just_fits_is_whole():
    assert run(["cat"], stdin_text="x" * 1001, output_bytes=1001).output == "x" * 1001


def test_a_flood_does_not_fill_memory():
    tracemalloc.start()
    try:
        outcome = run(["head", "-c", "30000000", "/dev/zero"])
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcome.passed
    assert peak_bytes < 2_000_000


def test_an_endless_flood_still_times_out():
    assert run(["yes"], timeout_seconds=0.1).ending == "timed out after 0.1 s"


def test_a_stop_ends_the_whole_group(tmp_path):
    pid_file = tmp_path / "pid"
    outcome = run(sleeper(pid_file), should_stop=lambda: bool(pid_in(pid_file)))
    assert (outcome.exit_code, outcome.passed) == (None, False)
    eventually(lambda: is_gone(pid_in(pid_file)))


def test_an_interrupt_ends_the_whole_group(tmp_path):
    def interrupt():
        pid_in(tmp_path / "pid")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(sleeper(tmp_path / "pid"), should_stop=interrupt)
    eventually(lambda: is_gone(pid_in(tmp_path / "pid")))


def test_a_command_that_exits_0_when_told_to_end_has_not_passed(tmp_path):
    script = "trap 'echo bye; exit 0' TERM; touch ready; while :; do sleep 0.01; done"
    outcome = run(["sh", "-c", script], cwd=tmp_path, should_stop=(tmp_path / "ready").exists)
    assert not outcome.passed
    assert "bye" in outcome.output


def test_a_command_that_ignores_sigterm_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "GRACE_SECONDS", 0.05)
    script = "trap '' TERM; echo $$; touch ready; exec sleep 60"
    outcome = run(["sh", "-c", script], cwd=tmp_path, should_stop=(tmp_path / "ready").exists)
    assert is_gone(int(outcome.output))


def test_a_child_left_behind_is_ended_and_not_waited_for():
    outcome = run(["sh", "-c", "sleep 60 & echo $!"])
    assert outcome.passed
    eventually(lambda: is_gone(int(outcome.output)))


def test_a_server_that_is_detached_stays_and_is_not_waited_for_though_it_holds_a_pipe():
    start = "s.Popen(['sleep', '60'], start_new_session=True, stdout=s.DEVNULL)"
    outcome = run(python(f"import subprocess as s; print({start}.pid)"))
    try:
        assert outcome.passed
        assert not is_gone(int(outcome.output))
    finally:
        os.kill(int(outcome.output), signal.SIGKILL)


@pytest.mark.parametrize("size", [1_200, 200_000])
def test_no_part_of_a_secret_is_left_at_a_cut(size):
    secret = "S3CR3T-" * 5
    for shift in range(0, len(secret), 7):
        output = HeadAndTail(1000, lambda text: text.replace(secret, "[hidden]"))
        output.add((" " * shift + f"{secret} " * (size // len(secret))).encode())
        assert not set("S3CRT-") & set(re.sub(r"\d+ bytes", "", output.text()))


def test_a_missing_command_raises():
    with pytest.raises(FileNotFoundError, match="no-such-command"):
        run(["no-such-command"])


def test_standard_error_can_be_read_apart():
    output, errors = [], []
    outcome = run(["sh", "-c", "echo one; echo two >&2"], on_output=output.append, on_errors=errors.append)
    assert (b"".join(output), b"".join(errors)) == (b"one\n", b"two\n")
    assert sorted(outcome.output.split()) == ["one", "two"]
