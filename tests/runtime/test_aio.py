"""What is particular to `AsyncRuntime` and `run_async`."""

import asyncio
import itertools
import sqlite3
import threading
from contextlib import closing

import pytest

import goalkit
from goalkit import AsyncRuntime, Verdict, run_async

COMPLETE = {"status": "complete", "reason": "It is done."}


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 30))


async def accept(request):
    return Verdict(True, "It is.", tokens=5)


async def propose(turn):
    await turn.record_tool("shell", "12 passed", arguments="pytest")
    await turn.call("update_goal", COMPLETE)
    return 100


async def fill_the_catalog(turn):
    for number in range(80):
        await turn.record_tool("shell", f"line {number}")


async def started(store, **options):
    runtime = AsyncRuntime(store, "chat", **{"verifier": accept} | options)
    await runtime.create("Make the tests pass")
    return runtime


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


class Hang:
    """An agent, a verifier or a checkpointer that never answers."""

    def __init__(self):
        self.entered, self.was_cancelled = asyncio.Event(), False

    async def __call__(self, _):
        self.entered.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.was_cancelled = True
            raise


def test_an_async_agent_works_until_an_async_verifier_accepts(any_store):
    prompts, verdicts = [], iter([Verdict(False, "Run them all."), Verdict(True, "They pass.", tokens=5)])

    async def verifier(request):
        return next(verdicts)

    async def agent(turn):
        prompts.append(turn.prompt)
        assert not await turn.should_stop()
        tokens = await propose(turn)
        assert await turn.should_stop()
        return tokens

    async def scenario():
        return await run_async(await started(any_store, verifier=verifier), agent)

    goal = run(scenario())
    assert (goal.status, goal.turn_count, goal.tokens_used) == ("complete", 2, 205)
    assert "Run them all." in prompts[1]


def test_an_async_checkpointer_is_awaited(store):
    async def checkpointer(request):
        return [goalkit.Claim("external_fact", "Eighty lines.", (request.evidence[-1].ref,))]

    async def scenario():
        runtime = await started(store, checkpointer=checkpointer)
        turn = await runtime.begin_turn()
        await fill_the_catalog(turn)
        await turn.finish()
        return await (await runtime.begin_turn()).catalog()

    assert [entry.preview for entry in run(scenario()).entries] == ["Eighty lines."]


def test_an_async_agent_that_raises_fails_its_turn(store):
    async def agent(turn):
        raise ConnectionError("The provider is down.")

    async def scenario():
        return await run_async(await started(store, limits=goalkit.Limits(back_off_seconds=0)), agent)

    goal = run(scenario())
    assert (goal.pause_kind, "The provider is down." in goal.last_reason) == ("turn_failures", True)


def test_a_sync_verifier_does_not_block_the_loop(store):
    async def scenario():
        def verifier(request):
            loop.call_soon_threadsafe(answered.set)
            return Verdict(answered.wait(10), "The loop ran meanwhile, or it did not.")

        loop, answered = asyncio.get_running_loop(), threading.Event()
        return await run_async(await started(store, verifier=verifier), propose)

    assert run(scenario()).turn_count == 1


def test_no_call_of_a_durable_store_is_made_on_the_loop(durable_target, monkeypatch):
    threads = {}

    def watch(kind, name):
        def watched(*arguments):
            threads.setdefault(name, set()).add(threading.current_thread())
            return method(*arguments)

        method = getattr(kind, name)
        monkeypatch.setattr(kind, name, watched)

    async def agent(turn):
        await propose(turn)
        await turn.call("search_evidence", {"query": "passed"})

    async def scenario(store):
        runtime = await started(store)
        await run_async(runtime, agent)
        await runtime.history()

    with goalkit.open_store(durable_target) as store:
        for name in ("document", "write_together", "bodies", "find"):
            watch(type(store._tables), name)
        run(scenario(store))

    assert len(threads) == 4
    assert threading.current_thread() not in set().union(*threads.values())


def test_the_loop_runs_while_another_writer_holds_sqlite(sqlite_target):
    async def scenario(store, rival):
        runtime = await started(store)
        rival.execute("BEGIN IMMEDIATE")
        pausing = asyncio.create_task(runtime.pause())
        assert not (await asyncio.wait([pausing], timeout=0.05))[0]
        rival.execute("ROLLBACK")
        return await pausing

    with goalkit.open_store(sqlite_target) as store, closing(sqlite3.connect(sqlite_target)) as rival:
        assert run(scenario(store, rival)).status == "paused"


@pytest.mark.parametrize("through", ["the same store", "another store object"])
def test_a_pause_cancels_a_verdict_in_flight(durable_target, through):
    async def scenario(store, users_store):
        verifier = Hang()
        running = asyncio.create_task(run_async(await started(store, verifier=verifier), propose))
        await verifier.entered.wait()
        await AsyncRuntime(users_store, "chat").pause()
        return await running, verifier.was_cancelled

    with goalkit.open_store(durable_target) as store, goalkit.open_store(durable_target) as other:
        goal, was_cancelled = run(scenario(store, store if through == "the same store" else other))

    assert (goal.status, goal.pause_kind, was_cancelled) == ("paused", "user", True)


def test_a_pause_cancels_a_checkpoint_in_flight(store):
    async def scenario():
        checkpointer = Hang()
        runtime = await started(store, checkpointer=checkpointer)
        running = asyncio.create_task(run_async(runtime, fill_the_catalog))
        await checkpointer.entered.wait()
        await runtime.pause()
        return (await running).pause_kind, checkpointer.was_cancelled

    assert run(scenario()) == ("user", True)


def test_a_pause_does_not_wait_for_a_sync_verifier_and_drops_its_accept(store):
    async def scenario():
        def verifier(request):
            goalkit.Runtime(store, "chat").pause()
            released.wait(10)
            answered.set()
            return Verdict(True, "Too late.")

        released, answered = threading.Event(), threading.Event()
        goal = await run_async(await started(store, verifier=verifier), propose)
        assert not answered.is_set()
        released.set()
        return goal

    assert run(scenario()).status == goalkit.Runtime(store, "chat").goal.status == "paused"


@pytest.mark.parametrize(
    ("phase", "agent", "turns"), [("agent", None, 1), ("verifier", propose, 1), ("checkpointer", fill_the_catalog, 2)]
)
def test_a_run_cancelled_in_any_call_is_carried_on_with_no_finished_turn_repeated(any_store, phase, agent, turns):
    async def scenario():
        hang = Hang()
        runtime = await started(any_store, **({phase: hang} if agent else {}))
        running = asyncio.create_task(run_async(runtime, agent or hang))
        await hang.entered.wait()
        await cancel(running)
        assert hang.was_cancelled
        assert asyncio.all_tasks() <= before | {asyncio.current_task()}
        return await run_async(AsyncRuntime(any_store, "chat", verifier=accept), propose)

    async def main():
        before.update(asyncio.all_tasks())
        return await asyncio.wait_for(scenario(), 30)

    before = set()
    goal = asyncio.run(main())
    assert (goal.status, goal.turn_count) == ("complete", turns)


def test_a_run_cancelled_in_a_wait_is_carried_on(store):
    async def scenario():
        runtime, waiting = await started(store), asyncio.Event()
        runtime.subscribe(lambda notice: notice.goal.wake_at and waiting.set())
        running = asyncio.create_task(run_async(runtime, lambda turn: turn.call("wait_goal", {"seconds": 600})))
        await waiting.wait()
        await cancel(running)
        assert (await runtime.goal()).wake_at is not None
        await runtime.wake()
        return await run_async(runtime, propose)

    assert run(scenario()).status == "complete"


def test_a_run_cancelled_in_any_write_is_carried_on(tmp_path, monkeypatch):
    """The write goes on in its thread, and lands after the cancellation."""

    async def is_cancelled_in_write(store, number):
        def commit(*arguments):
            if next(writes) == number:
                loop.call_soon_threadsafe(running.cancel)
                gone.wait(0.1)  # the cancelled run may be waiting to write its release
            return real_commit(*arguments)

        runtime, loop = await started(store), asyncio.get_running_loop()
        writes, gone, real_commit = itertools.count(), threading.Event(), type(store._tables).write_together
        with monkeypatch.context() as patch:
            patch.setattr(type(store._tables), "write_together", commit)
            running = asyncio.create_task(run_async(runtime, propose))
            await asyncio.wait([running])
        gone.set()
        assert (await run_async(runtime, propose, takeover_after=0)).status == "complete"
        return running.cancelled()

    for number in itertools.count():
        with goalkit.open_store(tmp_path / f"{number}.db") as store:
            if not run(is_cancelled_in_write(store, number)):
                break

    assert number == 5  # the turn's start, the record, the proposal, the turn's end and the verdict


def test_a_sync_runtime_says_that_an_async_agent_needs_run_async(store):
    runtime = goalkit.Runtime(store, "chat", verifier=accept, limits=goalkit.Limits(back_off_seconds=0))
    runtime.create("Make the tests pass")

    assert "run_async" in goalkit.run(runtime, propose).last_reason


def test_slow_sync_verifiers_do_not_use_up_the_threads_that_storage_needs(sqlite_target):
    goals = 40  # more than the default executor ever has threads
    all_judging = threading.Barrier(goals, timeout=20)

    def verifier(request):
        all_judging.wait()
        return Verdict(True, "It is.")

    async def run_until_stopped(store, key):
        runtime = AsyncRuntime(store, key, verifier=verifier)
        await runtime.create("Work")
        return (await run_async(runtime, propose)).status

    async def main(store):
        return await asyncio.gather(*(run_until_stopped(store, str(number)) for number in range(goals)))

    with goalkit.open_store(sqlite_target) as store:
        assert run(main(store)) == ["complete"] * goals
