"""After each fault, nothing acknowledged is lost and nothing is counted twice."""

import asyncio
import io
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import goalkit
from goalkit.stores.format.parts import Document
from goalkit.testing import ScriptedVerifier
from tests.stores.databases import forked
from tests.stores.proxy import Proxy


def work_until_killed(target, phase):
    def reach(here):
        if here == phase:
            os.kill(os.getpid(), signal.SIGKILL)

    hooks = {"verifier": lambda _: reach("verifying"), "checkpointer": lambda _: reach("checkpointing")}
    runtime = goalkit.Runtime(goalkit.open_store(target), "chat", **hooks)
    runtime.create("Work")
    turn = runtime.begin_turn()
    turn.record_messages([{"role": "assistant", "content": f"step {number}"} for number in range(1, 91)])
    turn.spend(7)
    reach("running")
    if phase == "verifying":
        turn.call("update_goal", {"status": "complete", "reason": "Done."})
    if phase == "waiting":
        turn.call("wait_goal", {"seconds": 3600, "reason": "The build is slow."})
    turn.finish()
    reach(phase)


def causes(runtime):
    return [entry.cause for entry in runtime.history()]


@pytest.mark.parametrize(
    ("phase", "status", "turn_count", "ending", "begins"),
    [
        ("running", "active", 0, "takeover", True),
        ("verifying", "complete", 1, "verifier_accept", False),
        ("checkpointing", "active", 1, "checkpoint", True),
        ("waiting", "active", 1, "wait", False),
        ("ready", "active", 1, "turn_finished", True),
    ],
)
def test_a_worker_killed_in_any_phase_is_taken_over(durable_target, phase, status, turn_count, ending, begins):
    assert os.waitpid(forked(work_until_killed, durable_target, phase), 0)[1] == signal.SIGKILL
    with goalkit.open_store(durable_target) as store:
        runtime = goalkit.Runtime(store, "chat", verifier=ScriptedVerifier(True))
        assert (runtime.goal.open_turn is None) == (phase in ("waiting", "ready"))
        assert (runtime.begin_turn(takeover=True) is not None) == begins
        goal = runtime.goal
        assert (goal.status, goal.turn_count, goal.tokens_used) == (status, turn_count, 7)
        assert (causes(runtime).count(ending), causes(runtime).count("turn_finished")) == (1, turn_count)
        assert all(runtime.evidence(f"e{number}").content == f"step {number}" for number in range(1, 91))


def test_a_run_rides_out_a_crash_of_the_database(own_cluster):
    under_way, back, acknowledged = threading.Event(), threading.Event(), {}

    def agent(turn):
        text = f"output {len(acknowledged)}"
        acknowledged[turn.record_tool("sh", text)] = text
        under_way.set()
        if back.is_set():
            turn.call("update_goal", {"status": "complete", "reason": "Done."})
        return 3

    with goalkit.open_store(own_cluster.url) as store, ThreadPoolExecutor(1) as thread:
        runtime = goalkit.Runtime(store, "restart", verifier=ScriptedVerifier(True))
        runtime.create("Work", budget=goalkit.Budget(turns=None))
        run = thread.submit(goalkit.run, runtime, agent)
        try:
            assert under_way.wait(30)
            with own_cluster.down():
                assert not run.done()
        finally:
            back.set()
        goal, count = run.result(), len(acknowledged)
        assert (goal.status, goal.turn_count, goal.tokens_used) == ("complete", count, 3 * count)
        assert {ref: runtime.evidence(ref).content for ref in acknowledged} == acknowledged
        assert (causes(runtime).count("evidence"), causes(runtime).count("turn_failed")) == (count, 0)


class Scene:
    """A worker whose connections go through a proxy, and a rival whose do not."""

    def __init__(self, proxy, store, direct):
        self.proxy, self.store, self.direct = proxy, store, direct
        self.runtime = goalkit.Runtime(store, "chat", verifier=ScriptedVerifier())
        self.rival = goalkit.Runtime(direct, "chat")

    def texts(self):
        refs = [entry.detail for entry in self.rival.history() if entry.cause in ("evidence", "user_message")]
        return [self.rival.evidence(ref).content for ref in refs]


@pytest.fixture
def scene(postgres_target):
    with (
        Proxy(postgres_target) as proxy,
        goalkit.open_store(proxy.url) as store,
        goalkit.open_store(postgres_target) as direct,
    ):
        yield Scene(proxy, store, direct)
        assert proxy.sprung


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("", ["mine"]),
        ("deliver", ["mine"]),
        ("deliver rival", ["mine", "theirs"]),
        ("rival", ["theirs", "mine"]),
        ("rival deliver", ["theirs", "mine"]),
    ],
)
def test_a_commit_whose_connection_is_lost_lands_once(scene, events, expected):
    def fault(deliver, _):
        for event in events.split():
            deliver() if event == "deliver" else scene.rival.record_user("theirs")

    scene.runtime.create("Work")
    turn, heard = scene.runtime.begin_turn(), []
    scene.runtime.subscribe(heard.append)
    scene.proxy.on_request(b"mine", fault)
    assert turn.record_tool("sh", "mine") == f"e{expected.index('mine') + 1}"
    assert scene.texts() == expected
    assert len(heard) == 1


def test_a_lost_commit_that_arrives_after_its_retry_does_nothing(scene):
    retried, arrived = threading.Event(), threading.Event()

    def fault(deliver, disconnect):
        disconnect()
        retried.wait(30)
        deliver()
        arrived.set()

    scene.runtime.create("Work")
    scene.proxy.on_request(b"mine", fault)
    scene.runtime.record_user("mine")
    retried.set()
    assert arrived.wait(30)
    assert scene.texts() == ["mine"]


def test_a_create_a_finish_and_an_extend_whose_replies_are_lost_count_once(scene):
    def lose_reply_to(mark):
        assert scene.proxy.sprung
        scene.proxy.on_request(mark, lambda deliver, _: deliver())

    lose_reply_to(b"Work")
    scene.runtime.create("Work")
    turn = scene.runtime.begin_turn()
    lose_reply_to(b"turn_finished")
    goal = turn.finish(tokens=5)
    assert (goal, goal.turn_count, goal.tokens_used) == (scene.rival.goal, 1, 5)
    lose_reply_to(b"Hello")
    assert goalkit.Context(scene.store, "chat").extend([{"role": "user", "content": "Hello"}]) == ["m1"]
    assert len(goalkit.Context(scene.direct, "chat").view()) == 1


@pytest.mark.parametrize("events", ["", "deliver", "deliver rival", "rival deliver"])
def test_a_shared_commit_whose_connection_is_lost_lands_once(scene, events):
    def fault(deliver, _):
        for event in events.split():
            deliver() if event == "deliver" else scene.rival.record_user("theirs")

    async def main():
        runtimes = [goalkit.AsyncRuntime(scene.store, key) for key in ("chat", "b", "c")]
        for runtime in runtimes:
            await runtime.create("Work")
        scene.proxy.on_request(b"mine", fault)
        await asyncio.gather(*(runtime.record_user("mine") for runtime in runtimes))
        return [len(await runtime.history()) for runtime in runtimes[1:]]

    assert asyncio.run(main()) == [2, 2]
    assert scene.texts().count("mine") == 1


@pytest.mark.parametrize("mark", [b"mine", b"COMMIT\0"])
def test_commits_made_together_whose_connection_is_lost_land_once(scene, mark):
    first, second = (Document(name, str.encode, bytes.decode) for name in ("first", "second"))
    scene.proxy.on_request(mark, lambda deliver, _: deliver())
    heads = scene.store.commit_together([("chat", document, None, "mine", [], 0) for document in (first, second)])
    assert heads == [scene.direct.load("chat", document, None) for document in (first, second)]


def test_a_delete_whose_reply_is_lost_spares_the_next_conversation(scene):
    def fault(deliver, _):
        deliver()
        scene.rival.create("New work")

    scene.runtime.create("Work")
    scene.proxy.on_request(b"COMMIT\0", fault)
    assert goalkit.delete_conversation(scene.store, "chat")
    assert scene.rival.goal.objective == "New work"


@pytest.mark.parametrize("mark", [b"mine", b"COMMIT\0"])
def test_an_import_whose_connection_is_lost_lands_once(scene, mark):
    scene.rival.create("Work")
    scene.rival.record_user("mine")
    goalkit.export_conversation(scene.direct, "chat", file := io.BytesIO())
    goalkit.delete_conversation(scene.direct, "chat")
    scene.proxy.on_request(mark, lambda deliver, _: deliver())
    assert goalkit.import_conversation(scene.store, io.BytesIO(file.getvalue())) == "chat"
    assert scene.texts() == ["mine"]


def test_a_write_that_cannot_be_confirmed_in_time_says_so(scene, monkeypatch):
    def fault(deliver, _):
        scene.proxy.refusing = True
        deliver()

    scene.runtime.create("Work")
    scene.proxy.on_request(b"mine", fault)
    with monkeypatch.context() as patch:
        patch.setattr("goalkit.stores.postgres.links.OUTAGE_SECONDS", 0.2)
        with pytest.raises(goalkit.StoreError, match="may have landed") as raised:
            scene.runtime.record_user("mine")
    assert raised.value.code == "write_in_doubt"
    scene.proxy.refusing = False
    scene.runtime.record_user("next")
    assert scene.texts() == ["mine", "next"]
