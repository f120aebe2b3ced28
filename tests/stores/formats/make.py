"""Makes the fixtures of a format version: python -m tests.stores.formats.make FOLDER POSTGRES_URL

Run it for a new format, and again until that format is released. After that its folder is never made again, nor edited.
"""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psycopg

import goalkit
from goalkit import Budget, Finding, Limits, Usage, Verdict
from goalkit.core.events import Heartbeat, Redacted, Release
from goalkit.drivers.sync import drive
from goalkit.providers.errors import ErrorKind, ProviderError, ProviderFailure
from goalkit.runtime.attachments import attach
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.testing import ScriptedVerifier
from tests.stores.formats.survey import contents_of, exported, outline_of_the_format

TEXT = "nul \0, 验证, 😀"
DONE = {"status": "complete", "reason": "It passes.", "evidenceRefs": []}
EAGER = Limits(checkpoint_percent=1)


class Death(BaseException):
    """Leaves a turn's ending where it stands, as a killed worker does."""


def die(request):
    raise Death


def fail(request):
    raise RuntimeError("The model is down.")


def take_turn(runtime, proposal=None):
    turn = runtime.begin_turn()
    turn.record_tool("sh", f"1 passed, {TEXT}", arguments="pytest -q")
    if proposal:
        assert json.loads(turn.call("update_goal", proposal))["ok"]
    with suppress(Death):
        turn.finish(tokens=10)


def write_phases(store):
    """A conversation at rest in each phase, under that phase's name."""

    def start(key, verifier=die, budget=Budget(), **options):
        runtime = goalkit.Runtime(store, key, verifier=verifier, **options)
        runtime.create(f"Be {key}", budget=budget)
        return runtime

    def interrupted(request):
        goalkit.Runtime(store, request.key).record_user("Wait!")
        raise Death

    start("ready")
    start("cleared").clear()
    start("running").begin_turn().call("update_goal", DONE)
    turn = start("waiting").begin_turn()
    turn.call("wait_goal", {"seconds": 1, "reason": "The build is slow."})
    turn.finish()
    start("backing off").begin_turn().fail("The provider is busy.")
    take_turn(start("in review", ScriptedVerifier(Verdict.pending("Is it pretty?"))), DONE)
    turn = start("awaiting approval").begin_turn()
    turn.ask_approval("refund", {"amount": 5}, call_id="call_1")
    turn.finish()
    take_turn(start("verifying"), DONE)
    take_turn(start("withdrawn", interrupted), DONE)
    take_turn(start("checkpointing", checkpointer=die, limits=EAGER))
    take_turn(start("paused", fail), DONE)
    take_turn(deferred := start("deferred", fail), DONE)
    deferred.resume()
    blocker = {"status": "blocked", "blockerKind": "infeasible", "reason": "There is no such file."}
    take_turn(start("blocked", ScriptedVerifier(True)), blocker)
    take_turn(start("limited", budget=Budget(turns=1)))
    take_turn(start("complete", ScriptedVerifier(True)), DONE)


def ask(request):
    return Verdict.pending("Is it pretty?", Usage(9, 4, 2, "judge"), findings=[Finding("tests", True, "They pass.")])


def write_review(runtime):
    """The events that format 2 added. It leaves a call open."""
    runtime.set_standing_words("Never push.", by="ann")
    runtime.set_budget(Budget(turns=20))
    attach(runtime.store, runtime.key, "session", "session-1")
    runtime.begin_turn().fail("The quota is spent.", retry_after=600)
    turn = runtime.wake() and runtime.begin_turn()
    drive(turn.operations.repository.apply(Heartbeat(time.time(), turn.id)))
    runtime.pause()
    with suppress(goalkit.StaleTurnError):
        turn.spend(Usage(30, 20, 5, "agent"))
    turn = runtime.resume() and runtime.begin_turn()
    turn.record_tool("sh", f"{TEXT} " * 20, arguments="pytest", agent="helper")
    call = {"id": "call_2", "type": "function", "function": {"name": "sh", "arguments": '{"command": "sleep 9"}'}}
    turn.record_messages([{"role": "assistant", "content": None, "tool_calls": [call]}])
    SupervisedTurn(turn).report_workspace("before", "after", "1 passed")
    turn.call("update_goal", DONE)
    runtime.decide(turn.finish().review.id, accepted=False, reason="Too grey.", by="ann")


def write_approval(runtime):
    """The events that format 3 added."""
    drive(runtime.operations.repository.apply(Redacted(time.time())))
    turn = runtime.begin_turn()
    turn.spend(Usage(10, 0, 5, "agent", usd=0.25))
    runtime.record_user("Refund five.")
    turn.new_user_messages()
    turn.ask_approval("refund", {"amount": 5})
    runtime.decide(turn.finish().approvals[0].id, accepted=True, by="ann")
    turn = runtime.begin_turn()
    turn.ask_approval("refund", {"amount": 5})
    drive(turn.operations.repository.apply(Release(time.time(), turn.id)))
    runtime.begin_turn().fail(ProviderFailure("Overloaded.", ProviderError(ErrorKind.OUTAGE)))
    runtime.wake()


def write_story(store):
    """One conversation with every event, and a context with every edit."""
    verifier = ScriptedVerifier(RuntimeError("The model is down."), Verdict(False, "Not yet.", tokens=5))
    runtime = goalkit.Runtime(store, "story", verifier=verifier, limits=EAGER)
    runtime.create("A false start")
    runtime.clear()
    runtime.create("Another")
    runtime.replace("Pass", budget=Budget(tokens=None, turns=50, seconds=1e12))
    runtime.edit(
        f"Pass, {TEXT}", criteria={"tests": "They pass.", "looks": "It is pretty."}, expect=runtime.goal.version
    )
    runtime.pause(reason="Lunch.")
    runtime.resume(budget=Budget(turns=None))
    runtime.record_user("Use the small data set.")
    runtime.begin_turn().fail("The provider is busy.")
    turn = runtime.begin_turn()
    call = {"id": "call_1", "type": "function", "function": {"name": "sh", "arguments": '{"command": "make"}'}}
    turn.record_messages([{"role": "assistant", "content": "I will build it.", "tool_calls": [call]}])
    turn.record_messages([{"role": "tool", "tool_call_id": "call_1", "content": "Built."}])
    turn.spend(100)
    SupervisedTurn(turn).advise("The check failed.")
    turn.call("wait_goal", {"seconds": 600, "reason": "The build is slow."})
    turn.finish()
    runtime.wake()
    take_turn(runtime, DONE | {"evidenceRefs": ["e3"]})
    runtime.resume()
    runtime.begin_turn()
    rival = goalkit.Runtime(store, "story", verifier=verifier, checkpointer=fail, limits=EAGER)
    rival.begin_turn(takeover=True).finish()
    take_turn(rival)
    write_approval(rival)
    write_review(goalkit.Runtime(store, "story", verifier=ask, limits=Limits(excerpt_bytes=64)))

    context = goalkit.Context(store, "story", limits=goalkit.ContextLimits(block_ops=True))
    context.extend({"role": ("user", "assistant")[n % 2], "content": f"{n} {TEXT}"} for n in range(2))
    context.extend([{"role": "assistant", "content": "word " * 1010}])
    context.extend({"role": ("user", "assistant")[n % 2], "content": f"Message {n}."} for n in range(8))
    summary = "The assistant said one word a thousand times, and then stopped."
    for name, arguments in [
        ("compress", {"ranges": [{"start": "m2", "end": "m3", "topic": "Words", "summary": summary}]}),
        ("compress", {"ranges": [{"start": "m2", "end": "m6", "topic": "More", "summary": summary[:52]}]}),
        ("acp_rewrite", {"blockId": "b2", "summary": summary[:51]}),
        ("acp_rewrite", {"blockId": "b2", "rollback": True}),
        ("acp_retire", {"blockId": "b2"}),
        ("acp_restore", {"blockId": "b2"}),
    ]:
        reply = json.loads(context.call(name, arguments))
        assert reply["ok"], reply


def write_all(target, folder, name):
    """Each store is written by its own commits, so that it holds changes as well as whole states."""
    with goalkit.open_store(target) as store:
        write_phases(store)
        write_story(store)
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(each)}" for key, each in contents_of(store).items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n", "utf-8")


def dump_in_postgres(folder, url):
    """The fixture as pg_dump gives it, less what ties that to one schema or to psql."""
    schema = "fixture_in_the_making"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            write_all(f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}", folder, "postgres_contents")
            command = ["pg_dump", "--no-owner", "--rows-per-insert=1000", f"--schema={schema}", url]
            dump = subprocess.check_output(command, text=True)
        finally:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")
    return re.sub(r"(?m)^(--.*|\\.*|SET .*|SELECT .*|CREATE SCHEMA .*|)\n", "", dump).replace(f"{schema}.", "")


def main(folder, url):
    folder.mkdir(exist_ok=True)
    (folder / "store.sqlite").unlink(missing_ok=True)
    write_all(folder / "store.sqlite", folder, "contents")
    with goalkit.open_store(folder / "store.sqlite") as store:
        (folder / "story.jsonl").write_bytes(exported(store, "story"))
    (folder / "store.sql").write_text(dump_in_postgres(folder, url), "utf-8")
    (folder / "outline.txt").write_text("".join(f"{line}\n" for line in outline_of_the_format()), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
