"""How goalkit's own verifiers and checkpointers are called, and cancelled, on an event loop."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

import goalkit
from goalkit import CombinedVerifier, CommandVerifier, FallbackCheckpointer, ModelCheckpointer, ModelVerifier, Verdict
from goalkit.drivers.aio import call_async
from tests.model_server import ModelServer, Reply
from tests.process.processes import eventually, is_gone, pid_in, sleeper
from tests.verifiers.models import COMPLETE, SMALL, connect, request_for


def paused_midway(store, has_begun, *, propose=True, **parts):
    """Pause once `has_begun` returns, and see that the turn ends and leaves no task behind."""

    async def work():
        runtime = goalkit.AsyncRuntime(store, "test", limits=SMALL, **parts)
        await runtime.create("Do it")
        turn = await runtime.begin_turn()
        for number in range(10):
            await turn.record_tool("shell", str(number))
        if propose:
            await turn.call("update_goal", COMPLETE)
        finishing = asyncio.create_task(turn.finish())
        await asyncio.to_thread(has_begun)
        await runtime.pause()
        assert (await asyncio.wait_for(finishing, 20)).pause_kind == "user"
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(work())


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
@pytest.mark.parametrize("propose", [True, False], ids=["verdict", "checkpoint"])
def test_a_pause_cancels_a_request_through_the_compositions(store, sdk, propose, caplog):
    with ModelServer([Reply("Late.", delay_seconds=600)]) as server:
        client = connect(server.url, sdk, is_async=True)
        paused_midway(
            store,
            lambda: eventually(lambda: server.requests),
            propose=propose,
            verifier=CombinedVerifier(CommandVerifier(["true"]), ModelVerifier(client, "judge")),
            checkpointer=FallbackCheckpointer(ModelCheckpointer(client, "writer")),
        )
    assert len(server.requests) == 1
    assert "stands in" not in caplog.text


def test_a_pause_ends_a_command_inside_a_composition_and_asks_no_judge(store, tmp_path):
    judge = Mock()
    verifier = CombinedVerifier(CommandVerifier(sleeper(tmp_path / "pid")), judge)
    paused_midway(store, lambda: pid_in(tmp_path / "pid"), verifier=verifier)
    eventually(lambda: is_gone(pid_in(tmp_path / "pid")))
    judge.assert_not_called()


def test_a_sync_part_keeps_off_the_event_loop():
    def where(request):
        return Verdict(threading.current_thread() is not threading.main_thread(), "Here.")

    assert asyncio.run(call_async(CombinedVerifier(where, where), request_for())).accepted


@pytest.mark.parametrize(
    ("base", "arguments"),
    [(CommandVerifier, [["true"]]), (CombinedVerifier, [CommandVerifier(["true"])] * 2)],
)
def test_a_subclass_that_is_stricter_is_not_bypassed(base, arguments):
    class Stricter(base):
        def __call__(self, request):
            return Verdict(not super().__call__(request).accepted, "Not enough.")

    assert not asyncio.run(call_async(Stricter(*arguments), request_for())).accepted


def test_a_search_that_finds_nothing_in_a_thread_is_an_error_and_no_hang():
    def newest_probe(request):
        return next(record for record in request.evidence if record.tool == "probe")

    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(asyncio.wait_for(call_async(newest_probe, request_for()), 20))


def test_several_commands_run_at_once_and_leave_the_default_executor_free(tmp_path):
    pid_files = [tmp_path / str(number) for number in range(6)]
    request = request_for()

    async def work():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        checks = [asyncio.create_task(call_async(CommandVerifier(sleeper(file)), request)) for file in pid_files]
        await asyncio.sleep(0)
        try:
            return await asyncio.wait_for(asyncio.to_thread(lambda: [*map(pid_in, pid_files)]), 40)
        finally:
            for check in checks:
                check.cancel()
            await asyncio.gather(*checks, return_exceptions=True)

    pids = asyncio.run(work())
    eventually(lambda: all(map(is_gone, pids)))
