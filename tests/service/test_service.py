"""The example service under uvicorn: two processes on PostgreSQL, a real HTTP client, and a kill -9."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

httpx = pytest.importorskip("httpx")
pytest.importorskip("starlette")
pytest.importorskip("uvicorn")

# The example as it is, but with a short lease, and a model whose very first request names its process and hangs.
WORKER = """
import asyncio, os, socket, sys, goalkit, service, uvicorn

class ShortLease(goalkit.AsyncRuntime):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options, limits=goalkit.Limits(lease_seconds=2))

async def hang_once(messages, choose=service.choose_refund):
    try:
        os.symlink(str(os.getpid()), "hung")
    except FileExistsError:
        return await choose(messages)
    await asyncio.Event().wait()

goalkit.AsyncRuntime, service.choose_refund = ShortLease, hang_once
uvicorn.Server(uvicorn.Config(service.app, log_level="warning")).run([socket.socket(fileno=int(sys.argv[1]))])
"""


@pytest.fixture
def workers(postgres_target, tmp_path):
    """By its process id, each process and a client of it."""
    examples = Path(__file__).parents[2] / "docs" / "examples"
    environment = {"STORE": postgres_target, "PYTHONPATH": str(examples), "PYTHONDONTWRITEBYTECODE": "1"}
    with ExitStack() as stack:
        started = {}
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                command, url = [sys.executable, "-c", WORKER, str(listener.fileno())], "http://127.0.0.1:{1}"
                process = subprocess.Popen(command, cwd=tmp_path, env=environment, pass_fds=[listener.fileno()])
                stack.enter_context(process)
                stack.callback(process.kill)
                client = httpx.Client(base_url=url.format(*listener.getsockname()), timeout=60, trust_env=False)
            started[process.pid] = process, stack.enter_context(client)
        yield started


def follow(client, heard, until):
    """Add to `heard` the events after those in it, as a browser does when it reconnects."""
    headers = {"Last-Event-ID": str(heard[-1]["id"])} if heard else {}
    with client.stream("GET", "/acme/chat/events", headers=headers) as response:
        lines = filter(None, response.iter_lines())
        for id_line, data_line in zip(lines, lines, strict=True):
            heard.append({"id": int(id_line.removeprefix("id: ")), **json.loads(data_line.removeprefix("data: "))})
            if until(heard[-1]):
                return heard[-1]
    raise AssertionError("The stream ended.")


def test_a_goal_is_steered_approved_followed_and_billed_though_its_worker_is_killed(workers, tmp_path):
    heard, (_, any_client) = [], next(iter(workers.values()))
    any_client.post("/acme/chat/goal", json={"objective": "Refund order 7."}).raise_for_status()
    while not (tmp_path / "hung").is_symlink():
        assert all(process.poll() is None for process, _ in workers.values())
        time.sleep(0.02)
    doomed, its_client = workers.pop(int(os.readlink(tmp_path / "hung")))
    [(_, client)] = workers.values()

    its_client.post("/acme/chat/messages", json={"text": "Refund only 300."}).raise_for_status()
    follow(its_client, heard, until=lambda event: event["records"] == ["Refund only 300."])
    doomed.kill()

    [call] = follow(client, heard, until=lambda event: event["approvals"])["approvals"]
    assert json.loads(call["arguments"]) == {"usd": 300}
    assert client.post("/acme/chat/decisions", json={"id": call["id"], "accepted": "no"}).status_code == 400
    client.post("/acme/chat/decisions", json={"id": call["id"], "accepted": True}).raise_for_status()
    follow(client, heard, until=lambda event: event["status"] == "complete")

    assert [event["id"] for event in heard] == [*range(1, len(heard) + 1)]
    assert [event["cause"] for event in heard].count("takeover") == 1
    assert [text for event in heard for text in event["records"]].count("Paid.") == 1
    assert client.post("/acme/chat/decisions", json={"id": call["id"], "accepted": True}).status_code == 409
    assert client.get("/acme/bill").json() == {"tokens": 2560, "usd": 0.02}
    assert client.get("/acm/bill").json() == {"tokens": 0, "usd": 0}
