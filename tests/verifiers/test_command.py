import asyncio
import os
import re

import pytest

import goalkit
from goalkit import CommandVerifier
from goalkit.drivers.aio import call_async
from tests.process.processes import eventually, is_gone, pid_in, python, sleeper
from tests.verifiers.models import judged, request_for


@pytest.fixture
def completion():
    return request_for()


def test_exit_0_accepts():
    assert judged(CommandVerifier(["true"])).status == "complete"


def test_a_failure_rejects_with_the_tail_of_any_amount_of_output(completion):
    verdict = CommandVerifier(python("print('.' * 10**6); raise SystemExit('3 failed')"))(completion)
    assert not verdict.accepted
    assert "exited with code 1" in verdict.reason
    assert verdict.reason.endswith("3 failed")
    assert len(verdict.reason.encode()) < 8000


def test_a_timeout_rejects_with_what_was_printed(completion):
    verdict = CommandVerifier(["sh", "-c", "printf 'test_%s' slow; sleep 60"], timeout_seconds=0.3)(completion)
    assert not verdict.accepted
    assert "timed out after 0.3 s" in verdict.reason
    assert "test_slow" in verdict.reason


def test_a_command_that_cannot_start_is_no_verdict():
    goal = judged(CommandVerifier(["no-such-check"]))
    assert (goal.status, goal.pause_kind) == ("paused", "verifier_error")
    assert "no-such-check" in goal.last_reason


def test_a_blocker_is_let_through_unjudged_and_runs_nothing(tmp_path):
    blocker = {"status": "blocked", "blockerKind": "infeasible", "reason": "The file is not there."}
    goal = judged(CommandVerifier(["touch", tmp_path / "ran"]), blocker)
    assert goal.status == "blocked"
    assert "The file is not there." in goal.last_reason
    assert "no one judged it" in goal.last_reason
    assert not (tmp_path / "ran").exists()


def test_the_folder_and_the_environment_are_the_hosts(tmp_path, completion):
    (tmp_path / "here").touch()
    verifier = CommandVerifier(["/bin/sh", "-c", 'test -e "$NAME"'], cwd=tmp_path, env={"NAME": "here"})
    assert verifier(completion).accepted


@pytest.mark.parametrize("command", ["pytest -q", b"pytest", [], None, ["pytest", 5], ["a\0b"]])
def test_a_command_is_a_list_of_arguments(command):
    with pytest.raises(ValueError, match="list of arguments"):
        CommandVerifier(command)


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_timeout_is_above_zero(seconds):
    with pytest.raises(ValueError, match="timeout_seconds"):
        CommandVerifier(["true"], timeout_seconds=seconds)


def test_the_async_verdict_is_the_same(completion):
    verifier = CommandVerifier(["false"])
    assert asyncio.run(call_async(verifier, completion)) == verifier(completion)


def test_cancelling_ends_the_commands_processes(tmp_path, completion):
    async def cancel_midway():
        task = asyncio.create_task(call_async(CommandVerifier(sleeper(tmp_path / "pid")), completion))
        pid = await asyncio.to_thread(pid_in, tmp_path / "pid")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        eventually(lambda: is_gone(pid))

    asyncio.run(cancel_midway())


def test_a_check_gets_no_secret_unless_the_host_passes_it_and_its_report_has_none(monkeypatch, completion):
    monkeypatch.setenv("PAYMENTS_KEY", "made-up-value-123")
    command = ["/bin/sh", "-c", 'echo "[$PAYMENTS_KEY$OWN_KEY] $PATH"; false']
    assert f"[] {os.environ['PATH']}" in CommandVerifier(command)(completion).reason
    assert "[[hidden OWN_KEY]]" in CommandVerifier(command, env={"OWN_KEY": "another-value"})(completion).reason


def test_a_failure_in_the_middle_reaches_the_reason(completion):
    command = python("print('ok\\n' * 50_000, '--- FA' + 'IL: TestRefund', 'ok\\n' * 50_000, sep=''); exit(1)")
    assert "--- FAIL: TestRefund" in CommandVerifier(command)(completion).reason


@pytest.mark.parametrize("is_async", [False, True])
def test_the_hosts_redact_sees_the_output_before_it_is_cut(store, is_async):
    def redact(text):
        return re.sub(r"(?s)<patient>.*?</patient>", "[private]", text)

    def agent(turn):
        return turn.call("update_goal", {"status": "complete", "reason": "Done."})

    check = CommandVerifier(
        python("print('<pat' + 'ient>' + 'Jane\\n'.upper() * 3000 + '</patient>' + '. ' * 3000); 1/0")
    )
    (runtime := goalkit.Runtime(store, "chat", verifier=check, redact=redact)).create(
        "Work", budget=goalkit.Budget(turns=1)
    )
    if is_async:
        asyncio.run(goalkit.run_async(goalkit.AsyncRuntime(store, "chat", verifier=check, redact=redact), agent))
    else:
        goalkit.run(runtime, agent)
    [reason] = [entry.detail for entry in runtime.history() if entry.cause == "verifier_reject"]
    assert ("[private]" in reason, "JANE" in reason) == (True, False)
