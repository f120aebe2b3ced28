import os
import pty
from contextlib import suppress
from pathlib import Path

from tests.process.processes import eventually, is_gone, pid_in


def start_on_a_terminal(cli, *arguments):
    ours, theirs = pty.openpty()
    env = {"PATH": os.environ["PATH"], "TERM": "xterm", "COLUMNS": "120", "PYTHONUTF8": "1"}
    process = cli.start(*arguments, stdout=theirs, env=env)
    os.close(theirs)
    return process, open(ours, "rb", buffering=0)


def test_a_terminal_shows_turn_budget_catalog_and_verdict_and_obeys_no_agent(cli):
    agent = r"printf '[blink]hi\033]0;title\007\n'; sleep 0.3"
    process, screen = start_on_a_terminal(cli, "run", "[bold]Work :smile:", *cli.scripts(agent, "true"))
    shown = b""
    with screen, suppress(OSError):  # Linux ends a terminal with EIO
        while chunk := screen.read(4096):
            shown += chunk
    assert process.wait(20) == 0
    for text in (b"[bold]Work :smile:", b"[blink]hi", b"used 0 of 100 turns", b"catalog", b"accepted"):
        assert text in shown
    assert b"\x1b]" not in shown


def test_a_terminal_that_goes_away_still_lets_the_goal_pause(cli):
    process, screen = start_on_a_terminal(cli, "run", "Work", *cli.scripts("echo $$ > pid; sleep 60"))
    pid = pid_in(Path("pid"))
    screen.close()
    process.terminate()
    assert process.wait(20) == 5
    assert cli.goal["status"] == "paused"
    eventually(lambda: is_gone(pid))
