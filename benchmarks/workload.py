"""The texts, the goal and the turns that the groups share. qwen.mjs does the same to Qwen Code."""

import asyncio
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from string import ascii_lowercase
from typing import TypeAlias

from goalkit import (
    AsyncRuntime,
    Budget,
    CheckpointRequest,
    Claim,
    Runtime,
    Status,
    Store,
    Turn,
    Verdict,
    VerificationRequest,
)

TakeTurn: TypeAlias = Callable[[], object]
_Checkpointer: TypeAlias = Callable[[CheckpointRequest], list[Claim]]

# Each script has its own storage width in CPython, or its own cost in UTF-8 or JSON.
_WORDS = {
    "ASCII": "tests |passed |in |module |alpha. |the |build |wrote |config, |version |42 |files ",
    "Latin": "vérifié |le |fichier |größer |año |écrit |dans |prüfung, |não |version |à |módulo. ",
    "CJK": "验证|版本|并|写入|文件|测试|通过|模块|配置，|完成。|テスト|결과",
    "Emoji": "🚀|🎉|🐛|🔥|📦|🧪|👍🏽|🟢|🙂|🔧|✅|💥",
    "Escapes": 'FAILED |"tests/a.py"|\n|\t|C:\\tmp\\x |\x1b[31m|\x1b[0m|{"k":"v"}|\r\n|line 3 |boom |\\n',
}
SCRIPTS = tuple(_WORDS)
RESULT_BYTES = 2_048
RESULTS_PER_TURN = 10


def text(script: str, size_bytes: int = RESULT_BYTES, seed: int = 0) -> str:
    """As many whole characters as fit `size_bytes` of UTF-8."""
    words = random.Random(f"{script} {seed}").choices(_WORDS[script].split("|"), k=size_bytes)
    return "".join(words).encode()[:size_bytes].decode(errors="ignore")


def results(text: str) -> Iterator[str]:
    """No two are alike, or the turns would be idle."""
    return (f"{number} {text}" for number in count())


def varied_results(size_bytes: int) -> Iterator[str]:
    """Results of made-up words, which a database cannot compress as well as it can a `text`."""
    draw = random.Random(size_bytes)
    words = ["".join(draw.choices(ascii_lowercase, k=draw.randint(2, 9))) for _ in range(3_000)]
    texts = [" ".join(draw.choices(words, k=size_bytes // 4))[:size_bytes] for _ in range(61)]
    return (f"{number} {texts[number % len(texts)]}" for number in count())


def _last_eight(request: CheckpointRequest) -> list[Claim]:
    return [Claim(record.proof_kind, record.content[:200], (record.ref,)) for record in request.evidence[-8:]]


def start(
    store: Store, key: str = "bench", checkpointer: _Checkpointer | None = _last_eight, hide_secrets: bool = True
) -> Runtime:
    """With None, the runtime has goalkit's default checkpointer."""
    runtime = Runtime(store, key, verifier=reject, checkpointer=checkpointer, hide_secrets=hide_secrets)
    runtime.create("work", budget=Budget(tokens=None, turns=None))
    return runtime


async def start_async(store: Store, goal_count: int) -> list[AsyncRuntime]:
    runtimes = [AsyncRuntime(store, f"goal-{number}", verifier=reject) for number in range(goal_count)]
    await asyncio.gather(*(runtime.create("work") for runtime in runtimes))
    return runtimes


def begin(runtime: Runtime) -> Turn:
    turn = runtime.begin_turn()
    assert turn is not None, runtime.goal
    return turn


def whole_turn(runtime: Runtime, outputs: Iterator[str]) -> None:
    """Ten tool results, one full `get_goal`, and the finish, with its checkpoint when one is due."""
    turn = begin(runtime)
    for _ in range(RESULTS_PER_TURN):
        turn.record_tool("sh", next(outputs))
    turn.call("get_goal", {"view": "full"})
    turn.finish()


def proposing_turn(runtime: Runtime, outputs: Iterator[str]) -> None:
    """One tool result, and a completion that the verifier rejects."""
    turn = begin(runtime)
    turn.record_tool("sh", next(outputs))
    turn.call("update_goal", {"status": "complete", "reason": "done"})
    goal = turn.finish()
    assert (goal.status, goal.last_reason) == (Status.ACTIVE, "not yet"), goal


def record_all(turn: Turn, outputs: Iterable[str]) -> None:
    """In one commit, to set a scene quickly."""
    turn.record_messages({"role": "tool", "tool_call_id": "-", "name": "sh", "content": text} for text in outputs)


def reject(request: VerificationRequest) -> Verdict:
    # Encoded, as for a model, since the peer cannot be asked for a verdict without doing so.
    request.to_json()
    return Verdict(False, "not yet")
