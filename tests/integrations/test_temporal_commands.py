"""An update's command lands once. These drive the operation by hand, and need no server."""

import time
from contextlib import suppress
from itertools import count, islice

import pytest

pytest.importorskip("temporalio")

import goalkit
from goalkit.integrations.temporal.commands import apply_command
from goalkit.integrations.temporal.messages import GoalUpdate, UpdateArguments, Verb
from goalkit.testing import ScriptedAgent


def prepare(store, key, verb):
    runtime = goalkit.Runtime(store, key, verifier=goalkit.ask_for_review)
    runtime.create("Do the job")
    if verb is Verb.RESUME:
        runtime.pause()
    arguments = UpdateArguments(text="Words")
    if verb is Verb.DECIDE:
        review = goalkit.run(runtime, ScriptedAgent({"status": "complete", "reason": "It is done."})).review
        arguments = UpdateArguments(review_id=review.id, accepted=False)
    entries = len(runtime.history())
    return runtime, GoalUpdate(key=key, verb=verb, arguments=arguments, at=time.time(), after_entry=entries)


def attempt(store, command):
    """Makes one call to the store each time that it is advanced."""
    operation, answer = apply_command(goalkit.Runtime(store, command.key).operations, command), None
    with suppress(StopIteration):
        while True:
            method, arguments = operation.send(answer)
            answer = method(*arguments)
            yield method


@pytest.mark.parametrize("verb", Verb)
def test_another_attempt_that_lands_at_any_point_of_an_attempt_makes_it_a_success_that_does_nothing(store, verb):
    for calls in count():
        runtime, command = prepare(store, f"after {calls} calls", verb)
        slow, notices = attempt(store, command), []
        runtime.subscribe(notices.append)
        made = list(islice(slow, calls))
        list(attempt(store, command))
        list(slow)
        assert len(runtime.history(after=command.after_entry)) == len(notices) == 1
        if len(made) < calls:
            assert store.commit in made
            return


def test_a_retry_does_not_undo_what_came_after_its_commit(store):
    runtime, command = prepare(store, "chat", Verb.PAUSE)
    for number in range(300):
        runtime.record_user(f"More than a page of the journal: {number}")
    list(attempt(store, command))
    runtime.resume()
    list(attempt(store, command))
    assert runtime.goal.status == "active"


def test_anothers_command_of_the_same_kind_is_not_taken_for_it(store):
    runtime, command = prepare(store, "chat", Verb.RECORD_USER)
    time.sleep(0.02)
    runtime.record_user("Words")
    list(attempt(store, command))
    assert [entry.cause for entry in runtime.history()] == ["create", "user_message", "user_message"]


def test_a_command_that_keeps_losing_to_a_busy_turn_reads_each_entry_once(store, monkeypatch):
    runtime, command = prepare(store, "chat", Verb.PAUSE)
    read, numbers_read = store.read, []
    monkeypatch.setattr(store, "read", lambda *given: numbers_read.extend(given[-1]) or read(*given))
    pausing = attempt(store, command)
    for _ in islice(pausing, 30):
        runtime.record_user("Faster.")
    list(pausing)
    assert runtime.goal.status == "paused"
    assert numbers_read == list(range(2, 32))
