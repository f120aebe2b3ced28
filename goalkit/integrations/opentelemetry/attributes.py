"""What a notice means for a trace, and the attributes that say so."""

import json

from opentelemetry.util.types import AttributeValue

from goalkit.core.goal import Goal
from goalkit.core.notice import Notice
from goalkit.core.state import PauseKind
from goalkit.core.transition import Cause
from goalkit.core.usage import Payer, Usage

Attributes = dict[str, AttributeValue]

STARTS = frozenset({Cause.TURN_STARTED, Cause.TAKEOVER, Cause.VERIFIER_RETRY})
TURN_ENDINGS = frozenset({Cause.TURN_FINISHED, Cause.TURN_FAILED, Cause.LIMIT_WAIT})
CHECKPOINTS = frozenset({Cause.CHECKPOINT, Cause.CHECKPOINT_FAILED})
STOPS = frozenset({Cause.COMPLETE, Cause.BLOCKED, Cause.USAGE_LIMITED, Cause.PAUSED, Cause.PAUSE})
VERDICTS = {
    Cause.VERIFIER_ACCEPT: "accepted",
    Cause.VERIFIER_REJECT: "rejected",
    Cause.REVIEW_REQUESTED: "pending",
    Cause.VERIFIER_ERROR: "no_verdict",
    Cause.VERDICT_IGNORED: "ignored",
}

_ERRORS = (
    PauseKind.TURN_FAILURES,
    PauseKind.VERIFIER_ERROR,
    PauseKind.PROVIDER_LIMIT,
    PauseKind.PROVIDER_OUTAGE,
    PauseKind.NO_CREDIT,
)


def error_of(goal: Goal | None) -> str | None:
    """Only a failure that has stopped the goal is an error. One that will be tried again is an outcome."""
    return goal.pause_kind.value if goal and goal.pause_kind and goal.pause_kind in _ERRORS else None


def payer_of(notice: Notice) -> Payer:
    if notice.cause in VERDICTS:
        return Payer.VERIFIER
    return Payer.CHECKPOINTER if notice.cause in CHECKPOINTS else Payer.AGENT


def status_attributes(goal: Goal) -> Attributes:
    attributes: Attributes = {"goalkit.goal.status": goal.status.value}
    if kind := goal.limit_kind or goal.pause_kind:
        attributes["goalkit.goal.stop_kind"] = kind.value
    return attributes


def usage_attributes(usage: Usage) -> Attributes:
    """A bare count is neither input nor output, so it shows in the total alone."""
    attributes: Attributes = {"goalkit.usage.total_tokens": usage.total_tokens}
    if usage.input_tokens or usage.output_tokens:
        attributes["gen_ai.usage.input_tokens"] = usage.input_tokens
        attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cached_tokens
        attributes["gen_ai.usage.output_tokens"] = usage.output_tokens
    if usage.model:
        attributes["gen_ai.response.model"] = usage.model
    return attributes


def objective_attributes(goal: Goal) -> Attributes:
    message = {"role": "user", "parts": [{"type": "text", "content": goal.objective}]}
    return {"gen_ai.input.messages": json.dumps([message], ensure_ascii=False)}
