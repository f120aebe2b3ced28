"""A host's code, for `mypy --strict` and pyright to check. It needs no cast and no internal module."""

from collections.abc import Awaitable, Callable, Sequence

import goalkit


def judge(request: goalkit.VerificationRequest) -> goalkit.Verdict:
    if not request.evidence:
        raise goalkit.VerifierError("There is nothing to judge.", tokens=goalkit.Usage(5, usd=0.01))
    return goalkit.Verdict(True, "It holds.", findings=[goalkit.Finding(name, True, "") for name in request.criteria])


async def compress(request: goalkit.CheckpointRequest) -> Sequence[goalkit.Claim]:
    return [goalkit.Claim(record.proof_kind, record.content, (record.ref,)) for record in request.evidence]


def agent(turn: goalkit.Turn) -> goalkit.Usage:
    words: list[str] = turn.new_user_messages()
    answer: goalkit.Approval = turn.ask_approval("refund", {"amount": 5}, call_id="call_1")
    if answer.status is goalkit.ApprovalStatus.APPROVED and not turn.should_stop:
        turn.record_tool(answer.tool, words, arguments=answer.arguments)
    return goalkit.Usage(input_tokens=10, output_tokens=5, model="small", usd=0.5)


def run_one(store: goalkit.Store) -> float | None:
    verifier: goalkit.Verifier = goalkit.CombinedVerifier(goalkit.CommandVerifier(["pytest"]), judge)
    runtime = goalkit.Runtime(store, "chat", verifier=verifier, quota=lambda key: None)
    runtime.create("Refund", budget=goalkit.Budget(usd=5), criteria={"paid": "It is paid."})
    goal = goalkit.run(runtime, agent)
    for call in goal.approvals:
        runtime.decide(call.id, accepted=True, by="ann")
    if goal.review:
        runtime.decide(goal.review.id, accepted=False, reason=goal.review.question)
    return goal.usage.usd


async def serve_all(store: goalkit.Store) -> None:
    async def quota(key: str) -> str | None:
        return None if key.startswith("acme/") else "Unknown tenant."

    async def work(turn: goalkit.AsyncTurn) -> None:
        if not await turn.should_stop():
            await turn.spend(100)

    def make(key: str) -> tuple[goalkit.AsyncRuntime, Callable[[goalkit.AsyncTurn], Awaitable[None]]]:
        checkpointer: goalkit.AsyncCheckpointer = compress
        return goalkit.AsyncRuntime(store, key, verifier=judge, checkpointer=checkpointer, quota=quota), work

    async for event in make("acme/1")[0].events(after=3):
        print(event.seq, event.status, [record.content for record in event.records])
    await goalkit.serve(store, make, concurrency=8)
