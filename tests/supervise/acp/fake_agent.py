"""Stands in for an ACP agent. Each prompt takes the next list of steps from `prompts.json`; `log.jsonl` gets all."""

import json
import sys
import time
from pathlib import Path

plan = Path(sys.argv[1], "prompts.json")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with open(plan.with_name("log.jsonl"), "a") as log:
        log.write(line)
    return json.loads(line)


def update(**fields):
    send(method="session/update", params={"sessionId": "s1", "update": fields})


def prompt():
    steps, *later = json.loads(plan.read_text())
    plan.write_text(json.dumps(later or [steps]))
    for step in steps:
        match step:
            case ["ask", call]:
                kinds = ("allow_always", "allow_once", "reject_always", "reject_once")
                options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
                params = {"sessionId": "s1", "toolCall": call, "options": options}
                send(id=call["toolCallId"], method="session/request_permission", params=params)
                receive()
            case ["await cancel"]:
                receive()
                return {"result": {"stopReason": "cancelled"}}
            case ["hang"]:
                time.sleep(60)
            case ["exit", message]:
                sys.exit(message)
            case {"sessionUpdate": _}:
                update(**step)
            case _:
                return step
    return {"result": {"stopReason": "end_turn"}}


while True:
    request = receive()
    match request.get("method"):
        case "initialize":
            send(id=request["id"], result={"protocolVersion": 1, "agentCapabilities": {"loadSession": True}})
        case "session/new":
            send(id=request["id"], result={"sessionId": "s1"})
        case "session/load" if plan.with_name("lost").exists():
            send(id=request["id"], error={"code": -32002, "message": "No such session."})
        case "session/load":
            update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "Replayed."})
            send(id=request["id"], result={})
        case "session/prompt":
            send(id=request["id"], **prompt())
