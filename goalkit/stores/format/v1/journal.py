"""The journal of format 1, read into today's events."""

from goalkit.core import events
from goalkit.core.usage import NO_USAGE
from goalkit.core.verification import Verdict
from goalkit.stores.format.codecs import COUNT, FLAG, POSITIVE, SECONDS, TEXT, Array, Converted, Nullable
from goalkit.stores.format.goal import StepInput, StoredEntry
from goalkit.stores.format.tables import Choice, Field, Table, many, optional
from goalkit.stores.format.v1.state import BUDGET, UNCHECKED_COUNT
from goalkit.stores.format.v3.events import CALL, CITATION, DRAFT, NOTE, TAKEOVER
from goalkit.stores.format.v3.settings import LIMITS
from goalkit.stores.format.v3.values import CLAIM, PROPOSAL, ZERO

_EXPECT = optional(Converted(UNCHECKED_COUNT, int))  # anything that equalled the version, such as 3.0
_NO_AUTHOR = {"by": None}
_VERDICT = Table(
    Verdict, {"findings": (), "is_pending": False, "usage": NO_USAGE}, accepted=FLAG, reason=TEXT, tokens=ZERO
)

_EVENT = Choice(
    Create=Table(
        events.Create,
        {"criteria": (), "by": None, "follows_complete": False},
        at=SECONDS,
        goal_id=TEXT,
        objective=TEXT,
        budget=BUDGET,
    ),
    Replace=Table(
        events.Replace,
        {"criteria": (), "by": None},
        at=SECONDS,
        goal_id=TEXT,
        objective=TEXT,
        budget=BUDGET,
        expect=_EXPECT,
    ),
    Edit=Table(events.Edit, {"criteria": None, "by": None}, at=SECONDS, objective=TEXT, expect=_EXPECT),
    Pause=Table(events.Pause, _NO_AUTHOR, at=SECONDS, reason=optional(TEXT), expect=_EXPECT),
    Resume=Table(events.Resume, _NO_AUTHOR, at=SECONDS, budget=optional(BUDGET), expect=_EXPECT),
    Clear=Table(events.Clear, _NO_AUTHOR, at=SECONDS, expect=_EXPECT),
    Wake=Table(events.Wake, _NO_AUTHOR, at=SECONDS, expect=_EXPECT),
    Speak=Table(events.Speak, _NO_AUTHOR, at=SECONDS, draft=Nullable(DRAFT)),
    Begin=Table(
        events.Begin, {"takeover_after": None, "waited_until": None}, at=SECONDS, worker=TEXT, takeover=TAKEOVER
    ),
    Observe=Table(
        events.Observe, {"opened": (), "closed": ()}, at=SECONDS, turn_id=TEXT, drafts=Array(DRAFT), calls=many(CALL)
    ),
    Spend=Table(events.Spend, at=SECONDS, turn_id=TEXT, tokens=COUNT),
    Propose=Table(
        events.Propose, {"by_host": False}, at=SECONDS, turn_id=TEXT, proposal=PROPOSAL, citations=many(CITATION)
    ),
    Wait=Table(events.Wait, at=SECONDS, turn_id=TEXT, seconds=POSITIVE, reason=TEXT),
    Advise=Table(events.Advise, at=SECONDS, turn_id=TEXT, text=TEXT),
    Finish=Table(events.Finish, at=SECONDS, turn_id=TEXT, tokens=ZERO),
    Fail=Table(events.Fail, {"retry_after": None}, at=SECONDS, turn_id=TEXT, reason=TEXT),
    Judged=Table(events.Judged, {"shown": None}, at=SECONDS, worker=TEXT, verdict=_VERDICT),
    VerifierFailed=Table(events.VerifierFailed, at=SECONDS, worker=TEXT, cause=TEXT, tokens=Field(UNCHECKED_COUNT, 0)),
    Checkpointed=Table(
        events.Checkpointed, {"problem": None}, at=SECONDS, worker=TEXT, claims=Array(CLAIM), tokens=ZERO
    ),
    CheckpointerFailed=Table(events.CheckpointerFailed, at=SECONDS, worker=TEXT, cause=TEXT, tokens=ZERO),
)

_INPUT = Table(StepInput, {"rules": 1, "state_before": None}, event=_EVENT, limits=LIMITS)

STORED_ENTRY = Table(StoredEntry, at=SECONDS, note=NOTE, input=optional(_INPUT))
