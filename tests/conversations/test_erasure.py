import io
import json
import random
import shutil
import threading
from pathlib import Path

import pytest

import goalkit
from goalkit.conversations.erasure import redact_conversation
from goalkit.runtime.attachments import attach, attachment
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.audit.tampering import audited

NAME = 'Zoë "Q" Xylander'
DONE = {"status": "complete", "reason": "Done."}
MESSAGES = [{"role": ("user", "assistant")[n % 2], "content": f"{n} {NAME} " + "word " * 200} for n in range(16)]


def erase(text):
    return text.replace(NAME, "[erased]")


def exported(store, key="chat"):
    goalkit.export_conversation(store, key, file := io.BytesIO())
    return file.getvalue()


def tell_all(store):
    """The name goes wherever a text can. The goal is left with a turn open."""
    verifier = ScriptedVerifier(goalkit.Verdict(False, f"Ask {NAME}."), True)
    runtime = goalkit.Runtime(store, "chat", verifier=verifier)
    runtime.create(f"Greet {NAME}", by=NAME)
    runtime.replace(f"{'x' * 3978} {NAME} {'y' * 9000}", criteria={"sent": f"{NAME} has it"})
    runtime.set_standing_words(f"I am {NAME}.")
    runtime.pause(reason=f"{NAME} is away")
    runtime.resume()
    turn = runtime.begin_turn()
    for number in range(90):  # enough for a checkpoint, and so that previews and claims are cut inside the name
        turn.record_tool("mail", f"{'.' * (20 + number % 60)}{NAME}{'.' * 150}{NAME}" * 2, arguments={"n": number})
    turn.record_tool("mail", {"to": NAME}, arguments={NAME: [NAME]}, agent=NAME)
    turn.call("update_goal", {"status": "complete", "reason": f"{NAME} has it."})
    turn.finish()
    turn = runtime.begin_turn()
    for length in range(228, 240):
        turn.record_assistant("." * length + NAME)
    call = {"id": "c1", "type": "function", "function": {"name": "mail", "arguments": json.dumps({"to": NAME})}}
    turn.record_messages([{"role": "assistant", "tool_calls": [call]}])
    attach(store, "chat", "guard", json.dumps({"files": [NAME]}))
    context = goalkit.Context(store, "chat")
    context.extend(MESSAGES)
    fold = {"start": "m2", "end": "m10", "topic": NAME, "summary": f"{NAME} said many words. " * 4}
    assert json.loads(context.call("compress", {"ranges": [fold]}))["ok"]
    return runtime, turn, context


def test_no_piece_of_a_text_is_left_and_all_that_was_live_goes_on(any_store, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    _, turn, context = tell_all(any_store)
    (folder := any_store.folder_for("chat")).joinpath("file").write_text(NAME)
    assert "Zoë" in str(context.view())

    redact_conversation(any_store, "chat", erase)

    assert [piece for piece in (b"Zo", b"Xy", b"der.") if piece in exported(any_store)] == []
    assert not folder.exists()
    assert "Zoë" not in str(context.view()) + str(context.originals("b1"))
    assert json.loads(attachment(any_store, "chat", "guard")) == {"files": ["[erased]"]}
    for query, is_found in ("xylander", False), ("[erased]", True):
        assert bool(json.loads(turn.call("search_evidence", {"query": query}))["hits"]) == is_found
        assert bool(json.loads(context.call("search_context", {"query": query}))["hits"]) == is_found
    turn.call("update_goal", DONE)
    assert turn.finish().status == "complete"
    report = audited(any_store, "chat")
    assert (report.fault, report.redacted_at is None) == (None, False)
    goalkit.import_conversation(any_store, io.BytesIO(exported(any_store)), key="copy")
    assert audited(any_store, "copy").fault is None


@pytest.mark.parametrize("function", [str, lambda text: "", lambda text: f"name {random.random()}"])
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_whatever_the_function_does_every_goal_passes_its_audit_and_goes_on(function, version, tmp_path):
    stored = Path(__file__).parents[1] / "stores" / "formats" / version / "store.sqlite"
    with goalkit.open_store(shutil.copy(stored, tmp_path)) as old, goalkit.open_store(":memory:") as store:
        for key, goal in goalkit.list_conversations(old):
            goalkit.import_conversation(store, io.BytesIO(exported(old, key)))
            for _ in range(2):
                redact_conversation(store, key, function)
                assert audited(store, key).fault is None, key
            if goal and goal.status == "active" and not goal.wake_at:
                runtime = goalkit.Runtime(store, key, verifier=ScriptedVerifier(True))
                assert goalkit.run(runtime, ScriptedAgent(DONE), takeover_after=0).status == "complete", key
                assert audited(store, key).fault is None, key


def test_a_function_that_raises_changes_nothing(any_store):
    def fail_late(text):
        return 1 / 0 if "many words" in text else erase(text)

    tell_all(any_store)
    before = exported(any_store)
    with pytest.raises(ZeroDivisionError):
        redact_conversation(any_store, "chat", fail_late)
    assert exported(any_store) == before


def test_a_verdict_that_saw_the_old_text_does_not_store_it_again(store):
    def verifier(request):
        if NAME in request.objective:
            redact_conversation(store, "chat", erase)
        return goalkit.Verdict(True, f"{request.objective} is done.")

    runtime = goalkit.Runtime(store, "chat", verifier=verifier)
    runtime.create(f"Greet {NAME}")
    assert goalkit.run(runtime, ScriptedAgent(DONE)).status == "complete"
    assert (b"Xylander" in exported(store), audited(store, "chat").fault) == (False, None)


def test_a_busy_worker_neither_starves_it_nor_loses_a_write(durable_target):
    def write():
        while not is_done.is_set():
            refs.append(runtime.record_user("Hello"))

    is_done, refs = threading.Event(), []
    with goalkit.open_store(durable_target) as store:
        (runtime := goalkit.Runtime(store, "chat")).create(f"Greet {NAME}")
        (writer := threading.Thread(target=write)).start()
        try:
            redact_conversation(store, "chat", lambda text: is_done.wait(0.0005) or erase(text))
        finally:
            is_done.set()
            writer.join()
        assert runtime.goal.objective == "Greet [erased]"
        assert (audited(store, "chat").fault, audited(store, "chat").records) == (None, len(refs))


@pytest.mark.parametrize("how", ["redact", "delete"])
def test_no_old_byte_stays_in_sqlites_files_even_where_it_has_moved_rows(how, tmp_path):
    def is_in_a_file(number):
        return any(f"secret {number};".encode() in file.read_bytes() for file in tmp_path.iterdir())

    draw = random.Random(1)
    with goalkit.open_store(tmp_path / "goals.db") as store:
        store._tables._database._connections.writer.execute("PRAGMA synchronous = OFF")
        runtimes = [goalkit.Runtime(store, f"k{number}") for number in range(20)]
        for runtime in runtimes:
            runtime.create("Work")
        for number in draw.choices(range(20), k=1000):
            runtimes[number].record_user(f"secret {number};" * draw.randint(1, 30))
        for number in range(15):
            if how == "delete" or number < 12:
                goalkit.delete_conversation(store, f"k{number}")
            else:
                redact_conversation(store, f"k{number}", lambda text: text.replace("secret", "-"))
                assert not any(map(is_in_a_file, range(number + 1)))
    assert [*filter(is_in_a_file, range(20))] == [*range(15, 20)]


def test_a_reader_that_keeps_the_old_bytes_is_reported(sqlite_target, monkeypatch):
    monkeypatch.setattr("goalkit.stores.sqlite.connections.BUSY_SECONDS", 0.05)
    with goalkit.open_store(sqlite_target) as store:
        goalkit.Runtime(store, "chat").create(f"Greet {NAME}")
        with store.snapshot("chat"), pytest.raises(goalkit.StoreError, match="Call again"):
            redact_conversation(store, "chat", erase)
        redact_conversation(store, "chat", erase)
        assert b"Xylander" not in Path(sqlite_target + "-wal").read_bytes() + Path(sqlite_target).read_bytes()
