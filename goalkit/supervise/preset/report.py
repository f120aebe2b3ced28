"""What the events of one run of an agent add up to: its cost, its last words, and how it ended."""

import time

from attrs import evolve

from goalkit.coding_agents import events
from goalkit.coding_agents.reader import excess
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled
from goalkit.core.usage import NO_USAGE, Usage
from goalkit.process.group import running_time
from goalkit.providers.errors import ErrorKind, read_error
from goalkit.providers.prices import price_of
from goalkit.secrets import secret_hider
from goalkit.supervise.program import Failure

# How long a program may take to exit after its result: as a rule, and while it waits for background tasks.
EXIT_SECONDS, BACKGROUND_SECONDS = 5.0, 600.0
_REASON_CHARS = 500


class SpendingMeter:
    """Turns an agent's overlapping figures into charges, so that each token and each dollar counts once.

    `earlier` is what the session's earlier runs were charged. `reports_cost` says that the agent will give its own
    figure, so tokens that the price list lacks need not count as unpriced before the run has ended.
    """

    def __init__(self, earlier: Usage = NO_USAGE, *, reports_cost: bool = False) -> None:
        self.earlier, self._reports_cost = earlier, reports_cost
        self._tokens, self._usd, self._model = Usage(), 0.0, ""
        self._awaiting_price = 0
        self._has_own_cost = self._has_worked = False
        self._totals_cover_session: bool | None = None

    def charge_for(self, event: events.StreamEvent) -> Usage:
        match event:
            case events.Spent(usage):
                return self._charge(usage)
            case events.TotalSpent(usage, covers_session):
                whole_session = self.earlier + self._tokens
                if covers_session is None:
                    covers_session = self._totals_cover_session = usage.total_tokens >= whole_session.total_tokens
                return self._charge(excess(usage, whole_session if covers_session else self._tokens))
            case events.TotalCost(usd, covers_session):
                earlier = self.earlier.usd or 0.0
                if covers_session is None:
                    covers_session = usd > earlier and self._totals_cover_session is not False
                rest = max(0.0, usd - self._usd - (earlier if covers_session else 0.0))
                self._usd, self._awaiting_price, self._has_own_cost = self._usd + rest, 0, True
                return Usage(usd=rest)
            case AgentSaid() | ToolCalled():
                self._has_worked = True
        return Usage()

    @property
    def is_silent(self) -> bool:
        """Whether the agent has worked, and given no figure at all."""
        return self._has_worked and not self._tokens and not self._has_own_cost

    def last_charge(self) -> Usage:
        """A run that ends without giving its cost was not free. One that gave no tokens either took at least one."""
        return Usage(unpriced_tokens=self._awaiting_price or int(self.is_silent))

    def _charge(self, tokens: Usage) -> Usage:
        if not tokens.total_tokens:
            return Usage()
        self._tokens, self._model = self._tokens + tokens, tokens.model or self._model
        tokens = evolve(tokens, model=self._model or None)
        # Under ACP, the running cost comes before the tokens that it covers.
        usd = 0.0 if self._has_own_cost and not self._reports_cost else price_of(tokens)
        if usd is None and self._reports_cost:
            usd, self._awaiting_price = 0.0, self._awaiting_price + tokens.total_tokens
        self._usd += usd or 0.0
        return evolve(tokens, usd=usd)


class RunReport:
    """`title` names the program in messages."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.last_words = ""
        self.has_started = False
        self.has_failed = False
        self._error: events.Failed | events.Retrying | None = None
        self._resets_at: float | None = None
        self._exit_due_at: float | None = None

    def note(self, event: events.StreamEvent) -> None:
        match event:
            case events.SessionStarted():
                self.has_started, self._exit_due_at = True, None
            case AgentSaid() | ToolCalled() | ToolAnswered():
                self._error = self._error if self.has_failed else None  # a retry has succeeded
                if isinstance(event, AgentSaid) and event.text.strip():
                    self.last_words = event.text
                if isinstance(event, ToolCalled) and self.has_result:  # it is still at work after all
                    self._exit_due_at = running_time() + BACKGROUND_SECONDS
            case events.Failed():
                self.has_failed, self._error = True, event
            case events.Retrying() if not self.has_failed:
                self._error = event
            case events.LimitReached(resets_at):
                self._resets_at = resets_at
            case events.RunEnded(answer, has_background_tasks):
                self.last_words = answer or self.last_words
                self._exit_due_at = running_time() + (BACKGROUND_SECONDS if has_background_tasks else EXIT_SECONDS)

    @property
    def has_result(self) -> bool:
        return self._exit_due_at is not None

    @property
    def is_late_to_exit(self) -> bool:
        return self._exit_due_at is not None and running_time() > self._exit_due_at

    def failure(self, how: str, error_output: str) -> Failure:
        """Why the run failed. `how` completes "The program …", and `error_output` is its last standard error."""
        if self._error:
            message, status = self._error.message, self._error.status
            opening = f"{self.title}:" if self.has_failed else f"{self.title} {how}. Its last error:"
            reason = f"{opening} {one_line(message)[:_REASON_CHARS]}"
        else:
            message, status = error_output, None
            reason = f"{self.title} {how}" + (f": {one_line(message)[-_REASON_CHARS:]}" if message else ".")
        error = read_error(message, status=status)
        if error.kind is ErrorKind.LIMIT and self._resets_at:
            error = evolve(error, retry_after=max(0.0, self._resets_at - time.time()))
        return Failure(reason, error)


def one_line(text: str) -> str:
    return " ".join(secret_hider()(text).split())
