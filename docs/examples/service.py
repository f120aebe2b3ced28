"""A support service on Starlette. Each process answers HTTP and works on goals, and they share only the store.

    STORE=postgresql://… uvicorn service:app --workers 2

    POST /TENANT/CHAT/goal       {"objective": …}          start the conversation's next goal
    POST /TENANT/CHAT/messages   {"text": …}               steer it
    POST /TENANT/CHAT/decisions  {"id": …, "accepted": …}  approve or refuse a tool call
    GET  /TENANT/CHAT/events                               follow it; a client resumes with Last-Event-ID
    GET  /TENANT/bill?since=SECONDS                        what the tenant has spent

`python service.py` shows a client at work. A real service adds authentication, and takes the tenant from it.
"""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

import goalkit

store = goalkit.open_store(os.environ.get("STORE", "goals.db"))


async def choose_refund(messages: list[str]) -> dict[str, int]:
    """This stands in for a model. With a framework, its `GoalAgent` takes the place of `agent`."""
    return {"usd": 300 if "300" in " ".join(messages) else 500}


async def agent(turn: goalkit.AsyncTurn) -> goalkit.Usage:
    approved = [json.loads(call.arguments) for call in await turn.approved_calls()]
    refund = approved[0] if approved else await choose_refund([turn.prompt, *await turn.new_user_messages()])
    if (await turn.ask_approval("refund", refund)).status == "approved":
        await turn.record_tool("refund", "Paid.", arguments=refund)
        await turn.call("update_goal", {"status": "complete", "reason": "The refund is paid."})
    return goalkit.Usage(input_tokens=1200, output_tokens=80, usd=0.01)


def verifier(request: goalkit.VerificationRequest) -> goalkit.Verdict:
    return goalkit.Verdict(any(record.content == "Paid." for record in request.evidence), "A refund needs a receipt.")


def runtime_of(request: Request) -> goalkit.AsyncRuntime:
    return goalkit.AsyncRuntime(store, "{tenant}/{chat}".format(**request.path_params))


@asynccontextmanager
async def working(app: Starlette) -> AsyncIterator[None]:
    serving = goalkit.serve(store, lambda key: (goalkit.AsyncRuntime(store, key, verifier=verifier), agent))
    async with asyncio.TaskGroup() as tasks:
        worker = tasks.create_task(serving)
        yield
        worker.cancel()


async def start(request: Request) -> Response:
    goal = await runtime_of(request).next_goal((await request.json())["objective"], budget=goalkit.Budget(usd=5))
    return JSONResponse({"id": goal.id})


async def steer(request: Request) -> Response:
    return JSONResponse({"ref": await runtime_of(request).record_user((await request.json())["text"])})


async def decide(request: Request) -> Response:
    body = await request.json()
    goal = await runtime_of(request).decide(body["id"], accepted=body["accepted"], reason=body.get("reason", ""))
    return JSONResponse({"status": goal.status})


async def follow(request: Request) -> Response:
    runtime = runtime_of(request)
    events = runtime.events(after=int(request.headers.get("Last-Event-ID", 0)))

    async def lines() -> AsyncIterator[str]:
        async for event in events:
            goal = await runtime.goal() if event.status == "paused" else None
            asks = [{"id": call.id, "arguments": call.arguments} for call in goal.approvals] if goal else []
            data = {"cause": event.cause, "status": event.status, "records": [each.content for each in event.records]}
            yield f"id: {event.seq}\ndata: {json.dumps(data | {'approvals': asks})}\n\n"

    return StreamingResponse(lines(), media_type="text/event-stream")


def bill(request: Request) -> Response:  # Starlette gives a plain function a thread, in which it may block
    since = float(request.query_params.get("since", 0))
    usage = goalkit.sum_usage(store, prefix=request.path_params["tenant"] + "/", since=since)
    return JSONResponse({"tokens": usage.total_tokens, "usd": usage.usd or 0})


def refuse(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 400 if isinstance(error, ValueError | KeyError) else 409)


app = Starlette(
    routes=[
        Route("/{tenant}/{chat}/goal", start, methods=["POST"]),
        Route("/{tenant}/{chat}/messages", steer, methods=["POST"]),
        Route("/{tenant}/{chat}/decisions", decide, methods=["POST"]),
        Route("/{tenant}/{chat}/events", follow),
        Route("/{tenant}/bill", bill),
    ],
    exception_handlers=dict.fromkeys([goalkit.ConflictError, goalkit.TransitionError, ValueError, KeyError], refuse),
    lifespan=working,
)


async def demonstrate() -> None:
    listener, server = socket.create_server(("127.0.0.1", 0)), uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    running = asyncio.create_task(server.serve([listener]))
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}/acme", timeout=60) as client:
        await client.post("/chat-42/goal", json={"objective": "Refund order 7."})
        async with client.stream("GET", "/chat-42/events") as response:
            async for line in response.aiter_lines():
                event = json.loads(line.removeprefix("data: ")) if line.startswith("data: ") else {}
                for call in event.get("approvals", []):
                    await client.post("/chat-42/decisions", json={"id": call["id"], "accepted": True})
                if event.get("status") == "complete":
                    print(event["status"], (await client.get("/bill")).json())  # complete
                    break
    server.should_exit = True
    await running


if __name__ == "__main__":
    asyncio.run(demonstrate())
