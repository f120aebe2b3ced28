"""A writer that keeps losing reserves the next commit."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import goalkit
from goalkit.stores.format.parts import Document
from goalkit.testing import ScriptedVerifier

MAIN = Document("main", str.encode, bytes.decode)


@pytest.fixture
def opened(durable_target):
    with goalkit.open_store(durable_target) as store:
        yield store


def test_a_reservation_admits_only_its_ticket_and_ends_with_that_commit(opened):
    head = opened.commit("chat", MAIN, None, "first", [])
    assert [opened.reserve("chat", MAIN, ticket, 10) for ticket in (7, 8, 7)] == [True, False, True]
    assert opened.commit("chat", MAIN, head, "no ticket", []) is None
    assert asyncio.run(opened.run_async(opened.commit, ("chat", MAIN, head, "another ticket", [], 8))) is None
    head = opened.commit("chat", MAIN, head, "second", [], 7)
    assert opened.commit("chat", MAIN, head, "third", []).value == "third"


def test_a_reservation_of_what_was_deleted_does_not_wait(opened):
    assert opened.reserve("chat", MAIN, 7, 10)


@pytest.mark.parametrize("seconds", [0.2, 3600], ids=["its holder died", "the clock was set back"])
def test_a_reservation_that_is_never_used_does_not_stop_the_user(opened, seconds):
    runtime = goalkit.Runtime(opened, "chat")
    runtime.create("Work")
    assert opened.reserve("chat", Document("goal", str.encode, bytes.decode), 7, seconds)
    assert runtime.pause().status == "paused"


@pytest.mark.parametrize("write", ["record", "pause", "messages"])
def test_a_slow_write_lands_beside_a_loop_of_quick_ones(opened, durable_target, write):
    turn_runtime, stop = goalkit.Runtime(opened, "chat", verifier=ScriptedVerifier()), threading.Event()
    turn_runtime.create("Work")
    turn, message = turn_runtime.begin_turn(), [{"role": "user", "content": "Hello"}]

    def loop():
        while not stop.is_set():
            goalkit.Context(opened, "chat").extend(message) if write == "messages" else turn.spend(1)

    with goalkit.open_store(durable_target) as slow, ThreadPoolExecutor(2) as threads:
        real_write = slow._tables.write
        slow._tables.write = lambda *arguments: time.sleep(0.03) or real_write(*arguments)
        runtime = goalkit.Runtime(slow, "chat", verifier=ScriptedVerifier())
        writes = {
            "record": lambda: runtime.current_turn().record_tool("sh", "x" * 2_000_000),
            "pause": runtime.pause,
            "messages": lambda: goalkit.Context(slow, "chat").extend(message),
        }
        threads.submit(loop)
        try:
            assert threads.submit(writes[write]).result(30)
        finally:
            stop.set()
