"""The metrics. No attribute of theirs holds a key, an id or anyone's text, so their series stay few."""

from opentelemetry.metrics import Meter

from goalkit.core.notice import Notice
from goalkit.core.usage import Usage
from goalkit.integrations.opentelemetry.attributes import STOPS, Attributes, payer_of, status_attributes

# The conventions' buckets, which double from 0.1 s to 409.6 s, continued to about seven hours.
_BUCKETS_SECONDS = [0.1 * 2**power for power in range(19)]


class Metrics:
    def __init__(self, meter: Meter, name: str) -> None:
        self._common: Attributes = {"gen_ai.agent.name": name}
        self._changes = meter.create_counter("goalkit.changes", "{change}", "Entries added to goals' journals.")
        self._stops = meter.create_counter("goalkit.stops", "{stop}", "Times that a goal has stopped.")
        # Not a gen_ai.client metric: a model's SDK reports those, and the same tokens would count twice.
        self._tokens = meter.create_counter("goalkit.tokens", "{token}", "Tokens charged to goals.")
        self._cost = meter.create_counter("goalkit.cost", "{USD}", "What the tokens with a known price have cost.")
        self.goal_duration, self.turn_duration, self.verdict_duration, self.checkpoint_duration = (
            meter.create_histogram(metric, "s", about, explicit_bucket_boundaries_advisory=_BUCKETS_SECONDS)
            for metric, about in [
                ("gen_ai.invoke_workflow.duration", "How long a goal ran in one process, until it stopped or waited."),
                ("gen_ai.invoke_agent.duration", "How long a turn took."),
                ("goalkit.verdict.duration", "How long a verdict took."),
                ("goalkit.checkpoint.duration", "How long a checkpoint took."),
            ]
        )

    def count(self, notice: Notice) -> None:
        self._changes.add(1, {**self._common, "goalkit.cause": notice.cause.value})
        if notice.cause in STOPS and notice.goal:
            self._stops.add(1, {**self._common, **status_attributes(notice.goal)})
        if usage := notice.usage:
            attributes = {**self._common, "goalkit.payer": payer_of(notice).value}
            if usage.model:
                attributes["gen_ai.response.model"] = usage.model
            if usage.usd:
                self._cost.add(usage.usd, attributes)
            for kind, tokens in _by_kind(usage).items():
                if tokens:
                    self._tokens.add(tokens, {**attributes, "goalkit.token.type": kind})


def _by_kind(usage: Usage) -> dict[str, int]:
    """The kinds do not overlap, so that their sum is what budgets are charged."""
    return {
        "uncached_input": usage.input_tokens - usage.cached_tokens,
        "cached_input": usage.cached_tokens,
        "output": usage.output_tokens,
        "other": usage.other_tokens,
    }
