"""Turns, waits and updates, on a real Temporal server."""

import asyncio
import io
import threading

import pytest

pytest.importorskip("temporalio")

from temporalio import activity
from temporalio.client import WorkflowExecutionStatus, WorkflowUpdateFailedError

import goalkit
from goalkit.integrations.temporal import GoalHandle, Standing
from goalkit.integrations.temporal.messages import Verb
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.integrations.hosts import PROPOSAL, async_hosts
from tests.integrations.temporal_rig import DONE, KEY, SOON, accept, on_event_loop, rig_for, stuck, until
from tests.model_server import Call, Reply


def wait(seconds):
    return lambda turn: turn.call("wait_goal", {"seconds": seconds, "reason": "The build is running."})


@on_event_loop
async def test_a_goal_runs_to_its_verdict_and_no_evidence_enters_the_history(store):
    verifier = ScriptedVerifier(goalkit.Verdict(False, "SECRET reject"), goalkit.Verdict(True, "SECRET accept"))
    agent = ScriptedAgent(
        ["SECRET prose", DONE], OSError("SECRET error"), [lambda turn: turn.record_tool("cat", "SECRET"), DONE]
    )
    async with rig_for(store, verifier=verifier, limits=goalkit.Limits(back_off_seconds=0)) as rig, rig.worker(agent):
        standing = await rig.goal.run()
        assert standing == Standing(status="complete", version=rig.runtime.goal.version, turn_count=2)
        assert standing.status is goalkit.Status.COMPLETE
        assert (await rig.execution.result())["status"] == "complete"
        travelled = b"".join(event.SerializeToString() for event in (await rig.execution.fetch_history()).events)
        assert KEY.encode() in travelled
        assert b"SECRET" not in travelled
        assert b"Do the job" not in travelled


@on_event_loop
async def test_an_async_agent_and_verifier_run_in_the_activity(store):
    async def agent(turn):
        await turn.record_tool("whoami", activity.info().activity_type)
        await turn.call("update_goal", DONE)
        return 70

    async def verifier(request):
        return goalkit.Verdict(True, request.evidence[0].content)

    async with (
        rig_for(store) as rig,
        rig.worker(agent, lambda key: goalkit.AsyncRuntime(store, key, verifier=verifier)),
    ):
        await rig.goal.run()
        assert (rig.runtime.goal.last_reason, rig.runtime.goal.tokens_used) == ("goalkit.take_turn", 70)


@on_event_loop
async def test_a_wait_and_a_back_off_are_timers_that_outlive_the_worker(store):
    agent = ScriptedAgent(wait(1), OSError("overloaded"), DONE)
    async with rig_for(store) as rig:
        async with rig.worker(agent):
            await rig.start_workflow(task_timeout=SOON)
            while not await rig.events("timer_started"):
                await asyncio.sleep(0.02)
        async with rig.worker(agent):
            assert (await rig.execution.result())["status"] == "complete"
        entries = rig.runtime.history()
        asked, failed = (next(entry.at for entry in entries if entry.cause == c) for c in ("wait", "turn_failed"))
        _, second, third = (entry.at for entry in entries if entry.cause == "turn_started")
        assert second >= asked + 1
        assert third >= failed + 1
        assert len(await rig.events("activity_task_scheduled")) == 3


@on_event_loop
async def test_wake_and_the_users_words_each_end_a_wait(store):
    agent = ScriptedAgent(wait(3600), wait(3600), DONE)
    async with rig_for(store, poll_seconds=3600) as rig, rig.worker(agent):
        await rig.goal.start()
        await until(lambda: rig.runtime.goal.wake_at)
        await rig.goal.wake()
        await until(lambda: rig.runtime.goal.wake_at and rig.runtime.goal.turn_count == 2)
        await rig.goal.record_user("构建完成了 \ud800")
        assert (await rig.goal.run()).status == "complete"
        assert "构建完成了 \ufffd" in agent.prompts[2]


@on_event_loop
async def test_commands_made_straight_on_the_store_are_noticed_at_the_next_poll(store):
    agent = ScriptedAgent(wait(3600), wait(3600), wait(3600))
    async with rig_for(store, poll_seconds=0.1) as rig, rig.worker(agent):
        running = asyncio.ensure_future(rig.goal.run())
        await until(lambda: rig.runtime.goal.wake_at)
        rig.runtime.record_user("Carry on.")
        await until(lambda: rig.runtime.goal.wake_at and rig.runtime.goal.turn_count == 2)
        rig.runtime.pause()
        assert (await running).status == "paused"
        rig.runtime.resume()
        await until(lambda: rig.runtime.goal.turn_count == 3)
        rig.runtime.clear()
        assert (await rig.execution.result())["status"] is None


@on_event_loop
async def test_start_has_the_store_looked_at_now_and_drives_a_replacement(store):
    async with rig_for(store, poll_seconds=3600) as rig, rig.worker(ScriptedAgent(DONE, DONE)):
        rig.runtime.pause()
        assert (await rig.goal.run()).status == "paused"
        for command in rig.runtime.resume, lambda: rig.runtime.replace("Do the next job"):
            command()
            await rig.goal.start()
            await rig.execution.result()
            assert rig.runtime.goal.status == "complete"


@on_event_loop
async def test_run_does_not_report_the_stop_of_a_deleted_conversation(store):
    async def agent(turn):
        await asyncio.sleep(0.2)
        await turn.record_tool("step", turn.id)

    async with rig_for(store, poll_seconds=3600) as rig, rig.worker(agent):
        rig.runtime.pause()
        for number in range(9):
            rig.runtime.edit(f"Do job {number}")
        assert (await rig.goal.run()).status == "paused"
        # The second stop is the very same standing as the first.
        for _ in range(2):
            goalkit.delete_conversation(store, KEY)
            rig.runtime.create("Start afresh", budget=goalkit.Budget(turns=1))
            assert (await rig.goal.run()).status == rig.runtime.goal.status == "usage_limited"


@on_event_loop
async def test_a_pause_cancels_an_async_agent_though_turns_fill_every_slot(store):
    prompts, cancelled = [], []

    async def agent(turn):
        prompts.append(turn.prompt)
        if "another job" in turn.prompt:
            await turn.call("update_goal", DONE)
            return
        try:
            await stuck(turn)
        finally:
            cancelled.append(turn.id)

    async with rig_for(store) as rig, rig.worker(agent, max_concurrent_activities=1):
        await rig.goal.start()
        await until(lambda: prompts)
        paused = await rig.goal.pause(reason="Lunch.")
        assert (paused.status, rig.runtime.goal.last_reason) == ("paused", "Lunch.")
        await until(lambda: cancelled)
        edited = await rig.goal.edit("Do another job", expect=paused.version)
        await rig.goal.resume(expect=edited.version)
        assert (await rig.goal.run()).turn_count == 1
        assert "turn_failed" not in rig.causes()


@on_event_loop
async def test_after_an_edit_the_next_turn_waits_for_a_sync_agent_to_return(store):
    release, turns = threading.Event(), []

    def agent(turn):
        turns.append(turn)
        release.wait(60)
        turn.call("update_goal", DONE)

    async with rig_for(store) as rig, rig.worker(agent):
        await rig.goal.start()
        await until(lambda: turns)
        await rig.goal.edit("Do another job")
        await asyncio.sleep(0.6)
        assert len(turns) == 1
        release.set()
        assert (await rig.goal.run()).turn_count == 1
        assert "another job" in turns[1].prompt


@on_event_loop
async def test_an_update_resumes_a_goal_that_is_limited_or_blocked(store):
    blocker = {"status": "blocked", "blockerKind": "external", "reason": "The site is down."}
    agent = ScriptedAgent("Started.", [lambda turn: turn.record_tool("curl", "503"), blocker], DONE)
    async with rig_for(store, budget=goalkit.Budget(turns=1), poll_seconds=3600) as rig, rig.worker(agent):
        assert (await rig.goal.run()).status == "usage_limited"
        await rig.goal.resume(budget=goalkit.Budget(turns=5, seconds=600.5))
        assert (await rig.goal.run()).status == "blocked"
        assert rig.runtime.goal.budget.turns == 6
        assert rig.runtime.goal.budget.seconds > 600.5
        # By name and with no argument, as Temporal's own command line sends it.
        await rig.execution.execute_update("resume")
        assert (await rig.goal.run()).status == "complete"


@on_event_loop
async def test_a_refused_command_fails_its_update_and_not_the_workflow(store):
    async with rig_for(store) as rig, rig.worker(stuck):
        with pytest.raises(goalkit.TransitionError, match=r"^The goal is already active") as refusal:
            await rig.goal.resume()
        assert refusal.value.code == "already_active"
        with pytest.raises(goalkit.ConflictError, match="not 99"):
            await rig.goal.pause(expect=99)
        for name, arguments, message in [
            ("edit", [{}], "text must be text"),
            ("edit", [], "text must be text"),
            ("record_user", [], "text must be text"),
            ("resume", [{"budget": {"turn": 5}}], "A budget's fields are"),
            ("pause", [{"expect": "five"}], "Failed decoding arguments"),
            *((verb, [None], "one JSON object") for verb in Verb),
            ("pause", [{}, {}], "3 were given"),
        ]:
            with pytest.raises(WorkflowUpdateFailedError) as failure:
                await rig.execution.execute_update(name, args=arguments)
            assert message in str(failure.value.cause)
        assert (await rig.execution.describe()).status == WorkflowExecutionStatus.RUNNING
        assert rig.causes() == ["create", "turn_started"]


@on_event_loop
async def test_a_person_refuses_and_then_accepts_a_review(store):
    agent = ScriptedAgent(DONE, DONE)
    async with rig_for(store, verifier=goalkit.ask_for_review, poll_seconds=3600) as rig, rig.worker(agent):
        first = await rig.goal.run()
        assert (first.status, first.review_id) == ("paused", rig.runtime.goal.review.id)
        await rig.goal.decide(first.review_id, accepted=False, reason="Add a test.", by="ada")
        second = await rig.goal.run()
        assert "Add a test." in agent.prompts[1]
        with pytest.raises(goalkit.ConflictError, match="decided or withdrawn"):
            await rig.goal.decide(first.review_id, accepted=True)
        for accepted in None, "no", 1:
            with pytest.raises(WorkflowUpdateFailedError):
                await rig.execution.execute_update("decide", {"review_id": second.review_id, "accepted": accepted})
        assert (await rig.goal.decide(second.review_id, accepted=True, by="grace")).status == "complete"
        assert (await rig.execution.result())["turn_count"] == 2
        assert [entry.by for entry in rig.runtime.history() if entry.by] == ["ada", "grace"]


@pytest.mark.parametrize("is_async", [False, True])
@on_event_loop
async def test_an_agents_turn_cannot_decide(store, is_async):
    async def approve(turn):
        await GoalHandle(rig.client, "other", task_queue=rig.queue).decide(review.id, accepted=True)

    other = goalkit.Runtime(store, "other", verifier=goalkit.ask_for_review)
    other.create("Do the other job")
    review = goalkit.run(other, ScriptedAgent(DONE)).review
    agent = approve if is_async else lambda turn: asyncio.run(approve(turn))
    async with rig_for(store, limits=goalkit.Limits(turn_failures=1)) as rig, rig.worker(agent):
        await rig.goal.run()
        assert "Only a person can decide" in rig.runtime.goal.last_reason
        assert other.goal.review == review


@on_event_loop
async def test_commands_carry_criteria_and_their_author_and_are_redacted(store):
    runtime = goalkit.Runtime(store, KEY, verifier=stuck, redact=lambda text: text.replace("SECRET", "[hidden]"))
    async with rig_for(store) as rig, rig.worker(stuck, lambda key: runtime):
        await rig.goal.pause(reason="SECRET", by="ada")
        await rig.goal.edit(criteria={"tests": "They pass with SECRET."}, by="ada")
        await rig.goal.record_user("It is SECRET.", by="grace")
        await rig.goal.resume(by="ada")
        await rig.goal.wake(by="cron")
        assert (runtime.goal.objective, runtime.goal.criteria) == ("Do the job", {"tests": "They pass with [hidden]."})
        assert [entry.by for entry in runtime.history() if entry.by] == ["ada", "ada", "grace", "ada", "cron"]
        goalkit.export_conversation(store, KEY, exported := io.BytesIO())
        assert b"SECRET" not in exported.getvalue()


@on_event_loop
async def test_a_usage_limit_is_waited_out_on_a_timer(store):
    agent = ScriptedAgent(lambda turn: turn.fail("Come back later.", retry_after=1), DONE)
    async with rig_for(store) as rig, rig.worker(agent):
        assert (await rig.goal.run()).turn_count == 1
        limited, started = [each.at for each in rig.runtime.history() if each.cause in ("limit_wait", "turn_started")][
            1:
        ]
        assert started >= limited + 1


@on_event_loop
async def test_a_key_with_no_goal_is_an_error(store):
    async with rig_for(store) as rig, rig.worker(stuck):
        rig.runtime.clear()
        for method in rig.goal.run, rig.goal.pause:
            with pytest.raises(goalkit.TransitionError, match="There is no goal"):
                await method()


@on_event_loop
async def test_no_update_is_lost_or_repeated_across_continue_as_new(store):
    async def agent(turn):
        await turn.record_tool("step", turn.id)
        if len(heard) == len(messages):
            await turn.call("update_goal", DONE)

    async def say(texts, gap_seconds):
        for text in texts:
            await asyncio.sleep(gap_seconds)
            heard.append(await rig.goal.record_user(text))

    messages, heard = [f"message {number}" for number in range(5)], []
    async with rig_for(store, budget=goalkit.Budget(turns=None)) as rig, rig.worker(agent):
        await rig.start_workflow(history_events=1)
        await asyncio.gather(say(messages[:3], 0.1), say(messages[3:], 0.45))
        standing = await rig.goal.run()
        entries = rig.runtime.history()
        stored = [rig.runtime.evidence(entry.detail).content for entry in entries if entry.cause == "user_message"]
        assert sorted(stored) == sorted(messages)
        assert (standing.status, standing.turn_count) == ("complete", rig.causes().count("turn_started"))
        runs = await rig.histories()
        accepted = "workflow_execution_update_accepted_event_attributes"
        assert sum(any(event.HasField(accepted) for event in run.events) for run in runs) > 1


@on_event_loop
async def test_an_agent_that_overruns_fails_its_turn(store):
    limits = goalkit.Limits(turn_failures=1)
    async with rig_for(store, limits=limits, turn_seconds=0.1) as rig, rig.worker(stuck):
        assert (await rig.goal.run()).status == "paused"
        assert "over 0.1 s. If it needs longer, raise turn_seconds." in rig.runtime.goal.last_reason


@on_event_loop
async def test_a_lambda_that_hides_an_async_agent_is_told_so(store):
    async with rig_for(store, limits=goalkit.Limits(turn_failures=1)) as rig, rig.worker(lambda turn: stuck(turn)):
        assert (await rig.goal.run()).status == "paused"
        assert "Make it an async def" in rig.runtime.goal.last_reason


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf"), "60", True, None])
def test_a_timing_is_a_number_of_seconds(seconds):
    with pytest.raises(ValueError, match="poll_seconds must be"):
        GoalHandle(None, KEY, task_queue="goals", poll_seconds=seconds)


@on_event_loop
async def test_text_too_long_for_an_update_is_refused_and_the_longest_arrives(store):
    async with rig_for(store) as rig, rig.worker(stuck):
        with pytest.raises(ValueError, match="too much for an update"):
            await rig.goal.record_user("字" * 166_667)
        await rig.goal.record_user("字" * 166_666)
        assert rig.runtime.evidence("e1").content == "字" * 166_666


@async_hosts
@on_event_loop
async def test_a_quota_and_an_approval_stop_a_frameworks_goal_and_the_handle_carries_it_on(host):
    def refund(cents: int) -> str:
        """Refund."""
        paid.append(cents)
        return "refunded"

    def runtime_for(key):
        return goalkit.AsyncRuntime(host.store, key, verifier=accept, quota=lambda key: next(refusals, None))

    def agent_for(key):
        return host.agent(needs_approval=[refund], history=goalkit.AsyncContext(host.store, key))

    paid, refusals = [], iter(["Acme is over its quota."])
    host.script([Reply(calls=[Call("refund", {"cents": 300})]), PROPOSAL])
    host.runtime.clear()
    host.agent()  # if a package is missing, this skips the test; an activity would be tried again for ever
    async with rig_for(host.store) as rig, rig.worker(None, runtime_for, agent_for):
        assert ((await rig.goal.run()).status, rig.runtime.goal.limit_kind) == ("usage_limited", "quota")
        await rig.goal.resume()
        [approval_id] = (await rig.goal.run()).approval_ids
        assert paid == []
        await rig.goal.decide(approval_id, accepted=True)
        assert ((await rig.goal.run()).status, paid) == ("complete", [300])


@pytest.mark.parametrize("first", ["run", "workflow"])
@on_event_loop
async def test_a_workflow_and_a_default_run_leave_each_others_live_turn_alone(store, first):
    async def agent(turn):
        turns.append(turn.id)
        await release.wait()
        await turn.call("update_goal", DONE)

    def run():
        return asyncio.ensure_future(goalkit.run_async(goalkit.AsyncRuntime(store, KEY, verifier=accept), agent))

    turns, release = [], asyncio.Event()
    async with rig_for(store, poll_seconds=0.1) as rig, rig.worker(agent):
        running = run() if first == "run" else await rig.goal.start()
        await until(lambda: turns)
        running = running or run()
        await rig.goal.start()
        while first == "run" and not await rig.events("timer_started"):
            await asyncio.sleep(0.02)
        await asyncio.sleep(0)  # in which a run on a store in memory makes its first try
        release.set()
        assert ((await running).status, len(turns), "takeover" in rig.causes()) == ("complete", 1, False)


@on_event_loop
async def test_a_commands_secrets_stay_out_of_the_history(store):
    token = "ghp_" + "a1B2" * 9
    async with rig_for(store, redact=lambda text: text.replace("Jane", "[name]")) as rig, rig.worker(stuck):
        await rig.goal.record_user(f"Jane's token is {token}.")
        travelled = b"".join(event.SerializeToString() for event in (await rig.execution.fetch_history()).events)
        assert (b"[name]" in travelled, b"Jane" in travelled, token.encode() in travelled) == (True, False, False)
        await rig.execution.execute_update("pause", {"reason": "Hold on."})
        assert rig.runtime.goal.last_reason == "Hold on."
