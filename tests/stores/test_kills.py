"""Default drivers that are killed at random lose no acknowledged write. GOALKIT_TEST_KILLS says how many to kill."""

import os
import random
import signal
import time

import goalkit
from tests.audit.tampering import audited
from tests.stores.databases import forked

KEYS = ["a", "b"]


def drive(target, key, acknowledged):
    def agent(turn):
        for _ in range(3):
            text = f"{os.urandom(8).hex()} " * random.choice([1, 10, 500])
            os.write(acknowledged, f"{key} {turn.record_tool('sh', text)} {text[:16]}\n".encode())
        turn.call("update_goal", {"status": "complete", "reason": "Done."})
        return 1

    store = goalkit.open_store(target)
    runtime = goalkit.Runtime(store, key, verifier=lambda _: goalkit.Verdict(False, "Not yet."))
    while goalkit.run(runtime, agent).status == "paused":  # by too many takeovers in a row
        runtime.resume()


def test_random_kills_lose_nothing_and_count_nothing_twice(durable_target, tmp_path):
    draw, kills, log = random.Random(1), int(os.environ.get("GOALKIT_TEST_KILLS", 10)), tmp_path / "acknowledged"
    with goalkit.open_store(durable_target) as store:
        for key in KEYS:
            goalkit.Runtime(store, key).create("Work", budget=goalkit.Budget(tokens=None, turns=None))
    with log.open("ab") as file:
        for _ in range(kills // len(KEYS)):
            size_before = log.stat().st_size
            drivers = [forked(drive, durable_target, key, file.fileno()) for key in KEYS]
            deadline = time.monotonic() + (60 if draw.random() < 0.8 else 0)  # the others die as they start
            while log.stat().st_size == size_before and time.monotonic() < deadline:
                time.sleep(0.002)
            for pid in draw.sample(drivers, len(drivers)):
                time.sleep(draw.uniform(0, 0.1))
                os.kill(pid, signal.SIGKILL)
            assert [os.waitpid(pid, 0)[1] for pid in drivers] == [signal.SIGKILL] * len(drivers)

    writes = [line.split() for line in log.read_text().splitlines()]
    assert len({(key, ref) for key, ref, _ in writes}) == len(writes) > 0
    with goalkit.open_store(durable_target) as store:
        runtimes = {key: goalkit.Runtime(store, key) for key in KEYS}
        assert [write for write in writes if runtimes[write[0]].evidence(write[1]).content[:16] != write[2]] == []
        for key in KEYS:
            report = audited(store, key)
            assert (report.fault, report.goal.tokens_used) == (None, report.goal.turn_count)
    print(f"{kills} kills, {len(writes)} acknowledged writes")
