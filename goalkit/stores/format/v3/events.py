"""The events and the notes of the journal."""

from goalkit.core import events
from goalkit.core.evidence import Draft
from goalkit.core.observations import ToolCalled
from goalkit.core.proposal import Citation
from goalkit.core.shown import Cut, CutRecord, Shown
from goalkit.core.transition import Cause, Note
from goalkit.core.usage import Tokens, Usage
from goalkit.core.verification import Verdict
from goalkit.core.waiting import Trouble
from goalkit.stores.format.codecs import COUNT, FLAG, POSITIVE, SECONDS, TEXT, Array, Codec, Data, Scalar, Word
from goalkit.stores.format.tables import Choice, Field, Row, Table, many, optional
from goalkit.stores.format.v3.settings import BUDGET
from goalkit.stores.format.v3.values import (
    APPROVAL,
    CLAIM,
    CRITERION,
    FALSE,
    FINDING,
    OPEN_CALL,
    PAYER,
    PROOF_KIND,
    PROPOSAL,
    USAGE,
    WORKSPACE,
)


class TokensCodec(Codec[Tokens]):
    """A bare count, or a usage."""

    inner = USAGE

    def read(self, data: Data) -> Tokens:
        tokens: Tokens = USAGE.read(data) if type(data) is dict else COUNT.read(data)
        return tokens

    def write(self, value: Tokens) -> Data:
        return USAGE.write(value) if isinstance(value, Usage) else value


_TOKENS = Field(TokensCodec(), 0)
_EXPECT = optional(COUNT)
_BY = optional(TEXT)
_TROUBLE = optional(Word(Trouble, "limit outage no_credit"))
TAKEOVER = Field(Scalar("true, false or a string", bool, str), False)

# A draft's text is in its record, so the journal keeps only the fingerprint that ties the two together.
DRAFT = Table(
    Draft,
    {"masked_fingerprint": 0, "content": "", "tool": None, "arguments": None, "failed": False, "agent": None},
    proof_kind=PROOF_KIND,
    fingerprint=COUNT,
)
CALL = Table(ToolCalled, call_id=TEXT, tool=TEXT, arguments=optional(TEXT))
CITATION = Table(Citation, number=POSITIVE, proof_kind=PROOF_KIND, turn_id=TEXT)

# A verdict counts its own tokens from its usage.
_VERDICT = Table(
    Verdict,
    {"tokens": None},
    accepted=FLAG,
    reason=TEXT,
    findings=many(FINDING),
    is_pending=FALSE,
    usage=Field(USAGE, {}),
)
_CUT = Row(Cut, head_chars=COUNT, middle=TEXT, tail_chars=COUNT)
_CUT_RECORD = Table(
    CutRecord,
    number=POSITIVE,
    content=optional(_CUT),
    arguments=optional(_CUT),
    tool=optional(TEXT),
    agent=optional(TEXT),
)
_SHOWN = Table(
    Shown,
    goal_id=TEXT,
    objective=TEXT,
    criteria=many(CRITERION),
    proposal=PROPOSAL,
    policy=optional(TEXT),
    numbers=Array(POSITIVE),
    cuts=many(_CUT_RECORD),
    omitted=COUNT,
)

EVENT = Choice(
    # From the user.
    create=Table(
        events.Create,
        at=SECONDS,
        goal_id=TEXT,
        objective=TEXT,
        budget=BUDGET,
        criteria=many(CRITERION),
        by=_BY,
        follows_complete=FALSE,
    ),
    replace=Table(
        events.Replace,
        at=SECONDS,
        goal_id=TEXT,
        objective=TEXT,
        budget=BUDGET,
        expect=_EXPECT,
        criteria=many(CRITERION),
        by=_BY,
    ),
    edit=Table(
        events.Edit, at=SECONDS, objective=optional(TEXT), expect=_EXPECT, criteria=optional(Array(CRITERION)), by=_BY
    ),
    pause=Table(events.Pause, at=SECONDS, reason=optional(TEXT), expect=_EXPECT, by=_BY),
    resume=Table(events.Resume, at=SECONDS, budget=optional(BUDGET), expect=_EXPECT, by=_BY),
    set_budget=Table(events.SetBudget, at=SECONDS, budget=BUDGET, expect=_EXPECT, by=_BY),
    clear=Table(events.Clear, at=SECONDS, expect=_EXPECT, by=_BY),
    wake=Table(events.Wake, at=SECONDS, expect=_EXPECT, by=_BY),
    speak=Table(events.Speak, at=SECONDS, draft=optional(DRAFT), by=_BY),
    set_standing_words=Table(events.SetStandingWords, at=SECONDS, draft=optional(DRAFT), by=_BY),
    decide=Table(events.Decide, at=SECONDS, review_id=TEXT, accepted=FLAG, reason=TEXT, by=_BY),
    redacted=Table(events.Redacted, at=SECONDS),
    # From a worker, and from the agent in its turn.
    begin=Table(
        events.Begin,
        at=SECONDS,
        worker=TEXT,
        takeover=TAKEOVER,
        takeover_after=optional(SECONDS),
        waited_until=optional(SECONDS),
        holder=optional(TEXT),
        over_quota=optional(TEXT),
    ),
    heartbeat=Table(events.Heartbeat, at=SECONDS, worker=TEXT),
    release=Table(events.Release, at=SECONDS, worker=TEXT),
    observe=Table(
        events.Observe,
        at=SECONDS,
        turn_id=TEXT,
        drafts=many(DRAFT),
        calls=many(CALL),
        opened=many(OPEN_CALL),
        closed=many(COUNT),
        tokens=_TOKENS,
    ),
    hear=Table(events.Hear, at=SECONDS, turn_id=TEXT, numbers=Array(POSITIVE)),
    ask_approval=Table(events.AskApproval, at=SECONDS, turn_id=TEXT, call=APPROVAL),
    report_workspace=Table(events.ReportWorkspace, at=SECONDS, turn_id=TEXT, workspace=WORKSPACE),
    spend=Table(events.Spend, at=SECONDS, turn_id=TEXT, tokens=_TOKENS),
    spend_late=Table(events.SpendLate, at=SECONDS, worker=TEXT, payer=PAYER, tokens=_TOKENS),
    propose=Table(events.Propose, at=SECONDS, turn_id=TEXT, proposal=PROPOSAL, citations=many(CITATION), by_host=FALSE),
    wait=Table(events.Wait, at=SECONDS, turn_id=TEXT, seconds=POSITIVE, reason=TEXT),
    advise=Table(events.Advise, at=SECONDS, turn_id=TEXT, text=TEXT),
    finish=Table(events.Finish, at=SECONDS, turn_id=TEXT, tokens=_TOKENS),
    fail=Table(events.Fail, at=SECONDS, turn_id=TEXT, reason=TEXT, retry_after=optional(SECONDS), trouble=_TROUBLE),
    # The results of effects.
    judged=Table(events.Judged, at=SECONDS, worker=TEXT, verdict=_VERDICT, shown=optional(_SHOWN)),
    verifier_failed=Table(
        events.VerifierFailed,
        at=SECONDS,
        worker=TEXT,
        cause=TEXT,
        tokens=_TOKENS,
        retry_after=optional(SECONDS),
        trouble=_TROUBLE,
    ),
    checkpointed=Table(
        events.Checkpointed, at=SECONDS, worker=TEXT, claims=many(CLAIM), tokens=_TOKENS, problem=optional(TEXT)
    ),
    checkpointer_failed=Table(events.CheckpointerFailed, at=SECONDS, worker=TEXT, cause=TEXT, tokens=_TOKENS),
)

_CAUSE = Word(
    Cause,
    """
    create replace edit pause resume clear wake budget user_message standing_words
    turn_started takeover heartbeat evidence workspace spend proposal proposal_withdrawn wait advice
    turn_failed limit_wait turn_finished
    verifier_retry verifier_accept verifier_reject verifier_error verdict_ignored
    review_requested review_accept review_reject checkpoint checkpoint_failed
    complete blocked usage_limited paused
    redacted release late_result user_heard approval_requested approval_given approval_refused approval_used
    """,
)
NOTE = Table(Note, cause=_CAUSE, detail=Field(TEXT, ""))
